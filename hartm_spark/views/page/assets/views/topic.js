// The page of one topic.

import { addressOf, adjust, option, searchAddress, typicalAddress } from "../address.js";
import { trendChart } from "../charts.js";
import { collection } from "../collection.js";
import { documentRow } from "../documents.js";
import { topicEditor } from "../editor.js";
import {
  card,
  choices,
  counted,
  crumbs,
  h,
  joined,
  meter,
  percent,
  shortList,
  tint,
  topicLabel,
  topicLink,
  topicRow,
} from "../elements.js";
import { birthNote, driftNote } from "../history.js";
import { REGIONS } from "../map/regions.js";
import { DATA, TOPICS, isShared, lineage, moreWords, otherParents, sum, wordsOf } from "../model.js";
import { waitingNote } from "../progress.js";

const WORD_ORDERS = [
  ["frequent", "Frequent"],
  ["balanced", "Balanced"],
  ["distinctive", "Distinctive"],
];

const allDocuments = (topic, text) => h("a.link", { href: addressOf("documents", { topic: topic.id }) }, text);

export function topicPage(topic) {
  const documents = topic.count !== null && counted(topic.count, "document");
  const facts = [
    topic.background ? `Background of level ${topic.level}` : `Level ${topic.level}`,
    `${percent(topic.share)} of the text`,
    collection && topic.count ? allDocuments(topic, documents) : documents,
    topic.count > 0 &&
      REGIONS.has(topic.id) &&
      h("a.link", { href: addressOf("map", { show: topic.id }) }, "on the map"),
  ];
  const waiting = !topic.background && waitingNote("This topic's documents");
  return h(
    "article",
    { style: tint(topic) },
    crumbs(lineage(topic).slice(0, -1)),
    h("h1", topicLabel(topic)),
    h("p.facts", joined(facts, " · ")),
    topic.stability && h(topic.unstable ? "p.warning.stability" : "p.facts.stability", topic.stability),
    driftNote(topic),
    birthNote(topic),
    topicEditor(topic),
    h(
      "div.split",
      h("div.wide", childrenCard(topic), trendCard(topic), typicalCard(topic), waiting),
      h("div.slim", wordsCard(topic), topic.tokens.map(tokensCard), parentsCard(topic), relatedCard(topic)),
    ),
  );
}

/** Whole percentages of the parts and, last, of the rest. They sum to 100: the largest remainders are rounded up. */
function wholePercentages(parts) {
  const exact = [...parts, Math.max(0, 1 - sum(parts))].map((part) => 100 * part);
  const whole = exact.map(Math.floor);
  const byRemainder = [...exact.keys()].sort((a, b) => (exact[b] % 1) - (exact[a] % 1));
  for (const at of byRemainder.slice(0, 100 - sum(whole))) whole[at] += 1;
  return whole;
}

/** A list of edges whose figures add up to the whole topic. */
function edgeList(name, edges, parts, restText, row) {
  const percentages = wholePercentages(parts);
  const rest = percentages.at(-1);
  return [
    shortList(name, edges, 8, (edge, at) => row(edge, percentages[at] ? `${percentages[at]}%` : "<1%")),
    rest > 0 && h("p.row.rest", h("span.what", restText), h("span.figure", `${rest}%`)),
  ];
}

function parentsCard(topic) {
  const { parents } = topic;
  return (
    parents.length > 0 &&
    card(
      "parents",
      isShared(topic) ? `${parents.length} parents` : "Parent",
      "how much of this topic lies there",
      edgeList(
        "parents",
        parents,
        parents.map((edge) => edge.part),
        `Elsewhere on level ${topic.level - 1}`,
        (edge, figure) =>
          topicRow(edge.parent, figure, edge.part, edge.isMain && isShared(topic) ? h("span.badge", "main") : null),
      ),
    )
  );
}

function childrenCard(topic) {
  const { children } = topic;
  const row = (edge, figure) =>
    topicRow(
      edge.child,
      figure,
      edge.ofParent,
      edge.child.unstable && h("span.badge", "unstable"),
      h("p.detail", moreWords(edge.child, 6).join(", ")),
      isShared(edge.child) && h("p.also", "also under ", otherParents(edge).slice(0, 3).map(topicLink)),
    );
  return (
    children.length > 0 &&
    card(
      "children",
      counted(children.length, "subtopic"),
      "how this topic's text divides",
      edgeList(
        "children",
        children,
        children.map((edge) => edge.ofParent),
        `Spread over other topics of level ${topic.level + 1}`,
        row,
      ),
    )
  );
}

function trendCard(topic) {
  const byDate = DATA.comparisons.find(({ kind }) => kind === "date");
  return (
    byDate &&
    !topic.background &&
    card("time", "Over time", `share of the documents, per ${byDate.unit}`, trendChart(byDate, topic))
  );
}

function bars(tokens) {
  const most = Math.max(...tokens.map(([, probability]) => probability));
  return h(
    "ol.bars",
    tokens.map(([token, probability]) =>
      h(
        "li",
        h("a", { href: searchAddress(/[\s,]|^-/.test(token) ? `"${token}"` : token) }, h("bdi", token)),
        meter(probability / most || 0),
        h("span.figure", percent(probability)),
      ),
    ),
  );
}

function wordsCard(topic) {
  const order = WORD_ORDERS.some(([name]) => name === option("words")) ? option("words") : "balanced";
  return card(
    "words",
    "Words and phrases",
    null,
    choices("Order of the words", WORD_ORDERS, order, (chosen) => adjust({ words: chosen })),
    bars(wordsOf(topic, order)),
  );
}

function tokensCard([modality, tokens]) {
  return tokens.length > 0 && card("tokens", modality, null, bars(tokens));
}

function relatedCard(topic) {
  return (
    topic.related.length > 0 &&
    card(
      "related",
      "Related topics",
      "distance, from 0 to 1",
      h(
        "ul.rows",
        topic.related.map(([id, distance]) => topicRow(TOPICS.get(id), distance.toFixed(2), null)),
      ),
    )
  );
}

function typicalCard(topic) {
  const row = (entry, at) =>
    documentRow(entry, { topic, figure: percent(entry.probability), address: typicalAddress(topic, at + 1) });
  return (
    topic.documents.length > 0 &&
    card(
      "documents",
      "Typical documents",
      "this topic's share of each",
      shortList("typical", topic.documents, 4, row),
      collection &&
        topic.count > 0 &&
        h("p.onward", allDocuments(topic, `List the ${counted(topic.count, "document")} of this topic →`)),
    )
  );
}
