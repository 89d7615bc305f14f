// Line charts. Plotly draws them; it is big, so it is run only once a painted page needs it.

import { addressOf, go } from "./address.js";
import { collection } from "./collection.js";
import { h, topicText } from "./elements.js";
import { documentsHint } from "./evidence.js";
import { folded } from "./folded.js";
import { DATA } from "./model.js";
import { saveButtons } from "./saving.js";
import { allowances, historyCaveats, historyNote, periodLength, timeSeries } from "./series.js";
import { SLIDE_FONT, SLIDE_INK, slideOf } from "./slide.js";
import { PLOT_GRID, trendFigure } from "./trend_figure.js";
import { figuresTable, peakLink, peakSentence, trendLegend } from "./trend_notes.js";

const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1d2530" };
const SLIDE_ZOOM = 1.6;

function plotLibrary() {
  if (!window.Plotly) document.head.append(h("script", document.getElementById("library").textContent));
  return Plotly;
}

/** `choose` is called with the `customdata` of a point that is clicked or tapped. */
function chart(name, description, { data, layout }, choose) {
  const element = h(`div.chart.${name}`, { role: "img", "aria-label": description });
  const common = {
    font: FONT,
    paper_bgcolor: "#fff",
    showlegend: false,
    hoverlabel: { bgcolor: "#fff", bordercolor: "#b8c0cb", font: FONT, align: "left" },
  };
  const draw = async () => {
    if (!element.isConnected) return;
    const size = { width: element.clientWidth, height: element.clientHeight };
    await plotLibrary().react(element, data, { ...common, ...layout, ...size }, { displayModeBar: false });
    if (choose && !("drawn" in element.dataset)) {
      element.on("plotly_click", ({ points }) => choose(points[0].customdata));
      element.on("plotly_hover", () => element.classList.add("pointing"));
      element.on("plotly_unhover", () => element.classList.remove("pointing"));
    }
    element.dataset.drawn = "";
  };
  new ResizeObserver(() => setTimeout(draw)).observe(element);
  return element;
}

export function clearCharts(container) {
  for (const element of container.querySelectorAll(".chart[data-drawn]")) Plotly.purge(element);
}

/** The figure drawn anew for a slide, with larger type and with a title on each axis. */
function plotSlide(texts, { data, layout }, xTitle, yTitle) {
  const font = { family: SLIDE_FONT, size: 19, color: SLIDE_INK };
  const titled = (axis, text) => ({ ...axis, showline: true, title: { text, standoff: 14, font } });
  const axes = { xaxis: titled(layout.xaxis, xTitle), yaxis: titled(layout.yaxis, yTitle) };
  const figure = { data, layout: { showlegend: false, ...layout, ...axes, font } };
  return slideOf(texts, async (width, height) => {
    const source = await plotLibrary().toImage(figure, { format: "svg", width, height, imageDataOnly: true });
    return new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
  });
}

export function trendChart(comparison, topic) {
  const { unit } = comparison;
  const peaks = comparison.peaks.filter((peak) => peak.topic === topic.id);
  const series = { ...timeSeries(comparison, topic), peaks };
  const legend = trendLegend(series, unit);
  const figure = (zoom) => trendFigure(series, unit, topic, zoom);
  const openPeriod = (place) => go(addressOf("documents", series.span.find(({ at }) => at === place).evidence));
  const texts = {
    title: topicText(topic),
    subtitle: "The topic's share over time",
    notes: [
      ...legend,
      ...peaks.map((peak) => peakSentence(peak).join("")),
      ...allowances(comparison),
      ...historyCaveats(comparison, topic),
    ],
  };
  const slide = () =>
    plotSlide(texts, figure(SLIDE_ZOOM), `Date, in periods of ${periodLength(unit)}`, "Share of the mean document");
  return [
    chart("trend", `The share of ${topic.id} in the documents, per ${unit}`, figure(1), collection && openPeriod),
    peaks.map((peak) => h("p.detail.peak", peakSentence(peak, peakLink(peak)))),
    h("p.detail", [...legend, documentsHint("Choose a point or a figure")].join(" ")),
    historyNote(comparison, topic),
    h(
      "div.chart-foot",
      folded("figures", "The figures", figuresTable(comparison, topic)),
      saveButtons(slide, `${topic.id} over time ${topic.name}`),
    ),
  ];
}

function convergenceFigure(history, zoom) {
  const lines = [
    ["perplexity", "training", "#3b74b8"],
    ["held_out_perplexity", "held out", "#d9822b"],
  ];
  const data = lines
    .filter(([key]) => history.some((pass) => key in pass))
    .map(([key, name, color]) => ({
      name,
      x: history.map((_, at) => at + 1),
      y: history.map((pass) => pass[key] ?? null),
      mode: history.length > 40 ? "lines" : "lines+markers",
      line: { color, width: 2 * zoom },
      marker: { size: 5 * zoom },
      hovertemplate: `pass %{x}: %{y:,.1f} ${name}<extra></extra>`,
    }));
  const layout = {
    margin: { l: 44, r: 8, t: 24, b: 36 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: {
      ...PLOT_GRID,
      title: { text: "pass", standoff: 4, font: FONT },
      showgrid: false,
      dtick: Math.ceil(history.length / 8),
    },
    yaxis: { ...PLOT_GRID, nticks: 6 },
  };
  return { data, layout };
}

/** `history` is that of one of DATA.levels. */
export function convergenceChart(history) {
  const level = DATA.levels.findIndex((one) => one.history === history) + 1;
  const texts = {
    title: `How the training of level ${level} converged`,
    notes: ["The lower the perplexity, the better the topics predict the documents' words."],
  };
  const slide = () => plotSlide(texts, convergenceFigure(history, SLIDE_ZOOM), "Pass over the documents", "Perplexity");
  return h(
    "div",
    chart("convergence", "Perplexity by pass", convergenceFigure(history, 1)),
    saveButtons(slide, `Perplexity of level ${level}`),
  );
}
