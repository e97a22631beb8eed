// The screen's link to the service. Each event stays in the browser's storage until the service has it on disk.

import { Clock, Refusal, request } from "./clock.js";

const TOKEN = "diurna-lab-token";
const OUTBOX = "diurna-lab-outbox";
const STRAP = "diurna-lab-strap";
const MOST_AT_ONCE = 500;

export class Link {
  clock = new Clock();
  token = localStorage.getItem(TOKEN);
  /** @type {object[]} */
  outbox = JSON.parse(localStorage.getItem(OUTBOX) ?? "[]");
  /** What the experimenter should know. */
  problem = "";
  hasEnded = false;
  /** Whether another screen has taken the session over. */
  hasMoved = false;
  onFailure = () => {};

  get #headers() {
    return { Authorization: `Bearer ${this.token}` };
  }

  /** The strap that was chosen for this session, or "". Another session's may be on someone else. */
  get strapId() {
    return localStorage.getItem(STRAP) ?? "";
  }

  set strapId(id) {
    localStorage.setItem(STRAP, id);
  }

  /** @param {string} code */
  async pair(code) {
    const answer = await request("/lab/screen/pair", { method: "POST", body: JSON.stringify({ code }) });
    const { token } = await answer.json();
    localStorage.setItem(TOKEN, token);
    this.token = token;
    this.hasEnded = this.hasMoved = false;
    this.strapId = "";
  }

  forget() {
    localStorage.removeItem(TOKEN);
    this.token = null;
    this.#keep([]);
  }

  /** @param {string} path @param {object} [body] */
  ask(path, body) {
    const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers: this.#headers };
    return this.clock.ask(`/lab/screen/${path}`, options);
  }

  /** The address of a copy in the browser. @param {string} name */
  async fetchFile(name) {
    const answer = await request(`/lab/screen/file?${new URLSearchParams({ name })}`, { headers: this.#headers });
    return URL.createObjectURL(await answer.blob());
  }

  /** @param {object} event */
  record(event) {
    this.#keep([...this.outbox, { key: crypto.randomUUID(), time_s: this.clock.now_s, ...event }]);
  }

  /** Sends all that waits, and says whether it could. A token that no longer works is forgotten. */
  async send() {
    try {
      let events;
      do {
        events = this.outbox.slice(0, MOST_AT_ONCE);
        const answer = await this.ask("events", { events, problem: this.problem.slice(0, 400) });
        [this.hasEnded, this.hasMoved] = [answer.has_ended, answer.has_moved];
        this.#keep(this.outbox.slice(events.length));
      } while (events.length === MOST_AT_ONCE);
      if (this.hasMoved) this.forget();
      return true;
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) this.forget();
      else this.onFailure();
      return false;
    }
  }

  /** @param {object[]} events */
  #keep(events) {
    this.outbox = events;
    localStorage.setItem(OUTBOX, JSON.stringify(events));
  }
}
