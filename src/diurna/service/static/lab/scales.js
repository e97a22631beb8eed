// The nine-point scales. Valence is a face, and arousal a line that goes from still to agitated.

/** @import { Scale, Screen } from "./types.js" */
import { element, shape } from "./dom.js";

/** @param {Scale} scale @param {number} share From 0 to 1. */
function draw(scale, share) {
  const bend = 2 * share - 1;
  const wave = Array.from({ length: 121 }, (_, at) => {
    const height = (1.5 + 27 * share) * Math.sin((Math.PI * at) / 120) ** 0.8;
    return `${14 + 0.6 * at},${50 - height * Math.sin((2 * Math.PI * (1 + 4.5 * share) * (at - 60)) / 120)}`;
  });
  const brow = (/** @type {number} */ side) =>
    `M${50 + side * 25} ${29 - 2 * bend}l${-side * 15} ${Math.min(8 * bend, -2 * bend)}`;
  const mouth = `M${31 - 2 * bend} ${67 - 7 * bend}Q50 ${67 + 20 * bend} ${69 + 2 * bend} ${67 - 7 * bend}`;
  const lines = scale === "valence" ? `${brow(-1)}${brow(1)}M35 41v5M65 41v5${mouth}` : `M${wave.join(" ")}`;
  const outline = shape("circle", { cx: 50, cy: 50, r: 46 });
  return shape("svg", { viewBox: "0 0 100 100", "aria-hidden": "true" }, outline, shape("path", { d: lines }));
}

/** Nine radio buttons named after the scale, with none chosen. @param {Screen} screen @param {Scale} scale */
export function pictureScale({ session: { words, pictures }, media }, scale) {
  const ends = [words[`${scale}_low`], words[`${scale}_high`]];
  const points = Array.from({ length: 9 }, (_, at) => {
    const own = pictures[scale]?.[at];
    const picture = own ? element("img", { src: media.pictures.get(own), alt: "" }) : draw(scale, at / 8);
    const [value, end] = [String(at + 1), { 0: ends[0], 8: ends[1] }[at]];
    const radio = element("input", {
      type: "radio",
      name: scale,
      value,
      required: true,
      ariaLabel: end ? `${value}: ${end}` : value,
    });
    return element("label", {}, picture, radio);
  });
  const labels = element("p", { className: "ends" }, ...ends.map((end) => element("span", {}, end)));
  return element(
    "fieldset",
    {},
    element("legend", {}, words[scale]),
    element("div", { className: "points" }, ...points),
    labels,
  );
}
