// Line charts. Plotly draws the large ones; it is big, so it is run only once a painted page needs it.

import { counted, h, percent } from "./elements.js";

export const THIN = 20; // A period or a group with fewer documents is shown as uncertain.
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1d2530" };
const GRID = { gridcolor: "#e9ecf0", linecolor: "#d5dae1", zeroline: false, fixedrange: true, automargin: true };

const shade = (topic, lightness, alpha = 1) => `hsla(${topic.hue}, 55%, ${lightness}%, ${alpha})`;

function chart(name, description, traces, layout) {
  const element = h(`div.chart.${name}`, { role: "img", "aria-label": description });
  const common = {
    font: FONT,
    paper_bgcolor: "#fff",
    showlegend: false,
    hoverlabel: { bgcolor: "#fff", bordercolor: "#b8c0cb", font: FONT, align: "left" },
  };
  const draw = async () => {
    if (!element.isConnected) return;
    if (!window.Plotly) document.head.append(h("script", document.getElementById("library").textContent));
    const size = { width: element.clientWidth, height: element.clientHeight };
    await Plotly.react(element, traces, { ...common, ...layout, ...size }, { displayModeBar: false });
    element.dataset.drawn = "";
  };
  new ResizeObserver(() => setTimeout(draw)).observe(element);
  return element;
}

export function clearCharts(container) {
  for (const element of container.querySelectorAll(".chart[data-drawn]")) Plotly.purge(element);
}

export function periodName(start, unit) {
  if (unit === "quarter") return `${start.slice(0, 4)} Q${(Number(start.slice(5, 7)) + 2) / 3}`;
  if (unit.endsWith("years")) return `${start.slice(0, 4)}–${parseInt(start) + parseInt(unit) - 1}`;
  return { year: start.slice(0, 4), month: start.slice(0, 7), week: `week of ${start}` }[unit] ?? start;
}

const seriesOf = (comparison, topic) => comparison.topics.find((series) => series.topic === topic.id);

/** A topic's share in each group of a comparison. `documents` are those that were labelled since it has existed. */
export function pointsOf(comparison, topic) {
  const { share, low, high, documents: own } = seriesOf(comparison, topic);
  return comparison.groups.map(({ group, documents }, at) => ({
    group,
    documents: own?.[at] ?? documents,
    at,
    share: share[at],
    low: low[at],
    high: high[at],
  }));
}

/** What to know about a topic that is newer than some documents' labels, or that has lost a part since. */
export function historyNote(comparison, topic) {
  const { documents, split_off: parts } = seriesOf(comparison, topic);
  if (!documents && !parts) return null;
  return h(
    "p.detail.history",
    documents && "Documents that were labelled before this topic existed are left out. ",
    parts && `In documents with older labels, it includes what has since been split off as ${parts.join(", ")}. `,
    documents ? "To fill the gaps" : "To label them alike",
    ", give the old inputs to ",
    h("code", "hartm update"),
    " again.",
  );
}

/**
 * `runs` are stretches of well-filled periods, which get a line. `thin` periods stand alone, and empty ones are gaps.
 * `top` is the end of the scale, which thin periods do not stretch.
 */
function timeSeries(points) {
  const runs = [];
  for (const point of points.filter(({ documents }) => documents >= THIN)) {
    if (runs.at(-1)?.at(-1).at === point.at - 1) runs.at(-1).push(point);
    else runs.push([point]);
  }
  const thin = points.filter(({ documents }) => documents > 0 && documents < THIN);
  const top = 1.08 * Math.max(0.001, ...(runs.length ? runs.flat() : thin).map(({ high }) => high));
  return { runs, thin, top };
}

