// The overview, the search results and the quality view.

const NARROW = matchMedia("(max-width: 860px)");
const SCORES = [
  ["perplexity", "Perplexity", "On the training documents, in the last pass. Lower is better."],
  ["held_out_perplexity", "Held-out perplexity", "On documents kept out of training. Lower is better."],
  ["diversity", "Diversity", "The share of the top words that are distinct. Higher is better."],
  ["phi_sparsity", "Sparsity of Φ", "The share of word probabilities that are next to nothing."],
  ["kernel_size", "Kernel size", "How many words belong mainly to one topic: its kernel."],
  ["purity", "Purity", "How much of a topic its kernel covers. Higher is better."],
  ["contrast", "Contrast", "How surely a kernel word points to its topic. Higher is better."],
  ["hellinger_phi", "Distance to the level above", "How far parents are from the mixtures of their children. Lower is better."],
  ["parents_per_child", "Parents per topic", "1 in a strict tree."],
];
const MOST_TILES = 400; // A larger level is slow to draw and to read, and is reached through its parents.
let shownLevels = null;

function overviewPage() {
  const levels = DATA.levels.map((_, depth) => subjectsOf(depth + 1).length);
  const depth = shownLevels ?? Math.min(levels.length, NARROW.matches || levels[1] > 120 ? 1 : 2);
  const mapped = levels.map((_, at) => [at + 1, `Level ${at + 1}`]).filter((_, at) => levels[at] <= MOST_TILES);
  const background = DATA.topics.filter((topic) => topic.background);
  const documents = DATA.labelled ?? DATA.documents;
  const map = h("div.map", treemap(depth));
  const deepen = (chosen) => {
    shownLevels = chosen;
    clearCharts(map);
    map.replaceChildren(treemap(chosen));
  };
  return h("article",
    h("div.title-row",
      h("div",
        h("h1", `${levels.map(number).join(" › ")} topics`),
        h("p.facts", documents ? `${counted(documents, "document")}. ` : "", h("span", "A tile's area is its share of the text."),
          DATA.topics.some(isShared) && [" ", h("span.legend", h("span.hatch"), "Under several parents")])),
      mapped.length > 1 && choices("Levels shown", mapped, depth, deepen)),
    map,
    background.length > 0 && card("background", "Background topics", "common words, set aside",
      h("ul.rows", background.map((topic) => topicRow(topic, percent(topic.share), null)))));
}

function searchPage(query) {
  const results = search(query);
  const row = ({ topic, matched }) => topicRow(topic, percent(topic.share), null,
    h("p.detail", matched.slice(0, 5).map((token) => [h("mark", token), " "]),
      moreWords(topic, 8).filter((word) => !matched.includes(word)).slice(0, 5).join(", ")),
    topic.parents.length > 0 && h("p.also", "under ", topic.parents.slice(0, 3).map((edge) => topicLink(edge.parent))));
  return h("article.reading",
    crumbs([]),
    h("h1", `${results.length ? counted(results.length, "topic") : "No topics"} for “`, h("bdi", query), "”"),
    h("p.facts", "Search covers each topic's id, name, leading words and tags."),
    results.length > 0 && card("results", "Best matches first", "share of the text", shortList(results, 20, row)));
}

function scoresTable() {
  const values = DATA.levels.map((level) => ({ ...level.history.at(-1), ...level.scores }));
  const shown = (value) => (value === undefined ? "–" : value >= 20 ? number(Math.round(value)) : value.toFixed(2));
  return h("div.scroll", h("table",
    h("thead", h("tr", h("td"), values.map((_, at) => h("th", { scope: "col" }, `Level ${at + 1}`)))),
    h("tbody", SCORES.filter(([key]) => values.some((level) => key in level)).map(([key, name, meaning]) => h("tr",
      h("th", { scope: "row" }, name, h("p.detail", meaning)), values.map((level) => h("td", shown(level[key]))))))));
}

function qualityPage() {
  const row = ({ topics, figure }) => h("li.row",
    h("div.what.pair", topics.map((id) => topicLink(TOPICS.get(id)))), figure && h("div.note", figure));
  const finding = ({ title, advice, cases }) => h("details",
    h("summary", title, h("span.badge", number(cases.length))), h("p.detail", advice), shortList(cases, 8, row));
  const curves = DATA.levels.map(({ history }, at) => history.length > 0 && card("curve", `Level ${at + 1}`,
    `perplexity over ${number(history.length)} ${history.length === 1 ? "pass" : "passes"}`, convergenceChart(history)));
  return h("article",
    h("h1", "Quality"),
    h("p.facts", "How training converged, how the levels score, and what deserves a second look."),
    h("div.curves", curves),
    h("div.split.even",
      card("scores", "Scores", null, scoresTable()),
      card("findings", "Warnings", null,
        DATA.warnings.map((warning) => h("p.warning", warning[0].toUpperCase() + warning.slice(1))),
        DATA.findings.map(finding),
        !DATA.warnings.length && !DATA.findings.length && h("p.detail", "No weak topics or edges were found."))));
}

function missingPage(name) {
  return h("article", crumbs([]), h("h1", "Not in this report"), h("p.facts", "There is nothing at ", h("bdi.id", name), "."));
}
