// How a document looks in a list, and how its text and its topics look on a page.

import { addressOf, adjust, countOption, option } from "./address.js";
import { card, choices, h, joined, percent, tint, topicLink, topicRow, topicText } from "./elements.js";
import { DATA, LEVELS, TOPICS, topWords } from "./model.js";
import { keyOf, matchesIn, termOf } from "./terms.js";

const LONG_SNIPPET = 200; // A snippet of this many characters was probably cut.
const COLOURS = [212, 30, 140, 330, 265, 55]; // Siblings share a hue in the tree, so a text needs hues of its own.
const onlyYears = () =>
  DATA.comparisons.some(({ unit }) => unit?.includes("year")) && DATA.dates.every((date) => date.endsWith("-01-01"));

const wasCut = (text) => text.length > LONG_SNIPPET && !/[.!?…]$/.test(text);
export const shownDate = (date) => (onlyYears() ? date?.replace(/-01-01$/, "") : date);
export const isUnclear = (entry) => entry.status === "unclear";
export const documentName = (entry) => entry.title || entry.id || "(no id)";
export const documentAddress = (entry) => addressOf("document", { key: entry.key });

/** Whether a document has nothing to read but its title: it has no text, or its text is its title. */
export function isOnlyTitle({ title, snippet: text, text_kind: kind, spans }) {
  if (!title) return false;
  const own = kind === "full" ? spans.map(([piece]) => piece).join("") : text;
  if (!own || own === title) return true;
  const isItsOpening = own.length > LONG_SNIPPET && title.startsWith(own);
  return isItsOpening || (keyOf(own) !== "" && keyOf(own) === keyOf(title));
}

/** Text in which the terms are marked. */
function markedText(text, terms) {
  const cuts = [0, ...matchesIn(text, terms).flat(), text.length];
  return cuts.slice(1).map((end, at) => (at % 2 ? h("mark", text.slice(cuts[at], end)) : text.slice(cuts[at], end)));
}

/** A phrase is marked only whole, or "Secretary of War" would mark every "of". */
const termsOfWords = (words) => words.map((word) => termOf(word));

/** A text that begins with its own title is shown from there on, unless a match lies across that place. */
function markedSnippet(text, terms, title) {
  if (isOnlyTitle({ title, snippet: text })) return null;
  const isAcross = ([start, end]) => start < title.length && end > title.length;
  const repeatsTitle = title && text.startsWith(`${title} `) && !matchesIn(text, terms).some(isAcross);
  const rest = repeatsTitle ? text.slice(title.length + 1) : text;
  const isCut = wasCut(text) && !text.startsWith("…"); // An excerpt says itself where it was cut.
  return h(isCut ? "p.snippet.cut" : "p.snippet", { dir: "auto" }, markedText(rest, terms));
}

/** With the given words marked, in any form. It is nothing if it would only repeat the title. */
export const snippet = (text, words, title) => markedSnippet(text, termsOfWords(words), title);

/** `topic` is the one whose documents are listed. `searched` terms are marked; without any, the topic's top words are. */
export function documentRow(entry, { topic, searched = [], figure, address = documentAddress(entry) }) {
  const leaf = TOPICS.get(entry.path.at(-1));
  const terms = searched.length || !topic ? searched : termsOfWords(topWords(topic));
  const facts = [
    entry.title && h("bdi.id", entry.id),
    shownDate(entry.date),
    isUnclear(entry) && "unclear",
    leaf ? leaf !== topic && topicLink(leaf) : "no topics",
  ];
  return h(
    "li.row",
    { style: (topic ?? leaf) && tint(topic ?? leaf) },
    h(
      "div.what",
      h("a.document", { href: address }, h("bdi", markedText(documentName(entry), searched))),
      entry.snippet && markedSnippet(entry.snippet, terms, entry.title),
      h("p.detail", joined(facts, " · ")),
    ),
    figure && h("div.figure", figure),
  );
}

/** The entries of a document's `topics` on one level, each with the topic itself. */
function mixtureOn(entry, level) {
  return entry.topics
    .map(({ topic, probability }) => ({ topic: TOPICS.get(topic), probability }))
    .filter(({ topic }) => topic.level === level);
}

export function unclearNote(entry) {
  const text = "Unclear: no topic of the tree fits this text. The topics shown are only the nearest ones.";
  return isUnclear(entry) && h("p.warning", { role: "status" }, text);
}

export function mixtureCards(entry) {
  return entry.path.map((onPath, depth) => {
    const shown = mixtureOn(entry, depth + 1).filter(({ topic }, rank) => rank < 4 || topic.id === onPath);
    return card(
      "mixture",
      `Level ${depth + 1}`,
      isUnclear(entry) ? "nearest topics" : "probability",
      h(
        "ul.rows",
        shown.map(({ topic, probability }) =>
          topicRow(topic, percent(probability), probability, topic.id === onPath && h("span.badge", "on its path")),
        ),
      ),
    );
  });
}

/** The text, with each word in the colour of its likeliest topic. The legend's buttons pick out one topic. */
export function colouredText(entry) {
  const level = countOption("level", LEVELS.length, LEVELS.length);
  const used = new Set(entry.spans.map(([, topics]) => topics?.[level - 1]));
  const topics = mixtureOn(entry, level)
    .map(({ topic }) => topic)
    .filter(({ id }) => used.has(id))
    .slice(0, COLOURS.length);
  const only = topics.find(({ id }) => id === option("only"));
  const colour = (topic) => `--hue:${COLOURS[topics.indexOf(topic)]}`;
  const word = ([text, ids]) => {
    const topic = TOPICS.get(ids?.[level - 1]);
    const coloured = only ? topic === only : topics.includes(topic);
    return coloured ? h("mark", { style: colour(topic), title: topicText(topic), "data-topic": topic.id }, text) : text;
  };
  const legend = topics.map((topic) =>
    h(
      "button.swatch",
      {
        type: "button",
        style: colour(topic),
        "aria-pressed": topic === only,
        "data-control": `only ${topic.id}`,
        onclick: () => adjust({ only: topic !== only && topic.id }),
      },
      h("bdi", topicText(topic)),
    ),
  );
  const levels = LEVELS.map((one) => [one, `Level ${one}`]);
  return [
    topics.length > 0 &&
      h(
        "div.toolbar",
        LEVELS.length > 1 &&
          choices("Level of the colours", levels, level, (chosen) => adjust({ level: chosen, only: null })),
        h("div.swatches", { role: "group", "aria-label": "Colour the words of only one topic" }, legend),
      ),
    h(
      entry.text_kind === "snippet" && wasCut(entry.snippet) ? "p.text.cut" : "p.text",
      { dir: "auto" },
      entry.spans.map(word),
    ),
  ];
}

export function similarCard({ similar }) {
  return (
    similar?.length > 0 &&
    card(
      "similar",
      "Similar documents",
      "distance, from 0 to 1",
      h(
        "ul.rows",
        similar.map((entry) => documentRow(entry, { figure: entry.distance.toFixed(2) })),
      ),
    )
  );
}