export function trendChart(comparison, topic) {
  const points = pointsOf(comparison, topic);
  const { runs, thin, top } = timeSeries(points);
  const hint = ({ group, share, low, high, documents }) =>
    `<b>${periodName(group, comparison.unit)}</b>: ${percent(share)} (${percent(low)} to ${percent(high)})<br>` +
    `${counted(documents, "document")}${documents < THIN ? ", too few to be sure" : ""}`;
  const placed = (some) => ({
    x: some.map(({ group }) => group),
    y: some.map(({ share }) => Math.min(share, top)),
    hovertext: some.map(hint),
    hoverinfo: "text",
  });
  const whiskers = (some, color) => ({
    array: some.map(({ share, high }) => Math.max(0, Math.min(high, top) - share)),
    arrayminus: some.map(({ share, low }) => Math.max(0, Math.min(share, top) - low)),
    color,
    thickness: 1,
    width: 0,
  });
  const color = shade(topic, 38);
  const traces = runs.flatMap((run) => [
    {
      name: "interval",
      x: [...run, ...run.toReversed()].map(({ group }) => group),
      mode: "none",
      hoverinfo: "skip",
      y: [...run.map(({ high }) => high), ...run.toReversed().map(({ low }) => low)],
      fill: "toself",
      fillcolor: shade(topic, 55, 0.2),
    },
    {
      name: "share",
      ...placed(run),
      mode: "lines+markers",
      line: { color, width: 2 },
      marker: { size: 4 },
      ...(run.length === 1 && { error_y: whiskers(run, color) }),
    },
  ]);
  traces.push({
    name: "thin",
    ...placed(thin),
    mode: "markers",
    cliponaxis: false,
    error_y: whiskers(thin, "#c9cfd8"),
    marker: {
      color: "#7b8694",
      size: 7,
      symbol: thin.map(({ share }) => (share > top ? "triangle-up-open" : "circle-open")),
    },
  });
  const isNewer = "documents" in seriesOf(comparison, topic);
  const notes = [
    runs.length > 0 && "The band is a 95% interval.",
    thin.length > 0 && `Hollow marks have under ${THIN} documents, and are uncertain.`,
    !isNewer && points.some(({ documents }) => !documents) && "Gaps have no documents.",
  ];
  // Plotly would fit the axis to a new topic's few periods, and hide the gap before them.
  const ends = [points[0], points.at(-1)].map(({ group }) => group);
  const span = isNewer && { autorangeoptions: { include: ends } };
  const description = `The share of ${topic.id} in the documents, per ${comparison.unit}`;
  return [
    chart("trend", description, traces, {
      margin: { l: 36, r: 12, t: 8, b: 22 },
      hovermode: "closest",
      hoverdistance: 60,
      xaxis: { ...GRID, type: "date", showgrid: false, ...span },
      yaxis: { ...GRID, tickformat: "~%", range: [0, top], nticks: 5 },
    }),
    h("p.detail", notes.filter(Boolean).join(" ")),
    historyNote(comparison, topic),
  ];
}

/** The same series without axes, cheap enough to draw for every topic. */
export function sparkline(comparison, topic) {
  const { runs, thin, top } = timeSeries(pointsOf(comparison, topic));
  const last = Math.max(1, comparison.groups.length - 1);
  const at = (point, value) =>
    `${((100 * point.at) / last).toFixed(1)} ${(30 - 30 * Math.min(1, value / top)).toFixed(1)}`;
  const line = (run) => `M${run.map((point) => at(point, point.share)).join("L")}h0`;
  const band = (run) =>
    `M${[...run.map((point) => at(point, point.high)), ...run.toReversed().map((point) => at(point, point.low))].join("L")}Z`;
  return h(
    "svg.sparkline",
    { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true },
    h("path.band", { d: runs.map(band).join("") }),
    h("path.line", { d: runs.map(line).join("") }),
    h("path.thin", { d: thin.map((point) => line([point])).join("") }),
  );
}

export function convergenceChart(history) {
  const lines = [
    ["perplexity", "training", "#3b74b8"],
    ["held_out_perplexity", "held out", "#d9822b"],
  ];
  const traces = lines
    .filter(([key]) => history.some((pass) => key in pass))
    .map(([key, name, color]) => ({
      name,
      x: history.map((_, at) => at + 1),
      y: history.map((pass) => pass[key] ?? null),
      mode: history.length > 40 ? "lines" : "lines+markers",
      line: { color, width: 2 },
      marker: { size: 5 },
      hovertemplate: `pass %{x}: %{y:,.1f} ${name}<extra></extra>`,
    }));
  return chart("convergence", "Perplexity by pass", traces, {
    margin: { l: 44, r: 8, t: 24, b: 36 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: {
      ...GRID,
      title: { text: "pass", standoff: 4, font: FONT },
      showgrid: false,
      dtick: Math.ceil(history.length / 8),
    },
    yaxis: { ...GRID, nticks: 6 },
  });
}
