// The experimenter's screen.

/** @import { Monitored } from "./types.js" */
import { Clock, pause, Refusal, request } from "./clock.js";
import { byId, element, messageOf, shape } from "./dom.js";
import { startMetronome } from "./media.js";

const [SHOWN_S, WIDTH, HEIGHT, LEFT] = [120, 720, 200, 44];
/** @type {Record<string, string>} */
const STATES = { now: "Now", done: "Done", stopped: "Stopped" };
const clock = new Clock();
const title = document.title;
const csrf = /** @type {HTMLMetaElement} */ (document.querySelector("meta[name=csrf]")).content;

/** @param {string} id @param {string} text Written only if it is new, so that it is read out once. */
function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {number} seconds */
const minutes = (seconds) =>
  `${Math.floor(Math.round(seconds) / 60)}:${String(Math.round(seconds) % 60).padStart(2, "0")}`;

/** Says whether it worked, and shows the reason if not. @param {string} path @param {BodyInit} [body] */
async function post(path, body) {
  const failure = await request(`${location.pathname}/${path}`, {
    method: "POST",
    body,
    headers: { "X-CSRF-Token": csrf },
  }).then(() => "", messageOf);
  Object.assign(byId("refusal"), { hidden: !failure, textContent: failure }).scrollIntoView({ block: "nearest" });
  return !failure;
}

/** @param {Monitored["signal"]} signal */
function drawSignal({ beats, rate_bpm, quality }) {
  const good_ms = beats.filter(([, , isGood]) => isGood).map(([, rr_ms]) => rr_ms);
  const low = Math.floor(Math.min(650, ...good_ms) / 200) * 200;
  const high = Math.ceil(Math.max(950, ...good_ms) / 200) * 200;
  const x = (/** @type {number} */ ago_s) => WIDTH - 6 - (Math.min(ago_s, SHOWN_S) / SHOWN_S) * (WIDTH - LEFT - 6);
  const y = (/** @type {number} */ ms) =>
    10 + (1 - Math.min(Math.max((ms - low) / (high - low), 0), 1)) * (HEIGHT - 20);
  const grid = [low, (low + high) / 2, high].flatMap((ms) => [
    shape("path", { class: "grid", d: `M${LEFT} ${y(ms)}H${WIDTH}` }),
    shape("text", { x: LEFT - 8, y: y(ms) + 4 }, String(ms)),
  ]);
  const line = beats.map(([ago_s, ms], at) => `${at && beats[at - 1][0] - ago_s < 3 ? "L" : "M"}${x(ago_s)} ${y(ms)}`);
  const doubtful = beats
    .filter(([, , isGood]) => !isGood)
    .map(([ago_s, ms]) => shape("circle", { cx: x(ago_s), cy: y(ms), r: 3.5 }));
  byId("chart").replaceChildren(...grid, shape("path", { class: "line", d: line.join("") }), ...doubtful);
  write("rate", rate_bpm ? `${Math.round(rate_bpm)} bpm` : "–");
  write("quality", quality === null ? "No signal" : `${Math.round(quality * 100)}%`);
}

/** @param {Monitored} state */
function showRecorder({ marker_s, clock_shift_s: shift_s, files }) {
  write("marker-state", marker_s ? `Noted at ${new Date(marker_s * 1000).toLocaleTimeString()}.` : "Not yet noted.");
  byId("marker").toggleAttribute("disabled", shift_s !== null);
  const gap = shift_s === null ? "" : `${Math.abs(shift_s).toFixed(1)} s ${shift_s > 0 ? "behind" : "ahead"}`;
  write(
    "clock-state",
    gap ? `Lined up. The device's clock is ${gap}.` : "Not lined up yet, so the blocks do not count.",
  );
  byId("files").replaceChildren(...files.map((finding) => element("li", {}, finding)));
}

/** @param {Monitored} state */
function showState(state) {
  write("stage", state.stage);
  write("left", state.ends_s && !state.has_ended ? `${minutes(Math.max(state.ends_s - clock.now_s, 0))} left` : "");
  write("code", state.code.replace(/^.{4}/, "$& "));
  byId("pairing").hidden = !state.code;
  byId("new-code").hidden = Boolean(state.code) || state.has_ended;
  byId("stop").hidden = state.has_ended;
  byId("open").setAttribute("href", `/lab/screen#code=${state.code}`);
  const rows = state.rows.map(({ name, seconds, state: own, valence, arousal, remarks }) => {
    const cells = [seconds ? minutes(seconds) : "", STATES[own] ?? "", valence, arousal];
    const part = element("td", {}, name, element("small", {}, remarks));
    return element("tr", { className: own }, part, ...cells.map((cell) => element("td", {}, cell)));
  });
  byId("rows").replaceChildren(...rows);
  if (byId("chart")) drawSignal(state.signal);
  else showRecorder(state);
}

/** A new problem also sounds, and shows in the tab's title. @param {string} problem */
function alarm(problem) {
  if (problem && byId("problem").hidden) void pause(2.5).then(startMetronome(1200));
  byId("problem").hidden = !problem;
  write("problem", problem);
  document.title = problem ? `⚠ ${problem}` : title;
}

byId("stop").onclick = () => confirm("Stop this session? It cannot go on afterwards.") && post("stop");
byId("new-code").onclick = () => post("code");
if (byId("marker")) {
  byId("marker").onclick = () => post("marker", JSON.stringify({ time_s: clock.now_s }));
  const [typed, chosen] = /** @type {HTMLInputElement[]} */ ([byId("typed"), byId("upload")]);
  byId("device-time").onsubmit = (event) => {
    event.preventDefault();
    void post("device-time", JSON.stringify({ typed: typed.value }));
  };
  chosen.onchange = async () => {
    for (const file of chosen.files ?? []) {
      write("sending", `Sending ${file.name}…`);
      if (!(await post(`files?${new URLSearchParams({ name: file.name })}`, file))) break;
    }
    write("sending", "");
    chosen.value = "";
  };
}

for (;;) {
  try {
    const state = await clock.ask(`${location.pathname}/state`, {});
    showState(state);
    alarm(state.problem);
  } catch (error) {
    alarm(error instanceof Refusal ? error.message : "This screen cannot reach the service.");
  }
  await pause(1);
}
