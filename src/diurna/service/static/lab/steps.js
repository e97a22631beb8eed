// What each kind of step shows. The service decides their order and length.

/** @import { Screen, Step } from "./types.js" */
import { calculate, practise } from "./arithmetic.js";
import { element, next, paragraphs, show } from "./dom.js";
import { startMetronome } from "./media.js";
import { pictureScale } from "./scales.js";

const MOST_VIDEO_LAG_S = 1;

/** @param {Screen} screen @param {Step} step */
async function read({ session: { words }, signal }, step) {
  const isWelcome = step.kind === "welcome";
  const button = element("button", { className: "go" }, isWelcome ? words.continue : words.begin);
  show(step.kind, isWelcome ? words.welcome_title : words.next_title, ...paragraphs(step.text), button);
  await next(button, "click", signal);
}

/** The numbers that were chosen, by name. @param {Screen} screen @param {Step} step @param {string} title @param {Node[]} fields */
async function choose(screen, step, title, ...fields) {
  const button = element("button", { className: "go", disabled: true }, screen.session.words.continue);
  const form = element("form", { onsubmit: (event) => event.preventDefault() }, ...fields, button);
  form.onchange = () => {
    button.disabled = !form.checkValidity();
  };
  show(step.kind, title, form);
  await next(form, "submit", screen.signal);
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, Number(value)]));
}

/** @param {Screen} screen @param {Step} step */
async function rate(screen, step) {
  const scales = [pictureScale(screen, "valence"), pictureScale(screen, "arousal")];
  screen.record("rating", await choose(screen, step, screen.session.words.rating_title, ...scales));
}

/** @param {Screen} screen @param {Step} step */
async function askIfSeen(screen, step) {
  const { words } = screen.session;
  const options = ["0", "10", "50", "100"].map((value) =>
    element(
      "label",
      {},
      element("input", { type: "radio", name: "percent", value, required: true }),
      words[`seen_${value}`],
    ),
  );
  const group = element("div", { className: "options", role: "radiogroup", ariaLabel: words.seen_title }, ...options);
  screen.record("seen", await choose(screen, step, words.seen_title, group));
}

/** @param {Screen} screen @param {Step} step @param {number} end_s */
async function breathe({ session: { words }, clock, signal }, step, end_s) {
  show(step.kind, words.break_title, element("div", { className: "beat" }), ...paragraphs(words.break));
  await clock.until(end_s, signal).finally(startMetronome());
}

/** @param {Screen} screen @param {Step} step @param {number} end_s */
async function rest({ session, clock, signal }, step, end_s) {
  show(step.kind, session.words.blank, element("div", { className: "cross" }));
  await clock.until(end_s, signal);
}

/** The clock ends the block, and a video that falls behind it interrupts the block. @param {Screen} screen @param {Step} step @param {number} end_s */
async function watch(screen, step, end_s) {
  const { session, clock, signal, media } = screen;
  const video = /** @type {HTMLVideoElement} */ (media.videos.get(step.video ?? ""));
  const due_s = () => video.duration - (end_s - clock.now_s);
  video.ontimeupdate =
    video.onpause =
    video.onerror =
      () => {
        if (video.error || due_s() - video.currentTime > MOST_VIDEO_LAG_S || (video.paused && !video.ended))
          screen.interrupt("video");
      };
  video.oncontextmenu = (event) => event.preventDefault();
  show(step.kind, session.words.video, video);
  video.currentTime = due_s();
  video.play().catch(() => video.onpause && screen.interrupt("video"));
  await clock.until(end_s, signal).finally(() => {
    video.ontimeupdate = video.onpause = video.onerror = null;
    video.pause();
  });
}

/** @type {Record<string, (screen: Screen, step: Step, end_s: number) => Promise<void>>} */
export const STEPS = {
  welcome: read,
  instructions: read,
  practice: practise,
  before: rate,
  after: rate,
  seen: askIfSeen,
  break: breathe,
  sitting: breathe,
  blank: rest,
  arithmetic: calculate,
  video: watch,
};
