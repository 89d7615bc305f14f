// The page of one document.

import { addressOf, option, typicalAddress } from "../address.js";
import { collection } from "../collection.js";
import {
  colouredText,
  documentName,
  isOnlyTitle,
  mixtureCards,
  shownDate,
  similarCard,
  snippet,
  unclearNote,
} from "../documents.js";
import { card, counted, crumbs, h, joined, tint } from "../elements.js";
import { labellerNote } from "../history.js";
import { DATA, TOPICS, topWords } from "../model.js";

export async function documentPage() {
  return articleOf(await collection.document({ key: option("key"), id: option("id") }));
}

/** One of a topic's typical documents, with links to the one before and the one after. */
export function typicalPage(topic, rank) {
  const step = (to, text) => topic.documents[to - 1] && h("a.link", { href: typicalAddress(topic, to) }, text);
  const steps = h(
    "nav.steps",
    { "aria-label": "Typical documents" },
    step(rank - 1, "← Previous"),
    h("span", `${rank} of ${topic.documents.length} typical of ${topic.id}`),
    step(rank + 1, "Next →"),
  );
  return embeddedPage(topic.documents[rank - 1], steps);
}

/** A document that the page itself holds. The server has more of it, and tells it from its namesakes by its mark. */
export async function embeddedPage(entry, steps) {
  return articleOf(DATA.served ? await collection.document({ id: entry.id, mark: entry.mark }) : entry, steps);
}

async function articleOf(entry, steps) {
  const description = await collection?.describe();
  const path = entry.path.map((id) => TOPICS.get(id));
  const facts = [
    ["Document", entry.title && [" ", h("bdi.id", entry.id)]],
    shownDate(entry.date),
    entry.namesakes > 0 &&
      h(
        "a.link",
        { href: addressOf("documents", { q: entry.id }) },
        `${counted(entry.namesakes, "other")} with this id`,
      ),
    !path.length && "It has no word that the model knows, and so no topics.",
  ];
  return h(
    "article",
    { style: path.length ? tint(path[0]) : null },
    crumbs(path),
    h("h1", h("bdi", documentName(entry))),
    h("p.facts", joined(facts, " · ")),
    unclearNote(entry),
    labellerNote(entry),
    h(
      "div.split",
      h("div.wide", textCard(entry, path.at(-1), description), steps, similarCard(entry)),
      h("div.slim", fieldsCard(entry), mixtureCards(entry)),
    ),
  );
}

const keptNote = (...text) => h("p.detail.kept", text);
const keepFullAdvice = () => [" Train with ", h("code", "--set keep_text=full"), " to read whole documents here."];

/** Each advice is given only where following it would show more. */
function textCard(entry, leaf, description) {
  if (isOnlyTitle(entry)) {
    const coloured = DATA.served && colouredText(entry);
    const note = keptNote("This document has only a title.");
    return card("opening", "Text", coloured && "words are coloured by topic", coloured, note);
  }
  if (!(entry.snippet || entry.spans?.length)) return card("opening", "Text", null, noTextNote(entry, description));
  if (!DATA.served) {
    return card(
      "opening",
      "How it begins",
      null,
      snippet(entry.snippet, leaf ? topWords(leaf) : []),
      keptNote(
        "This file holds only the first words. ",
        h("code", "hartm serve"),
        " shows all that the model kept, and similar documents.",
      ),
    );
  }
  return card(
    "opening",
    entry.text_kind === "full" ? "Text" : "How it begins",
    "words are coloured by topic",
    colouredText(entry),
    entry.text_kind === "snippet" && keptNote("Only snippets were kept.", keepFullAdvice()),
    entry.truncated && keptNote("The text is very long, and its end is not shown."),
  );
}

function noTextNote({ status }, description) {
  if (!DATA.listing.runningText) return keptNote("The documents were given as bags of words, which have no text.");
  const othersHaveText = description && (description.text !== "none" || description.titles);
  if (status === "empty" || othersHaveText) return keptNote("This document has no text.");
  return keptNote("The model kept no text of this document.", DATA.served && keepFullAdvice());
}

/** Kept columns and tags. Each value leads to the documents that share it. */
function fieldsCard({ columns = {}, tags = {} }) {
  const fields = [...Object.entries(columns), ...Object.entries(tags)].map(([name, values]) => [
    name,
    [values].flat().filter(Boolean),
  ]);
  const valueLink = (name) => (value) =>
    h("a.link", { href: addressOf("documents", { filter: `${name}:${value}` }) }, h("bdi", value));
  const rows = fields
    .filter(([, values]) => values.length)
    .map(([name, values]) => [h("dt", name), h("dd", joined(values.map(valueLink(name)), ", "))]);
  return rows.length > 0 && card("about", "About", null, h("dl", rows));
}
