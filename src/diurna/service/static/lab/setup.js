// What the experimenter does on the participant's screen before handing it over.

/** @import { Link } from "./link.js" */
/** @import { Strap } from "./strap.js" */
/** @import { Screen, Session } from "./types.js" */
import { pause } from "./clock.js";
import { byId, element, messageOf, next, show } from "./dom.js";
import { startMetronome } from "./media.js";
import { SimulatedStrap } from "./simulated_strap.js";
import { bluetoothProblem } from "./strap.js";

/** @param {string} id Of a template in the page. @param {string} title */
export function showTemplate(id, title) {
  show(id, title, /** @type {HTMLTemplateElement} */ (byId(id)).content.cloneNode(true));
}

/** The session of this screen, once it is paired and has sent all that an earlier page left. @param {Link} link */
export async function openSession(link) {
  const forever = new AbortController().signal;
  show("waiting", "Connecting…");
  while (link.token && !(await link.send())) await pause(1);
  if (location.hash === "#next") link.forget();
  let code = new URLSearchParams(location.hash.slice(1)).get("code");
  history.replaceState(null, "", location.pathname);
  if (code || !link.token) showTemplate("pairing", "Pair this screen");
  while (code || !link.token) {
    const form = /** @type {HTMLFormElement} */ (byId("pair"));
    form.onsubmit = (event) => event.preventDefault();
    if (!code) await next(form, "submit", forever);
    await link.pair(code ?? form.code.value).catch((error) => {
      // Or else an earlier session would go on, in place of the one that was meant.
      link.forget();
      Object.assign(byId("problem"), { hidden: false, textContent: messageOf(error) });
    });
    code = null;
  }
  /** @type {Session} */
  const session = await link.ask("session");
  if (session.has_staff) {
    showTemplate("staff", "Staff are signed in here");
    await next(byId("sign-out"), "click", forever);
    await link.ask("sign-out", {});
  }
  return session;
}

/**
 * Ends when all is ready and the button is pressed. What is not ready is said on both screens.
 * @param {Screen} screen
 * @param {Link} link
 * @param {Strap | SimulatedStrap | null} strap
 * @param {Promise<unknown>} firstBeat
 */
export async function setUp({ session, media, signal }, link, strap, firstBeat) {
  const isResumed = session.steps.some((step) => step.start_s);
  showTemplate("setup", isResumed ? "Go on with the session" : "Set up the session");
  const [start, connect, problem, sound] = ["start", "connect", "problem", "sound"].map(byId);
  const [strapState, filesState] = ["strap-state", "files-state"].map(byId);
  const tell = (text = "") => {
    Object.assign(problem, { hidden: !text, textContent: text });
    link.problem = text;
  };
  const setReady = (/** @type {HTMLElement} */ state, /** @type {string} */ text) =>
    state.replaceChildren(element("span", { className: "ready" }, text));
  sound.onclick = () => void pause(2.5).then(startMetronome());
  start.textContent = isResumed ? "Go on" : "Start the session";
  if (isResumed) link.problem = "The participant's screen was loaded again. It waits for you to press Go on.";

  async function prepareStrap() {
    if (!strap) return setReady(strapState, "The device records on its own. Check that it has started.");
    if (strap instanceof SimulatedStrap) {
      strap.start();
      return setReady(strapState, "The strap is simulated.");
    }
    const reason = await bluetoothProblem();
    if (reason) throw new Error(reason);
    connect.hidden = false;
    connect.onclick = async () => {
      try {
        link.strapId = await strap.choose();
        strapState.replaceChildren(
          "Waiting for R-R intervals. The strap must touch the skin, and send more than the heart rate.",
        );
      } catch (error) {
        strapState.replaceChildren(`No strap was chosen. ${messageOf(error)}`);
      }
    };
    // If that fails, the button is still there.
    strap.findAgain(link.strapId).catch(() => {});
    await firstBeat;
    connect.hidden = true;
    setReady(strapState, `R-R intervals are arriving from ${strap.name}.`);
  }

  async function prepareFiles() {
    await media.load(session, (name) => link.fetchFile(name));
    setReady(filesState, media.videos.size + media.pictures.size ? "All are loaded." : "None are needed.");
  }

  Promise.all([prepareStrap(), prepareFiles()]).then(
    () => start.removeAttribute("disabled"),
    (error) => tell(messageOf(error)),
  );
  await next(start, "click", signal);
  link.problem = "";
  // The sound card can take a moment to open, which would otherwise delay the first break.
  startMetronome()();
}
