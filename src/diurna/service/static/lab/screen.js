// The participant's screen: it walks through the service's steps, and records what happens in each.

/** @import { Screen, Session } from "./types.js" */
import { pause } from "./clock.js";
import { byId, element, ignoreSecondClicks, messageOf, paragraphs, show } from "./dom.js";
import { Link } from "./link.js";
import { Media } from "./media.js";
import { openSession, setUp, showTemplate } from "./setup.js";
import { SimulatedStrap } from "./simulated_strap.js";
import { STEPS } from "./steps.js";
import { Strap } from "./strap.js";

const ALIVE_EVERY_S = 5;

/** @param {Link} link @param {Session} session @param {AbortController} stopping */
async function run(link, session, stopping) {
  const { steps } = session;
  let at = steps.findIndex((step) => !step.is_done);
  /** The causes that have interrupted the step, or null between steps. @type {Set<string> | null} */
  let causes = null;
  /** @type {Screen} */
  const screen = {
    session,
    clock: link.clock,
    signal: stopping.signal,
    media: new Media(),
    record: (kind, values) => link.record({ kind, step: at, ...values }),
    interrupt(cause) {
      if (causes && !causes.has(cause)) screen.record("interrupted", { cause });
      causes?.add(cause);
    },
  };
  // A crash leaves no event, so the step is sound only up to the last that there is.
  if (steps[at].start_s) screen.record("interrupted", { cause: "reload", time_s: session.latest_s });
  document.onvisibilitychange = () => document.hidden && screen.interrupt("hidden");
  link.clock.onJump = () => screen.interrupt("clock");
  link.onFailure = () => screen.interrupt("connection");
  Object.assign(byId("stop"), { hidden: false, textContent: session.words.stop }).onclick = () => {
    screen.record("stop");
    stopping.abort();
  };

  const firstBeat = Promise.withResolvers();
  const onPacket = (/** @type {{rr_ms: number[], touches_skin: boolean}} */ packet) => {
    if (packet.rr_ms.length && packet.touches_skin) firstBeat.resolve(null);
    screen.record("beats", packet);
  };
  const straps = {
    strap: new Strap(onPacket),
    simulated: new SimulatedStrap(onPacket),
    recorder: null,
  };
  const strap = straps[session.source];
  try {
    await setUp(screen, link, strap, firstBeat.promise);
    straps.strap.onChange = (isConnected) => {
      link.problem = isConnected ? "" : "The strap has dropped out. The screen is reconnecting to it.";
    };
    if (!strap) void keepMarkingAlive(screen);
    for (const step of steps.slice(at)) {
      at = steps.indexOf(step);
      if (!step.start_s) {
        step.start_s = link.clock.now_s;
        screen.record("begin", { time_s: step.start_s });
      }
      causes = new Set();
      if (document.hidden) screen.interrupt("hidden");
      // The display would otherwise go dark while nobody touches the computer.
      navigator.wakeLock?.request().catch(() => {});
      const seconds = step.seconds ?? screen.media.videos.get(step.video ?? "")?.duration ?? 0;
      await STEPS[step.kind](screen, step, step.start_s + seconds);
      screen.record("end");
    }
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
  } finally {
    causes = null;
    stopping.abort();
    strap?.close();
    byId("stop").hidden = true;
  }
}

/** Beats show how far a step had come before a crash. With no strap, these do. @param {Screen} screen */
async function keepMarkingAlive({ signal, record }) {
  for (; !signal.aborted; await pause(ALIVE_EVERY_S)) record("alive");
}

/** @param {Link} link @param {AbortController} stopping @param {() => boolean} isOver */
async function keepSending(link, stopping, isOver) {
  while (link.token && !(isOver() && !link.outbox.length)) {
    await link.send();
    if (link.hasEnded || !link.token) stopping.abort();
    await pause(1);
  }
}

/** @param {Link} link */
async function main(link) {
  const stopping = new AbortController();
  const session = await openSession(link);
  byId("simulated").hidden = session.source !== "simulated";
  let isOver = false;
  const sent = keepSending(link, stopping, () => isOver);
  if (!session.has_ended) await run(link, session, stopping);
  isOver = true;
  const saving = element("p", { className: "muted after", role: "status", lang: "en" }, "Saving. Keep this page open.");
  // The debriefing gives the task away, so it is kept from anyone who may still do it.
  if (link.hasMoved) show("moved", "The session has moved to another screen", saving);
  else if (!session.steps[0].start_s) show("called-off", "The session was called off", saving);
  else show("debriefing", session.words.debriefing_title, ...paragraphs(session.debriefing), saving);
  await sent;
  const again = element("button", { className: "quiet" }, "Set up the next session");
  again.onclick = () => {
    location.hash = "next";
  };
  saving.replaceChildren(link.token ? "All is saved. " : "This screen is no longer paired. ", again);
}

async function start() {
  const link = new Link();
  await main(link).catch((error) => {
    link.problem = `The participant's screen failed. Load it again. ${messageOf(error)}`;
    show(
      "failed",
      "Please call the experimenter",
      ...paragraphs(`${messageOf(error)}\n\nLoad this page again to go on.`),
    );
    return new Promise(() => {});
  });
}

window.onhashchange = () => location.reload();
ignoreSecondClicks();
// One tab at a time, or two would share the storage. The page says so until the lock is free.
if (isSecureContext) void navigator.locks.request("diurna-lab", start);
else showTemplate("insecure", "This screen needs https");
