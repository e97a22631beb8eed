// The service worker. It keeps the page for when there is no connection, and keeps nothing of any person.

import { SYNC_TAG, sendAll } from "./outbox.js";

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const CACHE = "diurna-participant";
const MODULES = ["arrived", "due", "forecast", "outbox", "page", "person", "questions", "storage", "study", "upload"];
const FILES = ["/", "/static/base.css", "/static/participant/page.css"].concat(
  MODULES.map((name) => `/static/participant/${name}.js`),
);
// A weak signal can leave a request unanswered for minutes.
const WAIT_MS = 3000;

worker.addEventListener("install", (event) => {
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(FILES)));
  worker.skipWaiting();
});

worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (event.request.method === "GET" && FILES.includes(pathname)) event.respondWith(freshOrKept(pathname, event));
});

// Some browsers give this event once there is a connection, even with the page closed, and again if it fails.
worker.addEventListener("sync", (event) => {
  const sync = /** @type {ExtendableEvent & {tag: string}} */ (event);
  if (sync.tag === SYNC_TAG) sync.waitUntil(sendOrFail());
});

async function sendOrFail() {
  if ((await sendAll()).some(({ outcome }) => outcome === "later")) throw new Error("Some answers are still waiting.");
}

/**
 * Files are kept by their path alone, since the page's address has the token.
 * @param {string} path
 * @param {FetchEvent} event
 * @returns {Promise<Response>}
 */
async function freshOrKept(path, event) {
  const cache = await caches.open(CACHE);
  const kept = await cache.match(path);
  const fresh = fetch(path).then((answer) => {
    if (answer.ok) event.waitUntil(cache.put(path, answer.clone()));
    return answer.ok ? answer : (kept ?? answer);
  });
  if (!kept) return fresh;
  event.waitUntil(fresh.catch(() => {}));
  return Promise.race([fresh.catch(() => kept), new Promise((resolve) => setTimeout(resolve, WAIT_MS, kept))]);
}
