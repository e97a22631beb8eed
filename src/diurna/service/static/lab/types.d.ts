// What the service sends. service/routes/lab_screen.py and service/lab/monitor.py write it.

export type Scale = "valence" | "arousal";

export interface Trial {
  question: string;
  solution: number;
  answer: number | null;
  level: number;
  took_s: number;
  limit_s: number | null;
  reward: number | null;
}

export interface Step {
  kind: string;
  seconds: number | null;
  text: string;
  video: string | null;
  start_s: number | null;
  is_done: boolean;
  trials: Trial[];
}

export interface Session {
  source: "strap" | "recorder" | "simulated";
  steps: Step[];
  words: Record<string, string>;
  pictures: Partial<Record<Scale, string[]>>;
  debriefing: string;
  reward: number;
  penalty: number;
  currency: string;
  has_ended: boolean;
  has_staff: boolean;
  latest_s: number | null;
}

/** What a step needs of the screen. `signal` aborts when the session is stopped. */
export interface Screen {
  session: Session;
  clock: import("./clock.js").Clock;
  signal: AbortSignal;
  media: import("./media.js").Media;
  record(kind: string, values?: object): void;
  interrupt(cause: string): void;
}

export interface Monitored {
  stage: string;
  has_ended: boolean;
  ends_s: number;
  code: string;
  problem: string;
  signal: { beats: [number, number, boolean][]; rate_bpm: number | null; quality: number | null };
  rows: { name: string; seconds: number | null; state: string; valence: string; arousal: string; remarks: string }[];
  marker_s: number | null;
  clock_shift_s: number | null;
  files: string[];
}
