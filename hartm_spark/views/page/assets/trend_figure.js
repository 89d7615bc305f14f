// A topic's share over time as Plotly's traces and layout. Plotly reads its labels as HTML, so no user's text goes here.

import { counted, percent } from "./elements.js";
import { isThin, periodDuration, periodName } from "./series.js";

export const PLOT_GRID = {
  gridcolor: "#e9ecf0",
  linecolor: "#d5dae1",
  zeroline: false,
  fixedrange: true,
  automargin: true,
};
const MOST_NAMED_PERIODS = 6; // With so few, Plotly's own ticks would name days between them.

const shade = (topic, lightness, alpha = 1) => `hsla(${topic.hue}, 55%, ${lightness}%, ${alpha})`;

function trendTraces({ runs, bridges, thin, top }, unit, topic, zoom) {
  const color = shade(topic, 38);
  const hint = (point) =>
    `<b>${periodName(point.group, unit)}</b>: ${percent(point.share)} (${percent(point.low)} to ${percent(point.high)})` +
    `<br>${counted(point.documents, "document")}${isThin(point) ? ", too few to be sure" : ""}`;
  const placed = (some) => ({ x: some.map(({ group }) => group), y: some.map(({ share }) => Math.min(share, top)) });
  const marked = (some, marker, ending = "") => ({
    ...placed(some),
    hovertext: some.map(hint),
    hoverinfo: "text",
    customdata: some.map(({ at }) => at),
    cliponaxis: false,
    marker: {
      color: marker.color,
      size: some.map(({ share }) => zoom * (share > top ? 8 : marker.size)),
      symbol: some.map(({ share }) => (share > top ? "triangle-up" : "circle") + ending),
      opacity: 1,
      line: { width: ending ? zoom : 0 },
    },
  });
  const whiskers = (some, stroke) => ({
    array: some.map(({ share, high }) => Math.max(0, Math.min(high, top) - share)),
    arrayminus: some.map(({ share, low }) => Math.max(0, Math.min(share, top) - low)),
    color: stroke,
    thickness: zoom,
    width: 0,
  });
  const band = (run) => ({
    name: "interval",
    x: [...run, ...run.toReversed()].map(({ group }) => group),
    y: [...run.map(({ high }) => high), ...run.toReversed().map(({ low }) => low)],
    mode: "none",
    hoverinfo: "skip",
    fill: "toself",
    fillcolor: shade(topic, 55, 0.2),
  });
  const line = (run) => ({
    name: "share",
    ...marked(run, { color, size: 4 }),
    mode: "lines+markers",
    line: { color, width: 2 * zoom },
    ...(run.length === 1 && { error_y: whiskers(run, color) }),
  });
  const bridge = (ends) => ({
    name: "bridge",
    ...placed(ends),
    mode: "lines",
    hoverinfo: "skip",
    line: { color, width: 1.5 * zoom, dash: `${2 * zoom}px,${3 * zoom}px` },
  });
  const hollow = {
    name: "thin",
    ...marked(thin, { color: "#7b8694", size: 7 }, "-open"),
    mode: "markers",
    error_y: whiskers(thin, "#c9cfd8"),
  };
  return [...runs.map(band), ...bridges.map(bridge), ...runs.map(line), hollow];
}

/** `series` is a timeSeries() with its `peaks`. `zoom` thickens the lines and marks. */
export function trendFigure(series, unit, topic, zoom) {
  const { span, gaps, peaks, top } = series;
  const pointAt = (place) => span.find(({ at }) => at === place);
  // A point stands at its period's first day, and has half a period to either side.
  const half = periodDuration(span[0]) / 2;
  const moment = (point, shift) => new Date(Date.parse(point.group) + shift).toISOString().slice(0, -1);
  const extent = (first, last) => [moment(first, -half), moment(last, half)];
  const stripe = (name, [x0, x1], fillcolor) => {
    return { name, x0, x1, fillcolor, type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", line: { width: 0 } };
  };
  const peakStripes = peaks.flatMap(({ first, last }) => {
    const within = span.filter((point) => point.last >= first && point.group <= last);
    return within.length ? stripe("peak", extent(within[0], within.at(-1)), "rgba(240, 180, 40, 0.25)") : [];
  });
  const range = extent(span[0], span.at(-1));
  const gapStripes = gaps.map(([first, last]) => {
    const [before, after] = [pointAt(first - 1), pointAt(last + 1)];
    const ends = [before ? moment(before, half) : range[0], after ? moment(after, -half) : range[1]];
    return stripe("gap", ends, "rgba(120, 130, 145, 0.12)");
  });
  const ticks = span.length <= MOST_NAMED_PERIODS && {
    tickvals: span.map(({ group }) => group),
    ticktext: span.map(({ group }) => periodName(group, unit)),
  };
  return {
    data: trendTraces(series, unit, topic, zoom),
    layout: {
      margin: { l: 36, r: 12, t: 8 * zoom, b: 22 },
      hovermode: "closest",
      hoverdistance: 30,
      shapes: [...gapStripes, ...peakStripes],
      xaxis: { ...PLOT_GRID, type: "date", showgrid: false, range, ...ticks },
      yaxis: { ...PLOT_GRID, tickformat: "~%", range: [0, top], nticks: 5 },
    },
  };
}
