// Building pages. Strings only ever become text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {(Node | string)[]} children
 * @returns {NoInfer<HTMLElementTagNameMap[Tag]>}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text An empty line starts a paragraph. */
export const paragraphs = (text) => text.split(/\n\s*\n/).map((part) => element("p", {}, part));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Replaces what the participant sees. The heading takes the focus, so that a screen reader starts there.
 * @param {string} kind
 * @param {string} title
 * @param {Node[]} parts
 */
export function show(kind, title, ...parts) {
  const heading = element("h1", { tabIndex: -1 }, title);
  document.body.dataset.step = kind;
  document.querySelector("main")?.replaceChildren(heading, ...parts);
  heading.focus();
}

/** The second half of a double click would otherwise press whatever the next screen has in that place. */
export function ignoreSecondClicks() {
  /** @type {Element | null} */
  let clicked = null;
  const filter = (/** @type {MouseEvent} */ event) => {
    const heading = document.querySelector("h1");
    if (event.detail === 1) clicked = heading;
    if (event.detail > 1 && heading !== clicked) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", filter, { capture: true });
}

/**
 * Waits for one event, and throws if the signal aborts first.
 * @param {EventTarget} target
 * @param {string} type
 * @param {AbortSignal} signal
 * @returns {Promise<Event>}
 */
export function next(target, type, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    const finish = (/** @type {Event} */ event) => {
      signal.removeEventListener("abort", abort);
      resolve(event);
    };
    target.addEventListener(type, finish, { once: true, signal });
  });
}
