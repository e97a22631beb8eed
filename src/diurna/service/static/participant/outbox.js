// Answers stay on the phone until the service has acknowledged them. It stores a repeat only once.

import { stored } from "./storage.js";

/**
 * An answer has its own person's token, so it reaches them whoever has the page open when it is sent.
 * @typedef {object} Letter
 * @property {string} key
 * @property {string} token
 * @property {string | undefined} owner Says whose it is after their link has been replaced.
 * @property {"consent" | "reports" | "assessments"} route
 * @property {{time: string}} body
 */

/** @typedef {"sent" | "refused" | "wrong_link" | "later"} Outcome */

export const SYNC_TAG = "outbox";
const WAIT_MS = 15_000;

/** @type {() => Promise<Letter[]>} */
export const letters = async () => (await stored("outbox", (rows) => rows.getAll())) ?? [];

/** @type {(letter: Letter) => Promise<boolean>} */
export const keep = async (letter) => Boolean(await stored("outbox", (rows) => rows.put(letter)));

/** @type {(letter: Letter) => Promise<void>} */
export const discard = (letter) => stored("outbox", (rows) => rows.delete(letter.key));

/**
 * A call to the API. It gives null if there is no answer.
 * @param {string} token
 * @param {string} route
 * @param {RequestInit} options
 */
export function call(token, route, options = {}) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  return fetch(`/api/v1/${route}`, {
    headers,
    redirect: "error",
    signal: AbortSignal.timeout(WAIT_MS),
    ...options,
  }).catch(() => null);
}

/**
 * One that is refused stays, until its own person has been told.
 * @param {Letter} letter
 * @returns {Promise<Outcome>}
 */
export async function send(letter) {
  const answer = await call(letter.token, letter.route, { method: "POST", body: JSON.stringify(letter.body) });
  if (answer?.ok) await discard(letter);
  if (answer?.ok) return "sent";
  if (answer?.status === 401) return "wrong_link";
  return answer?.status === 422 ? "refused" : "later";
}

/** Everyone's. */
export async function sendAll() {
  return Promise.all((await letters()).map(async (letter) => ({ letter, outcome: await send(letter) })));
}
