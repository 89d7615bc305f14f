// What stands under a chart over time: how to read it, its peaks and its figures.

import { counted, h, number, percent } from "./elements.js";
import { documentsLink } from "./evidence.js";
import { sum } from "./model.js";
import { THIN, hasFigure, peakDates, periodName, pointsOf } from "./series.js";

function straysSentence({ strays, span }, unit) {
  const named = (some) => [...new Set([some[0], some.at(-1)].map(({ group }) => periodName(group, unit)))].join(" to ");
  const sides = [strays.filter(({ at }) => at < span[0].at), strays.filter(({ at }) => at > span[0].at)];
  const dates = sides.filter((side) => side.length).map(named);
  const documents = counted(sum(strays.map((point) => point.documents)), "document");
  return `Not drawn, being far from the other dates: ${documents} (${dates.join("; ")}).`;
}

/** A sentence for each kind of mark that the chart has. */
export function trendLegend(series, unit) {
  const { runs, bridges, thin, gaps, peaks, strays, span, top } = series;
  return [
    runs.some((run) => run.length > 1) ? "The band is a 95% interval." : "Upright lines are 95% intervals.",
    thin.length > 0 && `Hollow marks have under ${THIN} documents, and are uncertain.`,
    bridges.length > 0 && "The line is dotted across periods with few documents or none.",
    span.some(({ share }) => share > top) && "Triangles lie above the scale.",
    gaps.length > 0 && "Grey stretches have no documents to count.",
    peaks.length > 0 && "Yellow marks the periods of a peak.",
    strays.length > 0 && straysSentence(series, unit),
  ].filter(Boolean);
}

const peakFigure = ({ share, rest }) => `${percent(share)} against ${percent(rest)}`;
export const peakLink = (peak) => documentsLink(peak.evidence, peakFigure(peak), `${peak.topic}, ${peakDates(peak)}`);
export const peakSentence = (peak, figure = peakFigure(peak)) => [
  `Peak of ${peakDates(peak)}: `,
  figure,
  " otherwise.",
];

/** Every point of the chart, and the keyboard's way to its documents. */
export function figuresTable(comparison, topic) {
  const row = ({ group, documents, share, low, high, evidence }) => {
    const period = periodName(group, comparison.unit);
    return h(
      "tr",
      h("th", { scope: "row" }, period),
      h("td", number(documents)),
      h("td", documentsLink(evidence, percent(share), `${topic.id}, ${period}`)),
      h("td", `${percent(low)} to ${percent(high)}`),
    );
  };
  const headings = ["Period", "All documents", "Share", "95% interval"].map((name) => h("th", { scope: "col" }, name));
  return h("table", h("thead", h("tr", headings)), h("tbody", pointsOf(comparison, topic).filter(hasFigure).map(row)));
}
