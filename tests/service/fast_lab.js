// Run before the page's own scripts: a clock that moves only when told, an emulated strap, and a participant.
(() => {
  let [now_ms, lastTimer, asking] = [0, 0, 0];
  const timers = new Map();
  const [realTimeout, realFetch] = [setTimeout.bind(window), fetch.bind(window)];
  performance.now = () => now_ms;
  Date.now = () => 0; // The computer's own date must play no part.
  window.setTimeout = (call, ms = 0) => (timers.set(++lastTimer, { call, at: now_ms + Math.floor(ms) }), lastTimer);
  window.clearTimeout = (timer) => timers.delete(timer);
  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  // A video moves with this clock alone.
  const play = HTMLMediaElement.prototype.play;
  HTMLMediaElement.prototype.play = function () {
    this.playbackRate = 0;
    return play.call(this);
  };
  window.fetch = async (...given) => {
    asking++;
    try {
      const answer = await realFetch(...given);
      await answer.clone().arrayBuffer();
      const read = answer.json.bind(answer);
      answer.json = () => (asking++, read().finally(() => asking--));
      return answer;
    } finally {
      asking--;
    }
  };
  const settle = async () => {
    for (let turn = 0; turn < 40; turn++) await null;
  };

  const lab = (window.lab = { connections: 0, attempts: 0, isInRange: true, plan: null, feeling: [5, 4] });
  Object.assign(lab, { realTimeout, fastTimeout: window.setTimeout });
  lab.advance = async (ms) => {
    const end_ms = now_ms + ms;
    for (;;) {
      const [timer, due] = [...timers].reduce((one, other) => (other[1].at < one[1].at ? other : one), [0, { at: Infinity }]);
      const video = document.querySelector("video");
      const to_ms = Math.min(due.at, end_ms);
      lab.played_ms = video ? (lab.played_ms ?? 0) + to_ms - now_ms : 0;
      now_ms = to_ms;
      if (due.at > end_ms) break;
      timers.delete(timer);
      due.call();
      await settle();
    }
    if (lab.played_ms) document.querySelector("video").currentTime = lab.played_ms / 1000;
    for (let turn = 0; turn < 100_000 && asking; turn++) await new Promise((resolve) => realTimeout(resolve, 2));
    return document.body.dataset.step;
  };

  // The state is read from the screen, as a person would: the sad video is the narrower one.
  const state = () => {
    const video = document.querySelector("video");
    return video ? (video.videoWidth < 64 ? "sadness" : "joy") : document.body.dataset.step;
  };
  const HEARTS = { arithmetic: [0.8, 20, 25], sadness: [1, 8, 25], joy: [1, 35, 70] };
  const FEELINGS = { arithmetic: [4, 8], sadness: [2, 4], joy: [8, 4], break: [5, 4], sitting: [5, 4], blank: [5, 4] };

  const measurement = new EventTarget();
  const device = Object.assign(new EventTarget(), { id: "1", name: "Strap 1" });
  let [pending, isNotifying, packets] = [[], false, 0];
  const beat = () => {
    const [factor, breath_ms, slow_ms] = HEARTS[state()] ?? [1, 35, 25];
    const waves_ms = breath_ms * Math.sin(now_ms / 640) + slow_ms * Math.sin(now_ms / 1700) + 6 * Math.sin(now_ms ** 1.1);
    const ticks = Math.round((factor * lab.plan.rr_ms + waves_ms) * 1.024);
    setTimeout(() => (pending.push(ticks), beat()), Math.round(ticks / 1.024));
  };
  const notify = () => {
    // Every layout comes up: an 8- or 16-bit rate, with or without the energy.
    const [isWide, hasEnergy] = [packets & 1, packets++ & 2];
    const flags = 0b110 | (isWide ? 1 : 0) | (hasEnergy ? 8 : 0) | (pending.length ? 16 : 0);
    const bytes = [flags, 70, ...(isWide ? [0] : []), ...(hasEnergy ? [9, 3] : []), ...pending.flatMap((own) => [own & 255, own >> 8])];
    measurement.value = new DataView(Uint8Array.from(bytes).buffer);
    if (isNotifying) measurement.dispatchEvent(new Event("characteristicvaluechanged"));
    pending = [];
    setTimeout(notify, 1000);
  };
  const only = (wanted, given) => async (name) => (name === wanted ? given : Promise.reject(new Error(name)));
  measurement.startNotifications = async () => (isNotifying = true);
  lab.drop = () => ((isNotifying = false), device.dispatchEvent(new Event("gattserverdisconnected")));
  device.gatt = {
    disconnect: lab.drop,
    async connect() {
      // Out of range, an attempt fails or else never ends.
      if (!lab.isInRange) await (lab.attempts++ ? new Promise(() => {}) : Promise.reject(new DOMException("", "NetworkError")));
      if (!lab.connections++) beat(), notify();
      return { getPrimaryService: only("heart_rate", { getCharacteristic: only("heart_rate_measurement", measurement) }) };
    },
  };
  const requestDevice = async ({ filters }) =>
    navigator.userActivation.isActive && filters[0].services[0] === "heart_rate" ? device : Promise.reject(new Error());
  const bluetooth = { getAvailability: async () => true, requestDevice };
  const remembering = { ...bluetooth, getDevices: async () => [{ id: "another" }, device] };
  const offered = () => (lab.plan.remembers_straps ? remembering : bluetooth);
  Object.defineProperty(navigator, "bluetooth", { get: () => (lab.plan.has_bluetooth ? offered() : undefined) });

  // The participant looks at the screen four times a second, and needs longer for a longer sum.
  let [sum, solved_ms, last] = ["", 0, ""];
  lab.act = () => {
    const step = document.body.dataset.step;
    const choose = (name, value) => document.querySelector(`[name=${name}][value="${value}"]`).click();
    lab.feeling = FEELINGS[state()] ?? lab.feeling;
    if (step === lab.plan.wait_at) return;
    if (step === "before" || step === "after") choose("valence", lab.feeling[0]), choose("arousal", lab.feeling[1]);
    if (step === "seen") choose("percent", last === "joy" ? lab.plan.seen : 0);
    if (step === "video") last = state();
    const shown = document.querySelector(".sum")?.textContent;
    if (shown && shown !== sum) [sum, solved_ms] = [shown, now_ms + shown.length * (170 + 120 * Math.random())];
    if (shown && now_ms >= solved_ms) {
      const terms = shown.replace(" = ?", "").replaceAll("− ", "+ -").split(" + ");
      const key = terms.reduce((total, term) => total + term.split(" × ").reduce((one, other) => one * other, 1), 0);
      dispatchEvent(new KeyboardEvent("keydown", { key: String(key) }));
    }
    if (step !== "setup") document.querySelector(".go")?.click();
  };
  const look = () => (lab.plan.acts && lab.act(), setTimeout(look, 250));
  setTimeout(look, 250);
})();
