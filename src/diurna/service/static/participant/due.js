// What is due, on the phone's clock.

/**
 * @typedef {object} Schedule
 * @property {string[]} weekdays
 * @property {number} ratings_from_hour
 * @property {number} day_ends_hour
 * @property {number | null} phq9_every_days
 */

const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const DAY_MS = 86_400_000;

/**
 * The day that an answer given then describes, and the hour within it. The small hours belong to the day before.
 * @param {Date} moment
 * @param {Schedule} schedule
 */
export function dayOf(moment, schedule) {
  const hour = moment.getHours() + moment.getMinutes() / 60;
  const back = hour < schedule.day_ends_hour ? 1 : 0;
  return {
    noon: new Date(moment.getFullYear(), moment.getMonth(), moment.getDate() - back, 12),
    hour: hour + 24 * back,
  };
}

/**
 * @param {Date} now
 * @param {Schedule} schedule
 * @param {(number | null | undefined)[]} rated_s When ratings are known to have been given.
 * @param {(number | null | undefined)[]} phq9_s The same for the PHQ-9.
 */
export function whatIsDue(now, schedule, rated_s, phq9_s) {
  const today = dayOf(now, schedule);
  /** @type {(times_s: (number | null | undefined)[], days: number) => boolean} */
  const anyWithin = (times_s, days) =>
    times_s.some((time_s) => {
      const ago = Math.round((+today.noon - +dayOf(new Date(1000 * (time_s ?? 0)), schedule).noon) / DAY_MS);
      return ago >= 0 && ago < days;
    });
  const isAsked = schedule.weekdays.includes(WEEKDAYS[today.noon.getDay()]) && !anyWithin(rated_s, 1);
  return {
    day: today.noon,
    ratings: isAsked && today.hour >= schedule.ratings_from_hour,
    ratingsLater: isAsked && today.hour < schedule.ratings_from_hour,
    phq9: schedule.phq9_every_days !== null && !anyWithin(phq9_s, schedule.phq9_every_days),
  };
}

/**
 * ISO 8601, with the offset of the phone's clock.
 * @param {Date} moment
 */
export function withOffset(moment) {
  const ahead_min = -moment.getTimezoneOffset();
  const clock = new Date(+moment + 60_000 * ahead_min).toISOString().slice(0, 19);
  return `${clock}${ahead_min < 0 ? "-" : "+"}${new Date(60_000 * Math.abs(ahead_min)).toISOString().slice(11, 16)}`;
}
