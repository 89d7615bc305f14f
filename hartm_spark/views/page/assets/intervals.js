// Estimates with their intervals, one to a row: as a list in the page, and as a slide.
// A row has `value`, `low` and `high`; `label` for the page and `text` for the slide; the `topic` that gives its colour;
// `isUncertain`; and its `evidence`, which is `about` something.

import { h, shortList, tint } from "./elements.js";
import { documentsLink } from "./evidence.js";
import { saveButtons } from "./saving.js";
import { SLIDE_FAINT, hexShade, slideOf, svgPart, textBlock, textWidth } from "./slide.js";

export const FEW_INTERVALS = 20; // So many can be read on a slide.
const SLIDE_ROW = { least: 23, most: 100, type: 17, axis: 62, widestLabel: 480, figure: 250 };

/** Where a value lies on the scale, from 0 to 1. One that is beyond it stays at its end. */
const placeOnScale = ({ least, most }, value) => Math.min(1, Math.max(0, (value - least) / (most - least)));
/** 1 for a value above the scale, -1 for one below it, and otherwise 0. */
const sideBeyond = ({ least, most }, value) => (value > most) - (value < least);
const intervalText = ({ format }, { low, high }) => `${format(low)} to ${format(high)}`;

/** Round values along a scale. */
function scaleTicks({ least, most }) {
  const rough = (most - least) / 6;
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((one) => one >= rough);
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, at) => (first + at) * step);
}

function intervalRow(scale, row) {
  const across = (value) => 100 * placeOnScale(scale, value);
  const [low, high] = [row.low, row.high].map(across);
  const interval = intervalText(scale, row);
  const side = sideBeyond(scale, row.value);
  const bar = h(
    "span.interval",
    { role: "img", "aria-label": interval, title: interval },
    scale.least < 0 && h("span.zero", { style: `left:${across(0)}%` }),
    h("span.range", { style: `left:${low}%;width:${high - low}%` }),
    h(side ? "span.dot.beyond" : "span.dot", { style: `left:${across(row.value)}%;--side:${side}` }),
  );
  const figure = h("span.figure", documentsLink(row.evidence, scale.format(row.value), row.about));
  bar.addEventListener("click", () => figure.querySelector("a")?.click());
  return h(row.isUncertain ? "li.uncertain" : "li", { style: tint(row.topic) }, h("span.what", row.label), bar, figure);
}

function drawnIntervals(scale, rows, width, height) {
  const { type: size, axis, widestLabel, figure } = SLIDE_ROW;
  const labels = Math.min(widestLabel, Math.max(...rows.map(({ text }) => Math.ceil(textWidth(text, size)))));
  const [left, right] = [labels + 24, width - figure - 24];
  const across = (value) => left + (right - left) * placeOnScale(scale, value);
  const pitch = Math.min(SLIDE_ROW.most, (height - axis) / rows.length);
  const bottom = pitch * rows.length;
  const words = (text, place) => textBlock(text, { size, width, most: 1, ...place }).parts;
  const tick = (value) => {
    const x = across(value);
    return [
      svgPart("line", { x1: x, x2: x, y1: 0, y2: bottom, stroke: value ? "#e3e7ec" : SLIDE_FAINT }),
      words(scale.tick(value), { x, y: bottom + 4, anchor: "middle", fill: SLIDE_FAINT }),
    ];
  };
  const drawnRow = (row, at) => {
    const [x, y] = [across(row.value), pitch * (at + 0.5)];
    const stroke = hexShade(row.topic, 26);
    const mark = { stroke, "stroke-width": 2, fill: row.isUncertain ? "#ffffff" : stroke };
    const range = { stroke: row.isUncertain ? "#d5dae1" : hexShade(row.topic, 74), "stroke-width": 9 };
    const arrow = 6 * sideBeyond(scale, row.value);
    const top = y - 0.65 * size;
    return [
      words(row.text, { x: labels, y: top, width: labels, anchor: "end" }),
      svgPart("line", { x1: across(row.low), x2: across(row.high), y1: y, y2: y, ...range }),
      arrow
        ? svgPart("path", { d: `M${x - arrow} ${y - 6}v12L${x + arrow} ${y}z`, ...mark })
        : svgPart("circle", { cx: x, cy: y, r: 5.5, ...mark }),
      words(`${scale.format(row.value)} (${intervalText(scale, row)})`, { x: width - figure, y: top, width: figure }),
    ];
  };
  const title = words(scale.title, {
    x: (left + right) / 2,
    y: bottom + 34,
    width: right - left + 400,
    anchor: "middle",
  });
  return [scaleTicks(scale).map(tick), rows.map(drawnRow), title];
}

/**
 * `scale` runs from `least` to `most`, has a `title`, and writes values by `format` and round ones by `tick`.
 * Gives the `list`, of which `few` rows show at first, and the `buttons` that save the rows that show.
 */
export function intervalChart({ name, rows, few, scale, texts, noun, fileName }) {
  const [list, more] = shortList(name, rows, few, (row) => intervalRow(scale, row), "ul.intervals");
  const slide = () => {
    const shown = rows.slice(0, list.children.length);
    const cut = shown.length < rows.length && `These are the first ${shown.length} of ${rows.length} ${noun}.`;
    const leastHeight = shown.length * SLIDE_ROW.least + SLIDE_ROW.axis;
    return slideOf({ ...texts, notes: [...texts.notes, cut], leastHeight }, (width, height) =>
      drawnIntervals(scale, shown, width, height),
    );
  };
  return { list: [list, more], buttons: saveButtons(slide, fileName) };
}
