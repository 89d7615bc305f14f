// The page of a topic, and of one of its typical documents.

const ORDERS = [["frequent", "Frequent"], ["balanced", "Balanced"], ["distinctive", "Distinctive"]];
const LONG_SNIPPET = 200; // A snippet of this many characters was probably cut.
let wordOrder = "balanced";

function crumbs(topics) {
  return h("nav.crumbs", { "aria-label": "Path" }, h("a", { href: "#" }, "All topics"),
    topics.map((topic) => [h("span", { "aria-hidden": true }, "›"), topicLink(topic)]));
}

function topicPage(topic) {
  const facts = [
    topic.background ? `Background of level ${topic.level}` : `Level ${topic.level}`,
    `${percent(topic.share)} of the text`,
    topic.count !== null && counted(topic.count, "document"),
  ];
  return h("article", { style: tint(topic) },
    crumbs(lineage(topic).slice(0, -1)),
    h("h1", h("span.id", topic.id), " ", h("bdi", topic.name)),
    h("p.facts", present(facts).join(" · ")),
    h("div.split",
      h("div.wide", parentsCard(topic), childrenCard(topic), trendCard(topic), documentsCard(topic)),
      h("div.slim", wordsCard(topic), topic.tokens.map(tokensCard), relatedCard(topic))));
}

function parentsCard(topic) {
  const title = isShared(topic) ? `${topic.parents.length} parents` : "Parent";
  return topic.parents.length > 0 && card("parents", title, "how much of this topic comes from there",
    shortList(topic.parents, 4, (edge) => topicRow(edge.parent, percent(edge.ofChild), edge.ofChild,
      h("p.detail", `This topic is ${percent(edge.ofParent)} of it.`))));
}

function childrenCard(topic) {
  const row = (edge) => topicRow(edge.child, percent(edge.ofParent), edge.ofParent,
    h("p.detail", moreWords(edge.child, 6).join(", ")),
    isShared(edge.child) && h("p.also", "also under ", otherParents(edge).slice(0, 3).map(topicLink)));
  return topic.children.length > 0
    && card("children", counted(topic.children.length, "subtopic"), "share of this topic", shortList(topic.children, 8, row));
}

function trendCard(topic) {
  return topic.trend.length > 0
    && card("time", "Over time", `share of the documents, per ${DATA.periods.unit}`, trendChart(topic));
}

function bars(tokens) {
  const most = Math.max(...tokens.map(([, probability]) => probability));
  return tokens.map(([token, probability]) => h("li",
    h("a", { href: `#search=${encodeURIComponent(token)}`, title: token }, h("bdi", token)),
    meter(probability / most || 0), h("span.figure", percent(probability))));
}

function wordsCard(topic) {
  const list = h("ol.bars", bars(wordsOf(topic, wordOrder)));
  return card("words", "Words and phrases", null, choices("Order of the words", ORDERS, wordOrder, (order) => {
    wordOrder = order;
    list.replaceChildren(...bars(wordsOf(topic, order)));
  }), list);
}

function tokensCard([modality, tokens]) {
  return tokens.length > 0 && card("tokens", modality, null, h("ol.bars", bars(tokens.slice(0, 6))));
}

function relatedCard(topic) {
  return topic.related.length > 0 && card("related", "Related topics", "distance", h("ul.rows",
    topic.related.map(([id, distance]) => topicRow(TOPICS.get(id), distance.toFixed(2), null))));
}

/** The snippet, with the topic's top words marked. */
function snippet(text, topic) {
  const top = new Set(wordsOf(topic, "balanced").flatMap(([term]) => plain(term).split(" ")));
  const parts = text.split(/([\p{L}\p{M}\p{N}]+)/u).map((part) => (top.has(plain(part)) ? h("mark", part) : part));
  return h(text.length > LONG_SNIPPET && !/[.!?]$/.test(text) ? "p.snippet.cut" : "p.snippet", { dir: "auto" }, parts);
}

function documentsCard(topic) {
  const row = (entry, at) => h("li.row",
    h("div.what",
      h("a.document", { href: `#${topic.id}/${at + 1}` }, h("bdi", entry.title ?? entry.id)),
      entry.title && h("bdi.id", entry.id),
      entry.snippet && snippet(entry.snippet, topic)),
    h("div.figure", percent(entry.probability)));
  return topic.documents.length > 0
    && card("documents", "Typical documents", "this topic's share of each", shortList(topic.documents, 4, row));
}

function documentPage(topic, place) {
  const entry = topic.documents[place - 1];
  const step = (to, text) => topic.documents[to - 1] && h("a", { href: `#${topic.id}/${to}` }, text);
  const levels = entry.path.map((onPath, depth) => card("mixture", `Level ${depth + 1}`, "share of the document",
    h("ul.rows", entry.topics.filter(([id]) => TOPICS.get(id).level === depth + 1).map(([id, probability]) => (
      topicRow(TOPICS.get(id), percent(probability), probability, id === onPath && h("span.badge", "on its path"))
    )))));
  return h("article.reading", { style: tint(topic) },
    crumbs(lineage(topic)),
    h("h1", h("bdi", entry.title ?? entry.id)),
    h("p.facts", "Document", entry.title && [" ", h("bdi.id", entry.id)], entry.date && ` · ${entry.date}`),
    entry.snippet && card("opening", "How it begins", null, snippet(entry.snippet, topic)),
    levels,
    h("nav.steps", step(place - 1, "← Previous"), h("span", `${place} of ${topic.documents.length}`), step(place + 1, "Next →")));
}
