// The server's time, kept on the browser's monotonic clock. The computer's own date and time play no part.

const JUMP_S = 1;
const WAIT_MS = 10_000;

export class Refusal extends Error {
  /** @param {string} detail @param {number} status */
  constructor(detail, status) {
    super(detail);
    this.status = status;
  }
}

/** Fetches, and throws a Refusal unless the answer is a 2xx. @param {string} path @param {RequestInit} options */
export async function request(path, options) {
  const answer = await fetch(path, options);
  if (answer.ok) return answer;
  const { detail } = await answer.json().catch(() => ({ detail: `The service answered ${answer.status}.` }));
  throw new Refusal(detail, answer.status);
}

/** @param {number} seconds */
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

export class Clock {
  #offset_s = Number.NEGATIVE_INFINITY;
  /** Called before a large correction, as when the computer has slept. */
  onJump = () => {};

  get now_s() {
    return performance.now() / 1000 + this.#offset_s;
  }

  /**
   * The JSON of an answer that has the server's `now_s`. That moment lies between the asking and the answer, and the
   * offset moves as little as makes it so. Its error thus shrinks to the quickest answer's time on the way.
   * @param {string} path
   * @param {RequestInit} options
   */
  async ask(path, options) {
    const asked_s = performance.now() / 1000;
    const answer = await (await request(path, { ...options, signal: AbortSignal.timeout(WAIT_MS) })).json();
    const least_s = answer.now_s - performance.now() / 1000;
    const offset_s = Math.min(Math.max(this.#offset_s, least_s), answer.now_s - asked_s);
    if (Math.abs(offset_s - this.#offset_s) > JUMP_S) this.onJump();
    this.#offset_s = offset_s;
    return answer;
  }

  /** Throws if the signal aborts first. @param {number} time_s @param {AbortSignal} signal */
  async until(time_s, signal) {
    // Timers count whole milliseconds. Short waits follow the offset's corrections.
    while (!signal.aborted && time_s - this.now_s > 0.001) await pause(Math.min(time_s - this.now_s, 1));
    signal.throwIfAborted();
  }
}
