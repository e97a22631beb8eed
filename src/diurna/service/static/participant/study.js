// The study's words and schedule, as the page gives them, and small helps for showing things in its language.

/** @type {{labels: Record<string, string>, schedule: import("./due.js").Schedule, file_mb: number}} */
export const study = JSON.parse(find('meta[name="study"]', HTMLMetaElement).content);
export const { labels } = study;
const language = document.documentElement.lang;

/**
 * The element that the page's template is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 * @param {ParentNode} within
 */
export function find(selector, kind, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/**
 * A new element. Strings go in as text, and never as markup.
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * @param {number} value
 * @param {Intl.NumberFormatOptions} [options]
 */
export const numberText = (value, options) => value.toLocaleString(language, options);

/**
 * @param {Date} date
 * @param {Intl.DateTimeFormatOptions} options
 */
export const dateText = (date, options = { weekday: "long", day: "numeric", month: "long" }) =>
  date.toLocaleString(language, options);
