// What has arrived.

import { dateText, element, find, labels, numberText } from "./study.js";

const KINDS = ["ratings", "questionnaires", "beats", "files"];

/**
 * @param {HTMLElement} section
 * @param {import("./person.js").View} view
 */
export function showArrived(section, { arrived, files }) {
  const rows = KINDS.filter((kind) => kind in arrived).map((kind) => {
    const { count, latest_s } = arrived[kind];
    const heading = Object.assign(element("th", "", labels[`arrived_${kind}`]), { scope: "row" });
    const latest = dateText(new Date(1000 * latest_s), { day: "numeric", month: "short" });
    return element("tr", "", heading, element("td", "number", numberText(count)), element("td", "number", latest));
  });
  find("tbody", HTMLElement, section).replaceChildren(...rows);
  find("table", HTMLElement, section).hidden = rows.length === 0;
  find("p", HTMLElement, section).hidden = rows.length > 0;
  find("ul", HTMLElement, section).replaceChildren(...files.map(fileLine));
  section.hidden = false;
}

/** @param {{name: string, status: string}} file */
function fileLine({ name, status }) {
  const isSound = status === "waiting" || status === "read";
  const state = element("span", isSound ? "muted" : "problem", labels[isSound ? `file_${status}` : "file_unreadable"]);
  return element("li", "", element("bdi", "", name), state);
}
