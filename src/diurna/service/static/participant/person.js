// The person whose link is open. Only the link says who that is, so several people can share a phone.

import { withOffset } from "./due.js";
import { call, discard, keep, letters, SYNC_TAG, send, sendAll } from "./outbox.js";
import { stored } from "./storage.js";

/** @import { Letter, Outcome } from "./outbox.js" */

/**
 * As `GET /api/v1/me` gives it.
 * @typedef {object} View
 * @property {string} id
 * @property {number} enrolled_s
 * @property {number | null} consented_s
 * @property {number | null} rated_s
 * @property {number | null} phq9_s
 * @property {Record<string, {count: number, latest_s: number}>} arrived
 * @property {{name: string, status: string}[]} files
 * @property {{date: string, rating: string, value: number, low: number | null, high: number | null}[]} forecasts
 */

/**
 * All that the phone keeps to know what is due offline. It has no answer, and too little of the token to use.
 * @typedef {object} Memory
 * @property {string} key
 * @property {string} [id]
 * @property {string} [owner]
 * @property {Partial<Record<Letter["route"], number | null>>} arrived_s The latest of each kind that the service has.
 * @property {Partial<Record<Letter["route"], number>>} given_s The latest that was given on this phone.
 */

// How long an answer waits for its person's new link, once theirs has stopped working.
const WAIT_FOR_LINK_MS = 30 * 86_400_000;

export class Person {
  /** @param {string} token */
  constructor(token) {
    this.token = token;
    /** @type {Memory} */
    this.memory = { key: token.slice(0, 16), arrived_s: {}, given_s: {} };
    /** @type {View | null} Null until the service has answered. */
    this.view = null;
  }

  /** Whether this phone knows them. */
  async recall() {
    const memory = await stored("people", (rows) => rows.get(this.memory.key));
    this.memory = memory ?? this.memory;
    return Boolean(memory);
  }

  remember() {
    return stored("people", (rows) => rows.put(this.memory));
  }

  /** @param {Letter["route"]} route */
  timesOf(route) {
    return [this.memory.arrived_s[route], this.memory.given_s[route]];
  }

  /** @param {Letter} letter */
  owns(letter) {
    return letter.token === this.token || (letter.owner !== undefined && letter.owner === this.memory.owner);
  }

  async waitingLetters() {
    return (await letters()).filter((letter) => this.owns(letter));
  }

  /**
   * Keep an answer with the time of this moment. If the phone cannot keep it, it counts only once it is sent.
   * @param {Letter["route"]} route
   * @param {object} content
   * @param {() => void} onKept
   * @returns {Promise<Outcome | "failed">}
   */
  async answer(route, content, onKept) {
    const body = { time: withOffset(new Date()), ...content };
    const letter = { key: crypto.randomUUID(), token: this.token, owner: this.memory.owner, route, body };
    const isKept = await keep(letter);
    if (isKept) await this.countAsGiven(letter).then(onKept);
    const outcome = await send(letter);
    if (outcome === "refused") await this.takeBack(letter);
    if (outcome === "sent" && !isKept) await this.countAsGiven(letter).then(onKept);
    if (outcome === "later") sendInTheBackground();
    return outcome === "later" && !isKept ? "failed" : outcome;
  }

  /** @param {Letter} letter */
  countAsGiven({ route, body }) {
    this.memory.given_s[route] = Math.max(Date.parse(body.time) / 1000, this.memory.given_s[route] ?? 0);
    return this.remember();
  }

  /** @param {Letter} letter */
  async takeBack(letter) {
    delete this.memory.given_s[letter.route];
    await Promise.all([discard(letter), this.remember()]);
  }

  /** Send what waits on this phone, and give what became of this person's own. */
  async sendWaiting() {
    for (const letter of await this.waitingLetters()) {
      if (letter.token !== this.token && this.view) await keep({ ...letter, token: this.token });
    }
    const outcomes = [];
    for (const { letter, outcome } of await sendAll()) {
      if (outcome === "wrong_link" && Date.now() - Date.parse(letter.body.time) > WAIT_FOR_LINK_MS)
        await discard(letter);
      if (letter.token !== this.token) continue;
      if (outcome === "refused") await this.takeBack(letter);
      outcomes.push(outcome);
    }
    return outcomes;
  }

  /** @returns {Promise<"fresh" | "offline" | "wrong_link">} */
  async refresh() {
    const answer = await call(this.token, "me");
    if (answer?.status === 401) {
      await stored("people", (rows) => rows.delete(this.memory.key));
      return "wrong_link";
    }
    /** @type {View | null} */
    const view = answer?.ok ? await answer.json().catch(() => null) : null;
    if (!view) return "offline";
    const arrived_s = { consent: view.consented_s, reports: view.rated_s, assessments: view.phq9_s };
    Object.assign(this.memory, { id: view.id, owner: `${view.id} ${view.enrolled_s}`, arrived_s });
    this.view = view;
    await this.remember();
    return "fresh";
  }

  /** The zip of their data, or null. */
  async download() {
    const answer = await call(this.token, "me/data", { signal: null });
    return answer?.ok ? answer.blob().catch(() => null) : null;
  }

  /** Whether they have left. Nothing of theirs then stays on the phone. */
  async withdraw() {
    if (!(await call(this.token, "me", { method: "DELETE", signal: null }))?.ok) return false;
    await Promise.all((await this.waitingLetters()).map(discard));
    /** @type {Memory[]} Those of their earlier links too. */
    const memories = (await stored("people", (rows) => rows.getAll())) ?? [];
    for (const { key, owner } of memories) {
      if (key === this.memory.key || (owner && owner === this.memory.owner)) {
        await stored("people", (rows) => rows.delete(key));
      }
    }
    return true;
  }
}

async function sendInTheBackground() {
  /** @type {(ServiceWorkerRegistration & {sync?: {register: (tag: string) => Promise<void>}}) | undefined} */
  const registration = await navigator.serviceWorker?.ready;
  // The person may have turned it off. The page sends them then.
  await registration?.sync?.register(SYNC_TAG).catch(() => {});
}
