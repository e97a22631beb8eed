// The stress task's screen, and its practice.

/** @import { Screen, Step, Trial } from "./types.js" */
import { element, next, show } from "./dom.js";
import { adapt, isRight, makeSum } from "./sums.js";

const FEEDBACK_S = 0.6;
const LEAST_PRACTICE = 3;

/** The sum, the verdict and the ten keys. @param {Screen} screen */
function makeBoard(screen) {
  const sum = element("p", { className: "sum", dir: "ltr", ariaLive: "polite" });
  const verdict = element("p", { className: "verdict", role: "status" });
  const keys = element("div", { className: "keys", dir: "ltr" });
  const press = (/** @type {string} */ digit) =>
    keys.dispatchEvent(new CustomEvent("answer", { detail: Number(digit) }));
  for (const digit of "0123456789")
    keys.append(element("button", { className: "quiet", onclick: () => press(digit) }, digit));
  // The key's place counts too, since some layouts need Shift for a digit.
  window.onkeydown = (event) => {
    const digit = /^\d$/.exec(event.key)?.[0] ?? /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
    if (digit && !event.repeat) press(digit);
  };

  /**
   * Shows a sum until it is answered or its time runs out. Null if the block ends first.
   * @param {number} level @param {number | null} limit_s @param {number} end_s @param {AbortSignal} signal
   * @returns {Promise<Trial | null>}
   */
  async function ask(level, limit_s, end_s, signal) {
    const { question, solution } = makeSum(level);
    const [start_s, answered] = [screen.clock.now_s, new AbortController()];
    const late_s = start_s + (limit_s ?? Number.POSITIVE_INFINITY);
    sum.textContent = `${question} = ?`;
    verdict.textContent = "";
    const waiting = AbortSignal.any([signal, answered.signal]);
    const event = await Promise.race([
      next(keys, "answer", waiting),
      screen.clock.until(Math.min(late_s, end_s), waiting),
    ]);
    answered.abort();
    const answer = event instanceof CustomEvent ? event.detail : null;
    if (answer === null && end_s < late_s) return null;
    verdict.dataset.verdict = answer === solution ? "right" : answer === null ? "late" : "wrong";
    verdict.textContent = screen.session.words[verdict.dataset.verdict];
    return { question, solution, answer, level, took_s: screen.clock.now_s - start_s, limit_s, reward: null };
  }
  return { parts: [sum, verdict, keys], ask };
}

/** With no time limit and no reward, until the participant is ready. @param {Screen} screen @param {Step} step */
export async function practise(screen, step) {
  const { words } = screen.session;
  const [board, isReady] = [makeBoard(screen), new AbortController()];
  const signal = AbortSignal.any([screen.signal, isReady.signal]);
  const ready = element("button", { className: "go", onclick: () => isReady.abort() }, words.ready);
  show("practice", words.practice_title, element("p", {}, words.practice), ...board.parts, ready);
  try {
    for (;;) {
      ready.disabled = step.trials.length < LEAST_PRACTICE;
      const trial = /** @type {Trial} */ (await board.ask(adapt([], []).level, null, Number.POSITIVE_INFINITY, signal));
      step.trials.push(trial);
      screen.record("trial", trial);
      await screen.clock.until(screen.clock.now_s + FEEDBACK_S, signal);
    }
  } catch (error) {
    if (!isReady.signal.aborted) throw error;
  }
}

/** @param {Screen} screen @param {Step} step @param {number} end_s */
export async function calculate(screen, step, end_s) {
  const { session, clock, signal } = screen;
  const practice = session.steps.find((own) => own.kind === "practice")?.trials ?? [];
  /** @type {Intl.NumberFormatOptions} */
  const money = session.currency ? { style: "currency", currency: session.currency } : { minimumFractionDigits: 2 };
  const format = new Intl.NumberFormat(document.documentElement.lang, money);
  const [board, bar, amount] = [makeBoard(screen), element("div"), element("strong")];
  const showReward = () => {
    const mistakes = step.trials.filter((trial) => !isRight(trial)).length;
    const reward = Math.max(Number((session.reward - session.penalty * mistakes).toFixed(6)), 0);
    amount.textContent = format.format(reward);
    return reward;
  };
  const reward = element("p", { className: "reward" }, session.words.reward, amount);
  show(
    "arithmetic",
    session.words.arithmetic_title,
    element("div", { className: "time" }, bar),
    reward,
    ...board.parts,
  );
  showReward();
  while (end_s - clock.now_s > 0.001) {
    const { level, limit_s } = adapt(practice, step.trials);
    const running = bar.animate({ scale: ["1 1", "0 1"] }, { duration: limit_s * 1000, fill: "forwards" });
    const trial = await board.ask(level, limit_s, end_s, signal);
    if (!trial) return;
    running.pause();
    step.trials.push(trial);
    screen.record("trial", { ...trial, reward: showReward() });
    await clock.until(Math.min(clock.now_s + FEEDBACK_S, end_s), signal);
    running.cancel();
  }
}
