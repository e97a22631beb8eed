// Questions that have no answer until they are given one, and can be cleared again.

import { find, labels, numberText } from "./study.js";

// The thumb's width in page.css. Its middle stops half of this short of each end.
const THUMB_REM = 2;

/** @param {HTMLFormElement} form */
export function setUpQuestions(form) {
  for (const question of form.querySelectorAll(".question")) {
    const input = find("input", HTMLInputElement, question);
    question.addEventListener("input", () => mark(question, true));
    find(".clear", HTMLButtonElement, question).addEventListener("click", () => {
      clear(question);
      input.focus();
      form.dispatchEvent(new Event("input"));
    });
    if (input.type === "range") setUpTaps(question, input);
  }
}

/** @param {HTMLFormElement} form */
export function clearAll(form) {
  form.querySelectorAll(".question").forEach(clear);
  form.dispatchEvent(new Event("input"));
}

/**
 * By name. A question that was skipped is left out.
 * @param {HTMLFormElement} form
 * @returns {Record<string, number>}
 */
export function answersOf(form) {
  const given = [...form.querySelectorAll("input")].filter((own) => own.matches(":checked, .answered [type=range]"));
  return Object.fromEntries(given.map((input) => [input.name, Number(input.value)]));
}

/** @param {Element} question */
function clear(question) {
  for (const input of question.querySelectorAll("input")) {
    // A slider goes back to its middle, where the arrow keys start from.
    if (input.type === "range") input.value = "";
    else input.checked = false;
  }
  mark(question, false);
}

/**
 * @param {Element} question
 * @param {boolean} isAnswered
 */
function mark(question, isAnswered) {
  question.classList.toggle("answered", isAnswered);
  const input = find("input", HTMLInputElement, question);
  if (input.type === "range") {
    const text = isAnswered ? numberText(input.valueAsNumber) : labels.not_answered;
    find(".value", HTMLElement, question).textContent = text;
    input.setAttribute("aria-valuetext", text);
  }
}

/**
 * Browsers give no `input` event for a tap on the unseen thumb, and Safari on phones none for a tap beside it.
 * A finger that lands on the slider and then scrolls the page gives no answer.
 * @param {Element} question
 * @param {HTMLInputElement} slider
 */
function setUpTaps(question, slider) {
  /** @type {{value: string, isAnswered: boolean} | null} */
  let before = null;
  slider.addEventListener("pointerdown", (event) => {
    before = event.button ? null : { value: slider.value, isAnswered: question.matches(".answered") };
  });
  slider.addEventListener("pointerup", (event) => {
    if (before?.value === slider.value) {
      slider.value = String(valueAt(slider, event.clientX));
      slider.dispatchEvent(new Event("input", { bubbles: true }));
    }
    before = null;
  });
  slider.addEventListener("pointercancel", () => {
    if (before) {
      slider.value = before.value;
      mark(question, before.isAnswered);
    }
    before = null;
  });
}

/**
 * @param {HTMLInputElement} slider
 * @param {number} x_px
 */
function valueAt(slider, x_px) {
  const { left, right, width } = slider.getBoundingClientRect();
  const thumb_px = THUMB_REM * Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
  const along_px = document.dir === "rtl" ? right - x_px : x_px - left;
  return (
    Number(slider.min) + ((along_px - thumb_px / 2) / (width - thumb_px)) * (Number(slider.max) - Number(slider.min))
  );
}
