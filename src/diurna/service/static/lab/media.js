// Videos, pictures and the metronome.

/** @import { Session } from "./types.js" */
import { element } from "./dom.js";

export class Media {
  /** @type {Map<string, HTMLVideoElement>} */
  videos = new Map();
  /** The address of each picture's copy. @type {Map<string, string>} */
  pictures = new Map();

  /**
   * Fetches all that is still to be shown, and throws if this browser cannot show it.
   * @param {Session} session
   * @param {(name: string) => Promise<string>} fetchFile
   */
  async load(session, fetchFile) {
    for (const name of new Set(session.steps.map((step) => !step.is_done && step.video))) {
      if (!name) continue;
      const video = element("video", { src: await fetchFile(name), preload: "auto", disablePictureInPicture: true });
      await new Promise((resolve) => Object.assign(video, { onloadeddata: resolve, onerror: resolve }));
      if (video.error || !video.videoWidth || !Number.isFinite(video.duration)) {
        throw new Error(`This browser cannot play the video "${name}". Save it again, as H.264 in an .mp4 file.`);
      }
      this.videos.set(name, video);
    }
    for (const name of Object.values(session.pictures).flat()) {
      const src = await fetchFile(name);
      await element("img", { src })
        .decode()
        .catch(() => Promise.reject(new Error(`This browser cannot show the picture "${name}".`)));
      this.pictures.set(name, src);
    }
  }
}

/** @type {AudioContext | undefined} */
let sound;

/**
 * One soft beat a second, timed by the sound card, and the function that stops it. A page may make sound only once it
 * has been clicked.
 */
export function startMetronome(pitch_hz = 660) {
  sound ??= new AudioContext();
  void sound.resume();
  const { sampleRate } = sound;
  const buffer = sound.createBuffer(1, sampleRate, sampleRate);
  const sample = (/** @type {number} */ at_s) => 0.4 * Math.sin(2 * Math.PI * pitch_hz * at_s) * Math.exp(-60 * at_s);
  buffer.copyToChannel(
    Float32Array.from({ length: sampleRate / 5 }, (_, at) => sample(at / sampleRate)),
    0,
  );
  const source = new AudioBufferSourceNode(sound, { buffer, loop: true });
  source.connect(sound.destination);
  source.start();
  return () => source.stop();
}
