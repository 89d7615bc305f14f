// The charts, drawn by Plotly. It is large, so it is run only when the page has been painted and needs a chart.

const FONT = { family: getComputedStyle(document.body).fontFamily, size: 13, color: "#1d2530" };
const GRID = { gridcolor: "#e9ecf0", linecolor: "#d5dae1", zeroline: false, fixedrange: true, automargin: true };
const HEADER = 26; // the height of a tile's heading, in pixels
const LINE = 17;
const SMALL = 11; // the font size of captions, and of names that need it
const TILE_AREA = 9000; // The map grows, up to TALLEST, until its mean tile has so many square pixels.
const TALLEST = 4000;
const LEAST_AREA = 1500; // A tile of fewer square pixels is not divided.
const parsed = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
const ruler = document.createElement("canvas").getContext("2d");

/** Plotly reads a subset of HTML in labels. */
const literal = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const shade = (topic, lightness, alpha = 1) => `hsla(${topic.hue}, 55%, ${lightness}%, ${alpha})`;

/** An element that `draw` fills once it is on the page and the page has been painted. */
function chart(name, description, draw) {
  const element = h(`div.chart.${name}`, { role: "img", "aria-label": description });
  parsed.then(() => requestAnimationFrame(() => setTimeout(async () => {
    if (!element.isConnected) return;
    if (!window.Plotly) document.head.append(h("script", document.getElementById("library").textContent));
    await draw(element);
    element.dataset.drawn = "";
  })));
  return element;
}

function clearCharts(container) {
  for (const element of container.querySelectorAll(".chart[data-drawn]")) Plotly.purge(element);
}

function plot(element, traces, layout) {
  const common = {
    font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, paper_bgcolor: "#fff", showlegend: false,
    width: element.clientWidth, height: element.clientHeight,
    hoverlabel: { bgcolor: "#fff", bordercolor: "#b8c0cb", font: FONT, align: "left" },
  };
  return Plotly.react(element, traces, { ...common, ...layout }, { displayModeBar: false });
}

/** One tile for each way down to a topic, so that a topic with two parents lies in both. */
function tilesOf(depth, area) {
  const tiles = [];
  const add = (topic, above, size, edge) => {
    const divided = topic.level < depth && topic.children.length > 0 && size * area > LEAST_AREA;
    const tile = { id: `${above?.id ?? ""}/${topic.id}`, above, topic, size, edge, divided, top: above?.top ?? topic };
    tiles.push(tile);
    const part = (below) => below.child.share * below.ofChild;
    const total = topic.children.reduce((sum, below) => sum + part(below), 0);
    if (divided) for (const below of topic.children) add(below.child, tile, size * part(below) / total, below);
  };
  for (const topic of ROOTS) add(topic, null, topic.share, null);
  return tiles;
}

function tileHint({ topic, edge }) {
  const lines = [`${percent(topic.share)} of the text`, moreWords(topic, 4).join(", ")];
  if (edge) lines.push(`${percent(edge.ofParent)} of ${edge.parent.id}`);
  if (edge) lines.push(...otherParents(edge).slice(0, 3).map((parent) => `also under ${parent.id} ${parent.name}`));
  return [`<b>${literal(`${topic.id} ${topic.name}`)}</b>`, ...lines.filter(Boolean).map(literal)].join("<br>");
}

/** Lines that each pass `fits`, broken between terms if possible, and else between words. An ellipsis marks a cut. */
function wrap(text, fits, room) {
  const lines = [];
  for (const piece of text.split(/(?<=,) /).flatMap((term) => (fits(term) ? [term] : term.split(" ")))) {
    if (lines.length && fits(`${lines.at(-1)} ${piece}`)) lines.push(`${lines.pop()} ${piece}`);
    else lines.push(piece);
  }
  const shown = lines.slice(0, room).map((line, at) => {
    if (fits(line) && (at < room - 1 || lines.length === room)) return line;
    const letters = [...line.replace(/,$/, "")];
    const least = Math.min(letters.length, 5);
    while (letters.length && !fits(`${letters.join("")}…`)) letters.pop();
    return letters.length >= least ? `${letters.join("")}…` : "";
  });
  return shown[0] ? shown.filter(Boolean) : [];
}

/** As much of a name as its tile has room for, in one of two sizes. Plotly would shrink it without limit. */
function tileLabel({ topic, divided }, width, height) {
  const weight = divided || topic.level === 1 ? "bold" : "normal";
  const fitting = (style) => (text) => {
    ruler.font = `${style} ${FONT.family}`;
    return ruler.measureText(text).width <= width - 8;
  };
  const room = divided ? 1 : Math.floor((height - 6) / LINE);
  const [large, small] = [FONT.size, SMALL].map((size) => (
    { size, lines: wrap(topic.name, fitting(`${weight} ${size}px`), room) }
  ));
  const name = large.lines.join(" ") === topic.name ? large : small;
  const caption = [`${topic.id} · ${percent(topic.share)}`, topic.id].filter(fitting(`${SMALL}px`)).slice(0, 1);
  const spare = topic.level === 1 && ROOTS.length <= 16 ? Math.min(3, room - name.lines.length - 2) : 0;
  const words = spare > 0 ? [" ", ...wrap(moreWords(topic, 6).join(", "), fitting(`${SMALL}px`), spare)] : [];
  const styled = (style) => (text) => `<span style="${style}">${literal(text)}</span>`;
  return [
    ...name.lines.map(styled(`font-weight:${weight};font-size:${name.size}px`)),
    ...[...caption, ...words].map(styled(`fill:#4c5868;font-size:${SMALL}px`)),
  ].slice(0, room).join("<br>");
}

