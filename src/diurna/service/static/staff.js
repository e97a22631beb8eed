const printButton = document.getElementById("print");
if (printButton) {
  printButton.addEventListener("click", () => window.print());
  // Otherwise a reload would send the form again, and replace a link that was just printed.
  history.replaceState(null, "", "/staff/enrol");
}

const [LOOK_EVERY_MS, IDLE_MS, STALE_MS] = [30_000, 60_000, 15 * 60_000];
const news = /** @type {HTMLElement} */ (document.getElementById("news"));
const loaded_ms = Date.now();
let touched_ms = 0;
for (const kind of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  addEventListener(kind, () => {
    touched_ms = Date.now();
  });
}

/** @param {string} text The empty one takes the notice away. */
function say(text) {
  if (news.textContent === text) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice bad" });
  notice.append(Object.assign(document.createElement("a"), { href: "/staff", textContent: text }));
  news.replaceChildren(...(text ? [notice] : []));
}

/** The overview loads anew only while nobody uses it, so that no row moves under a click on "Mark as handled". */
async function look() {
  const answer = await fetch("/staff/news", { signal: AbortSignal.timeout(LOOK_EVERY_MS) }).catch(() => null);
  const isFree = location.pathname === "/staff" && Date.now() - touched_ms > IDLE_MS;
  if (answer?.status === 401) return isFree ? location.reload() : say("You are signed out. Sign in again.");
  if (!answer?.ok) return say("The service does not answer, so this page may be out of date.");
  const { waiting, latest } = await answer.json();
  const isNew = latest > Number(news.dataset.latest);
  const isStale = isNew || waiting !== Number(news.dataset.waiting) || Date.now() - loaded_ms > STALE_MS;
  if (isFree && isStale) return location.reload();
  document.title = document.title.replace(/^(\(\d+\) )?/, waiting ? `(${waiting}) ` : "");
  say(isNew && waiting ? "A new answer to item 9 has arrived." : "");
}

setInterval(look, LOOK_EVERY_MS);
