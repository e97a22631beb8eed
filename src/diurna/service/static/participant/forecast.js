// The person's forecast, in a study that shows it.

import { dateText, element, find, labels, numberText } from "./study.js";

/** @typedef {import("./person.js").View["forecasts"][number]} Forecast */

/**
 * A forecast of a day is held back while that day's ratings are still to come, since it would sway them.
 * @param {HTMLElement} section
 * @param {Forecast[]} forecasts
 * @param {Date} today Its noon.
 * @param {boolean} isStillToRate
 */
export function showForecasts(section, forecasts, today, isStillToRate) {
  const current = forecasts.filter((own) => noonOf(own) >= today);
  const shown = current.filter((own) => noonOf(own) > today || !isStillToRate);
  const hint = shown.length ? "forecast_hint" : current.length ? "forecast_later" : "forecast_none";
  find(".hint", HTMLElement, section).textContent = labels[hint];
  for (const block of section.querySelectorAll("div")) {
    if (!block.matches(".forecast")) continue;
    const own = shown.filter(({ rating }) => rating === block.dataset.rating);
    find("ul", HTMLElement, block).replaceChildren(...own.map((forecast) => line(forecast, block.dataset)));
    block.hidden = own.length === 0;
  }
  section.hidden = false;
}

/** @param {Forecast} forecast */
const noonOf = (forecast) => new Date(`${forecast.date}T12:00`);

/**
 * @param {Forecast} forecast
 * @param {DOMStringMap} question
 */
function line(forecast, question) {
  const { value, low, high } = forecast;
  const day = element("span", "muted", dateText(noonOf(forecast)));
  if ("yesNo" in question) {
    return element(
      "li",
      "",
      day,
      element("span", "", `${labels.forecast_yes} ${numberText(value, { style: "percent" })}`),
    );
  }
  const [lowest, highest] = [Number(question.lowest), Number(question.highest)];
  /** @param {number} at */
  const text = (at) =>
    numberText(at, { maximumFractionDigits: highest - lowest > 20 ? 0 : highest - lowest > 2 ? 1 : 2 });
  /** @param {number} at */
  const percent = (at) => 100 * Math.min(Math.max((at - lowest) / (highest - lowest), 0), 1);
  const [band, mark] = [element("span", "band"), element("span", "mark")];
  const words = element("span", "", element("strong", "", text(value)));
  mark.style.insetInlineStart = `${percent(value)}%`;
  if (low !== null && high !== null) {
    band.style.insetInline = `${percent(low)}% ${100 - percent(high)}%`;
    words.append(element("span", "muted", ` · ${labels.forecast_range} ${text(low)}–${text(high)}`));
  }
  return element("li", "", day, words, element("span", "scale", band, mark));
}
