// What the phone keeps, in IndexedDB, which the page and its service worker can both reach.

const TABLES = /** @type {const} */ (["outbox", "people"]);

/** @returns {Promise<IDBDatabase>} */
function open() {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("diurna-participant", 1);
    opening.onupgradeneeded = () => {
      for (const table of TABLES) opening.result.createObjectStore(table, { keyPath: "key" });
    };
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
}

/**
 * The result of one request, once it is on disk. It is undefined if the browser keeps nothing, or has no room.
 * @template T
 * @param {(typeof TABLES)[number]} table
 * @param {(rows: IDBObjectStore) => IDBRequest<T>} ask
 * @returns {Promise<T | undefined>}
 */
export async function stored(table, ask) {
  try {
    const database = await open();
    const transaction = database.transaction(table, "readwrite", { durability: "strict" });
    const request = ask(transaction.objectStore(table));
    database.close();
    await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
    return request.result;
  } catch {
    return undefined;
  }
}