function treemap(depth) {
  return chart("tiles", "The topics as nested tiles, each as large as its share of the text", async (element) => {
    element.style.minHeight = `${Math.min(TALLEST, subjectsOf(depth).length * TILE_AREA / element.clientWidth)}px`;
    const tiles = tilesOf(depth, element.clientWidth * element.clientHeight);
    const byId = new Map(tiles.map((tile) => [tile.id, tile]));
    const lightness = ({ topic, divided }) => (topic.level > 1 ? (divided ? 87 : 94) : divided ? 78 : 86);
    const trace = {
      type: "treemap", branchvalues: "remainder", ids: tiles.map((tile) => tile.id),
      parents: tiles.map((tile) => tile.above?.id ?? ""), values: tiles.map((tile) => (tile.divided ? 0 : tile.size)),
      labels: tiles.map(() => " "), hovertext: tiles.map(tileHint), hoverinfo: "text", textinfo: "label",
      textfont: FONT, pathbar: { visible: false }, tiling: { pad: 3, packing: "binary" }, root: { color: "#fff" },
      marker: {
        colors: tiles.map((tile) => shade(tile.top, lightness(tile))), line: { width: 0 }, cornerradius: 4,
        pad: { t: HEADER, l: 4, r: 4, b: 4 },
        pattern: {
          shape: tiles.map((tile) => (isShared(tile.topic) ? "/" : "")), size: 8, solidity: 0.3,
          bgcolor: tiles.map((tile) => shade(tile.top, lightness(tile))),
          fgcolor: tiles.map((tile) => shade(tile.top, lightness(tile) - 9)),
        },
      },
    };
    // Plotly puts the top topics inside a tile of its own, whose heading is moved out of sight.
    const layout = { height: element.clientHeight + HEADER };
    await plot(element, [trace], layout);
    const labels = new Map();
    for (const slice of element.querySelectorAll(".slice")) {
      const tile = byId.get(slice.__data__.data.id);
      const { width, height } = slice.querySelector("path").getBBox();
      if (tile) labels.set(tile, height > LINE + 6 ? tileLabel(tile, width, height) : "");
    }
    await plot(element, [{ ...trace, labels: tiles.map((tile) => labels.get(tile) || " ") }], layout);
    element.on("plotly_treemapclick", ({ points }) => {
      const tile = byId.get(points[0].id);
      if (tile) location.hash = tile.topic.id;
      return false;
    });
  });
}

function trendChart(topic) {
  const { starts, documents, unit } = DATA.periods;
  const length = unit.includes("year") ? 4 : ["month", "quarter"].includes(unit) ? 7 : 10;
  return chart("trend", "The topic's share of the documents over time", (element) => plot(element, [{
    x: starts, y: topic.trend, mode: starts.length > 24 ? "lines" : "lines+markers", fill: "tozeroy",
    line: { color: shade(topic, 42), width: 2 }, fillcolor: shade(topic, 55, 0.16), hoverinfo: "text",
    hovertext: starts.map((start, at) => (
      `<b>${start.slice(0, length)}</b>: ${percent(topic.trend[at])} of ${counted(documents[at], "document")}`
    )),
  }], {
    margin: { l: 36, r: 12, t: 6, b: 22 }, hovermode: "x",
    xaxis: { ...GRID, type: "date", showgrid: false }, yaxis: { ...GRID, tickformat: "~%", rangemode: "tozero", nticks: 5 },
  }));
}

function convergenceChart(history) {
  const lines = [["perplexity", "training", "#3b74b8"], ["held_out_perplexity", "held out", "#d9822b"]];
  const traces = lines.filter(([key]) => history.some((pass) => key in pass)).map(([key, name, color]) => ({
    name, x: history.map((_, at) => at + 1), y: history.map((pass) => pass[key] ?? null),
    mode: history.length > 40 ? "lines" : "lines+markers", line: { color, width: 2 }, marker: { size: 5 },
    hovertemplate: `pass %{x}: %{y:,.1f} ${name}<extra></extra>`,
  }));
  return chart("convergence", "Perplexity by pass", (element) => plot(element, traces, {
    margin: { l: 44, r: 8, t: 24, b: 36 }, showlegend: true, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...GRID, title: { text: "pass", standoff: 4, font: FONT }, showgrid: false, dtick: Math.ceil(history.length / 8) },
    yaxis: { ...GRID, nticks: 6 },
  }));
}
