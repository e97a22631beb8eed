// The sums of the stress task, and the rule that keeps about a third of the answers right.

/** @import { Trial } from "./types.js" */

const TARGET = 1 / 3;
const FIRST_LEVEL = 2;
/** At each level, how many numbers a sum has, the largest, and whether one of them is a product. */
const LEVELS = [
  { terms: 2, largest: 9, product: false },
  { terms: 3, largest: 9, product: false },
  { terms: 3, largest: 30, product: false },
  { terms: 3, largest: 30, product: true },
  { terms: 4, largest: 99, product: true },
];
/** The level changes when the time limit leaves this range, and one level takes about this much longer than the last. */
const [SHORT_S, LONG_S, LEVEL_FACTOR] = [2.5, 8, 1.5];
const [SHORTEST_S, LONGEST_S, USUAL_S] = [0.3, 30, 5];
const [STEP, PULL] = [0.3, 0.03];

/** @param {number} lowest @param {number} highest */
const between = (lowest, highest) => lowest + Math.floor(Math.random() * (highest - lowest + 1));

/** A sum whose solution is any digit with equal chance, so that guessing gets a tenth right. @param {number} level */
export function makeSum(level) {
  const { terms, largest, product } = LEVELS[level - 1];
  const solution = between(0, 9);
  for (;;) {
    const factors = product ? [between(3, 12), between(3, 9)] : [between(1, largest)];
    const middle = Array.from({ length: terms - 2 }, () => between(1, largest) * (Math.random() < 0.5 ? -1 : 1));
    const subtotals = [factors.reduce((one, other) => one * other)];
    for (const term of middle) subtotals.push(subtotals[subtotals.length - 1] + term);
    const last = solution - subtotals[subtotals.length - 1];
    if (last && Math.abs(last) <= Math.max(largest, product ? 99 : 0) && Math.min(...subtotals) >= 0) {
      const rest = [...middle, last].map((term) => ` ${term < 0 ? "−" : "+"} ${Math.abs(term)}`);
      return { question: factors.join(" × ") + rest.join(""), solution };
    }
  }
}

/** @param {Trial} trial */
export const isRight = (trial) => trial.answer === trial.solution;

/**
 * The next sum's level and time limit.
 *
 * The first limit is nine tenths of the median time in practice. A right answer shortens it twice as much as a mistake
 * lengthens it, which balances at a third right. It is also pulled towards making up for the block's surplus so far.
 * @param {Trial[]} practice
 * @param {Trial[]} trials Those of this block so far.
 */
export function adapt(practice, trials) {
  const last = trials.at(-1);
  const times_s = practice.map((trial) => trial.took_s).sort((one, other) => one - other);
  let level = last?.level ?? FIRST_LEVEL;
  let limit_s = 0.9 * (times_s[Math.floor(times_s.length / 2)] ?? USUAL_S);
  if (last?.limit_s) {
    const surplus = trials.filter(isRight).length - TARGET * trials.length;
    limit_s = last.limit_s * Math.exp(-STEP * (Number(isRight(last)) - TARGET) - PULL * surplus);
  }
  if (limit_s < SHORT_S && level < LEVELS.length) [level, limit_s] = [level + 1, limit_s * LEVEL_FACTOR];
  else if (limit_s > LONG_S && level > 1) [level, limit_s] = [level - 1, limit_s / LEVEL_FACTOR];
  return { level, limit_s: Math.min(Math.max(limit_s, SHORTEST_S), LONGEST_S) };
}
