// The participants' page: what it shows, and what its buttons do.

import { showArrived } from "./arrived.js";
import { whatIsDue } from "./due.js";
import { showForecasts } from "./forecast.js";
import { Person } from "./person.js";
import { answersOf, clearAll, setUpQuestions } from "./questions.js";
import { dateText, find, labels, numberText, study } from "./study.js";
import { uploadAll } from "./upload.js";

const LOOK_AGAIN_MS = 30_000;
const PHQ9_ITEMS = Array.from({ length: 9 }, (_, index) => `phq9_${index + 1}`);
/** @type {Record<string, string>} */
const TONES = { sent: "good", withdrawn: "good", refused: "bad", wrong_link: "bad" };

/** @param {string} selector */
const part = (selector) => find(selector, HTMLElement);
const person = new Person(new URLSearchParams(location.hash.slice(1)).get("token") ?? "");
const ratings = find("#ratings", HTMLFormElement);
// These are there only if the study uses them.
const consent = document.forms.namedItem("consent");
const phq9 = document.forms.namedItem("phq9");
const forecast = document.getElementById("forecast");

let [hasEnded, message, dayShown] = [false, "", 0];

/** @param {string} label The empty one takes the message away. */
function say(label) {
  if (hasEnded || label === message) return;
  message = label;
  part("#message").className = label && `notice ${TONES[label] ?? ""}`;
  part("#message").textContent = labels[label] ?? "";
}

/** @param {"wrong_link" | "withdrawn"} label */
function end(label) {
  say(label);
  hasEnded = true;
  for (const own of [part("#who"), part("#taking-part"), part("#rights"), consent]) if (own) own.hidden = true;
  goToNews();
}

function goToNews() {
  part("#news").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function show() {
  if (hasEnded) return;
  const due = whatIsDue(new Date(), study.schedule, person.timesOf("reports"), person.timesOf("assessments"));
  // What was set and not sent on an earlier day would be a preset value today.
  if (+due.day !== dayShown) clearAll(ratings);
  if (+due.day !== dayShown && dayShown && message === "sent") say("");
  dayShown = +due.day;
  const hasConsented = !consent || person.timesOf("consent").some(Boolean);
  if (consent) consent.hidden = hasConsented;
  if (phq9) phq9.hidden = !due.phq9;
  ratings.hidden = !due.ratings;
  part("#taking-part").hidden = !hasConsented;
  part("#rights").hidden = false;
  part("#who").hidden = !person.memory.id;
  part("#who bdi").textContent = person.memory.id ?? "";
  part("#date").textContent = dateText(due.day);
  const opens = dateText(new Date(2000, 0, 1, 0, Math.round(60 * study.schedule.ratings_from_hour)), {
    timeStyle: "short",
  });
  part("#nothing-due").textContent = due.ratingsLater ? `${labels.ratings_later} ${opens}` : labels.nothing_due;
  part("#today").hidden = due.phq9 && !due.ratings && !due.ratingsLater;
  part("#nothing-due").hidden = due.ratings;
  if (person.view) showArrived(part("#arrived"), person.view);
  if (person.view && forecast) showForecasts(forecast, person.view.forecasts, due.day, due.ratings || due.ratingsLater);
}

/** Learn what has arrived, and send what waits. */
async function catchUp() {
  if (hasEnded) return;
  const state = await person.refresh();
  if (state === "wrong_link") end("wrong_link");
  const outcomes = state === "offline" ? [] : await person.sendWaiting();
  if (outcomes.includes("sent")) await person.refresh();
  const isWaiting = (await person.waitingLetters()).some(({ route }) => route !== "consent");
  show();
  if (outcomes.includes("refused")) say("refused");
  else if (isWaiting) say("kept_offline");
  else if (message === "kept_offline") say("sent");
  else if (message === "" || message === "offline") say(state === "offline" ? "offline" : "");
}

/**
 * @param {HTMLFormElement} form
 * @param {import("./outbox.js").Letter["route"]} route
 * @param {(answers: Record<string, number>) => object} contentOf
 */
function setUpForm(form, route, contentOf) {
  const problem = find(".problem", HTMLElement, form);
  let isSending = false;
  setUpQuestions(form);
  form.addEventListener("input", () => problem.replaceChildren());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const answers = answersOf(form);
    if (form !== consent && Object.keys(answers).length === 0) return problem.replaceChildren(labels.answer_one);
    if (isSending) return;
    isSending = true;
    const outcome = await person.answer(route, contentOf(answers), () => {
      if (form !== consent) say("sending");
      if (answers.phq9_9 > 0) part("#help-after .help").hidden = false;
      clearAll(form);
      show();
      goToNews();
    });
    isSending = false;
    if (outcome === "failed") return problem.replaceChildren(labels.failed);
    if (outcome === "wrong_link") return end("wrong_link");
    if (form !== consent || outcome === "refused") say(outcome === "later" ? "kept_offline" : outcome);
    if (outcome === "sent") await person.refresh();
    show();
  });
}

/** @param {HTMLFormElement} form */
function showHelpIfCalledFor(form) {
  const help = part("#help-at-once .help");
  help.hidden = !(answersOf(form).phq9_9 > 0);
  help.scrollIntoView({ block: "nearest" });
}

function setUpUploads() {
  const input = find("#files", HTMLInputElement);
  input.addEventListener("change", async () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // So that the same file can be chosen again.
    await uploadAll(person.token, files, part("#uploads"));
    await catchUp();
  });
}

function setUpRights() {
  const [problem, download] = [part("#rights .problem"), part("#download")];
  download.addEventListener("click", async () => {
    if (download.ariaDisabled) return;
    download.ariaDisabled = "true";
    const zip = await person.download();
    download.ariaDisabled = null;
    problem.textContent = zip ? "" : labels.failed;
    if (zip)
      Object.assign(document.createElement("a"), {
        href: URL.createObjectURL(zip),
        download: `${person.memory.id ?? "data"}.zip`,
      }).click();
  });
  part("#withdraw").addEventListener("click", () => find("dialog", HTMLDialogElement).showModal());
  part("#withdraw-yes").addEventListener("click", async () => {
    if (await person.withdraw()) end("withdrawn");
    else problem.textContent = labels.failed;
  });
}

async function start() {
  // Another person's link differs only after the #, so the browser would not load the page anew.
  addEventListener("hashchange", () => location.reload());
  // Without it, as in some private windows, the page works but cannot be opened offline.
  navigator.serviceWorker?.register("/offline.js", { type: "module" }).catch(() => {});
  if (!/^\w+$/.test(person.token)) return end("wrong_link");
  for (const own of document.querySelectorAll("[data-number]")) {
    own.textContent = numberText(Number(own.getAttribute("data-number")));
  }
  if (consent) setUpForm(consent, "consent", () => ({}));
  setUpForm(ratings, "reports", (answers) => ({ answers }));
  if (phq9) {
    setUpForm(phq9, "assessments", (answers) => ({
      instrument: "phq9",
      items: PHQ9_ITEMS.map((name) => answers[name] ?? null),
    }));
    phq9.addEventListener("input", () => showHelpIfCalledFor(phq9));
  }
  setUpUploads();
  setUpRights();
  if (await person.recall()) show();
  const catchUpIfSeen = () => document.hidden || catchUp();
  addEventListener("online", catchUp);
  document.addEventListener("visibilitychange", catchUpIfSeen);
  setInterval(catchUpIfSeen, LOOK_AGAIN_MS);
  await catchUp();
}

start();
