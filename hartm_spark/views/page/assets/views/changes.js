// What one update changed, with documents as evidence.

import { addressOf, go, option } from "../address.js";
import { Refusal, collection, needIndex } from "../collection.js";
import { documentName, shownDate, snippet } from "../documents.js";
import { card, h, joined, menu, meter, number, percent, shortList, tint, topicLink } from "../elements.js";
import { folded } from "../folded.js";
import { findUpdate, kindOf, pastTopic, updateAddress, updateSpan, wordList } from "../history.js";
import { DATA, TOPICS, topWords } from "../model.js";
import { waitingNote } from "../progress.js";
import { embeddedPage } from "../views/document.js";

const SHARES = "share of the earlier documents → of the new ones";
const KINDS = [
  ["appeared", "New topics"],
  ["split-off", "Split off", "subjects that had built up inside another topic"],
  ["grew", "Grew", SHARES],
  ["shrank", "Shrank", SHARES],
  ["drifted", "Drifted", "how far their words moved, from 0 to 1"],
  ["moved", "Moved"],
  ["died", "Died", "too small to keep"],
];
const COUNTS = [
  ["added", "added"],
  ["again", "came again"],
  ["replaced", "replaced"],
  ["expired", "expired"],
  ["total", "in all"],
];

const evidenceAddress = (update, topic, rank) => addressOf("evidence", { update: update.number, topic, rank });
const evidenceOf = (update, topic) => (Object.hasOwn(update.evidence, topic) ? update.evidence[topic] : []);

function chosenUpdate() {
  const update = option("update") ? findUpdate(option("update")) : DATA.updates[0];
  if (!update) throw new Refusal("The model does not remember this update.");
  return update;
}

export function changesPage() {
  const update = chosenUpdate();
  const { added = 0, dropped = 0 } = update.words;
  const facts = [
    update === DATA.updates[0] && "The latest",
    update.dates.length > 0 && `Documents of ${updateSpan(update)}`,
    added + dropped > 0 && `Vocabulary: ${number(added)} new, ${number(dropped)} dropped`,
    update.version && h("span.id", update.version),
  ];
  const kinds = KINDS.flatMap(([kind, title, note]) => {
    const entries = update.changes.filter((entry) => kindOf(entry) === kind);
    return entries.length ? { title, entries, section: card(kind, title, note, levelLists(update, entries)) } : [];
  });
  return h(
    "article.reading.changes",
    h(
      "div.title-row",
      h("div", h("h1", `What changed in update ${update.number}`), h("p.facts", joined(facts, " · "))),
      updateMenu(update),
    ),
    countsCard(update.documents),
    waitingNote("The documents behind these changes"),
    kinds.length > 1 && h("nav.chips", { "aria-label": "Kinds of change" }, kinds.map(jumpButton)),
    kinds.length ? kinds.map(({ section }) => section) : h("p.card.empty", "No topic clearly changed."),
    neighbourLinks(update),
  );
}

/** One document of the evidence, with the way back to its update. */
export function evidencePage() {
  needIndex("Documents");
  const update = chosenUpdate();
  const topic = option("topic");
  const rank = Number(option("rank"));
  const documents = evidenceOf(update, topic);
  if (!documents[rank - 1]) throw new Refusal("The model has no such document.");
  const step = (to, text) => documents[to - 1] && h("a.link", { href: evidenceAddress(update, topic, to) }, text);
  const steps = h(
    "nav.steps",
    { "aria-label": "Evidence" },
    step(rank - 1, "← Previous"),
    h(
      "span",
      `${rank} of ${documents.length} for ${topic} in `,
      h("a.link", { href: updateAddress(update) }, `update ${update.number}`),
    ),
    step(rank + 1, "Next →"),
  );
  return embeddedPage(documents[rank - 1], steps);
}

function updateMenu(chosen) {
  const options = DATA.updates.map((one) => [one.number, joined([one.number, updateSpan(one)], ": ").join("")]);
  const choose = (value) => go(updateAddress(findUpdate(value)), { stay: true });
  return options.length > 1 && menu("Update", options, chosen.number, choose);
}

