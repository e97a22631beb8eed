// A made-up heart for rehearsals. It beats faster during the arithmetic.

export class SimulatedStrap {
  #timer = 0;

  /** @param {(packet: {rr_ms: number[], touches_skin: boolean}) => void} onPacket */
  constructor(onPacket) {
    this.onPacket = onPacket;
  }

  start() {
    let mean_ms = 880;
    const beat = () => {
      mean_ms += 0.1 * ((document.body.dataset.step === "arithmetic" ? 680 : 880) - mean_ms);
      const rr_ms = mean_ms * (1 + 0.04 * Math.sin(performance.now() / 640) + 0.02 * (Math.random() - 0.5));
      this.#timer = setTimeout(() => {
        this.onPacket({ rr_ms: [rr_ms], touches_skin: true });
        beat();
      }, rr_ms);
    };
    beat();
  }

  close() {
    clearTimeout(this.#timer);
  }
}
