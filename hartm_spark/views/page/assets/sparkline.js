// A topic's share over time without axes, cheap enough to draw for every topic.

import { h } from "./elements.js";
import { timeSeries } from "./series.js";

export function sparkline(comparison, topic) {
  const { span, runs, bridges, thin, top } = timeSeries(comparison, topic);
  const across = (point) => (100 * (point.at - span[0].at)) / Math.max(1, span.at(-1).at - span[0].at);
  const at = (point, value) => `${across(point).toFixed(1)} ${(30 - 30 * Math.min(1, value / top)).toFixed(1)}`;
  const line = (run) => `M${run.map((point) => at(point, point.share)).join("L")}h0`;
  const band = (run) =>
    `M${[...run.map((point) => at(point, point.high)), ...run.toReversed().map((point) => at(point, point.low))].join("L")}Z`;
  return h(
    "svg.sparkline",
    { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true },
    h("path.band", { d: runs.map(band).join("") }),
    h("path.bridge", { d: bridges.map(line).join("") }),
    h("path.line", { d: runs.map(line).join("") }),
    h("path.thin", { d: thin.map((point) => line([point])).join("") }),
  );
}