function neighbourLinks(update) {
  const at = DATA.updates.indexOf(update);
  const step = (other, text) => other && h("a.link", { href: updateAddress(other) }, text);
  return (
    DATA.updates.length > 1 &&
    h(
      "nav.steps",
      { "aria-label": "Updates" },
      step(DATA.updates[at + 1], "← Earlier update"),
      step(DATA.updates[at - 1], "Later update →"),
    )
  );
}

/** Models of older releases did not count them. */
function countsCard(documents) {
  const figure = ([key, text]) => h("li", h("strong", number(documents[key])), " ", h("span.note", text));
  return documents.total > 0 && card("counts", "Documents", null, h("ul", COUNTS.map(figure)));
}

function jumpButton({ title, entries, section }) {
  const jump = () => {
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  };
  return h("button.chip", { type: "button", onclick: jump }, `${title}: ${number(entries.length)}`);
}

/** Each level has a list of its own, so that the top level's entries do not hide the others. */
function levelLists(update, entries) {
  const levels = [...new Set(entries.map(({ level }) => level))].sort((a, b) => a - b);
  const ofLevel = (level) => [
    levels.length > 1 && h("h3", `Level ${level}`),
    shortList(
      `${update.number} ${kindOf(entries[0])} ${level}`,
      entries.filter((entry) => entry.level === level),
      3,
      (entry) => changeEntry(update, entry),
      "ul.entries",
    ),
  ];
  return levels.map(ofLevel);
}

function changeEntry(update, entry) {
  const topic = TOPICS.get(entry.topic);
  const label = topic
    ? [
        topicLink(topic),
        entry.name && entry.name !== topic.name && h("span.note", " then named ", h("bdi", entry.name)),
      ]
    : [h("span.id", entry.topic), " ", h("bdi", entry.name), h("span.badge", "no longer in the tree")];
  return h(
    "li.entry",
    { style: tint(topic ?? { background: true }) },
    h("div.row", h("div.what", label, changeDetails(entry)), changeFigure(entry)),
    evidenceList(update, entry, topic),
    collection && topic && changedDocumentsLink(update, topic),
  );
}

function changeDetails(entry) {
  const line = (...parts) => h("p.detail", parts);
  const parent = (id) => (id ? pastTopic(id) : "the top");
  const words = entry.words && line(wordList(entry.words));
  switch (kindOf(entry)) {
    case "appeared":
      return [words, entry.parent && line("Under ", parent(entry.parent))];
    case "split-off":
      return [words, line("Split off ", pastTopic(entry.split_from))];
    case "moved":
      return line("From under ", parent(entry.old_parent), " to under ", parent(entry.parent));
    case "drifted":
      return [
        entry.old_name && line("Renamed from ", h("bdi", entry.old_name)),
        entry.name_kept && line(h("span.flag", "Its name was kept, and may no longer fit")),
        line("Words before: ", wordList(entry.old_words)),
        line("Words after: ", wordList(entry.words)),
      ];
    default:
      return words;
  }
}

function changeFigure({ distance, before, after }) {
  if (after === undefined) return distance && h("div.figure", distance.toFixed(2));
  const most = Math.max(before, after);
  return h("div.figure.shift", `${percent(before)} → ${percent(after)}`, meter(before / most), meter(after / most));
}

function evidenceList(update, entry, topic) {
  const documents = evidenceOf(update, entry.topic);
  const words = entry.words ?? (topic ? topWords(topic) : []);
  const item = (one, at) =>
    h(
      "li",
      h("a.document", { href: evidenceAddress(update, entry.topic, at + 1) }, h("bdi", documentName(one))),
      one.date && h("span.note", shownDate(one.date)),
      one.snippet && snippet(one.snippet, words, one.title),
    );
  const list =
    documents.length > 0 && h("ul.evidence", { "aria-label": `Examples of ${entry.topic}` }, documents.map(item));
  // Examples say little of why a topic shrank, so those wait for a click.
  return list && entry.change === "shrank"
    ? folded(`${update.number} ${entry.topic}`, "What it still gets", list)
    : list;
}

/** The list cannot tell which update brought a document, so it goes by the update's dates, if there are any. */
function changedDocumentsLink(update, topic) {
  const [from, to] = update.dates;
  const text = from ? "All its documents of these dates →" : "All its documents →";
  return h("p.onward", h("a.link", { href: addressOf("documents", { topic: topic.id, from, to }) }, text));
}
