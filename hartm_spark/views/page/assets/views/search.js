// Search results: topics, and documents beside them.

import { addressOf, searchAddress } from "../address.js";
import { Refusal, collection, needIndex } from "../collection.js";
import { documentRow } from "../documents.js";
import { card, counted, h, joined, percent, shortList, topicLink, topicRow } from "../elements.js";
import { findTopics, formsInTopics, guessesFor, topicsHolding } from "../lookup.js";
import { mapLink } from "../map/link.js";
import { moreWords } from "../model.js";
import { filterOffers, formsFound, guessNote, searchedParts, termNotes, wholeTextsNote } from "../searched.js";
import { termsOf, termsWithWords, wantedTerms } from "../terms.js";

const SHOWN_DOCUMENTS = 10;

export async function searchPage(query) {
  const { results: candidates, unknown, divided, excluded } = findTopics(query);
  const found = collection && (await findDocuments(query));
  const matches = new Map(Object.entries(found?.counts ?? {}));
  // Where the matching documents lie helps with words outside the vocabulary.
  const holders = found?.counts && wantedTerms(termsOf(query)).length ? topicsHolding(found) : [];
  for (const topic of holders) {
    if (!candidates.some((result) => result.topic === topic)) candidates.push({ topic, tokens: [] });
  }
  const results = candidates.filter(({ topic }) => !excluded.has(topic));
  const dropped = candidates.length - results.length;
  const row = ({ topic, tokens }) =>
    topicRow(
      topic,
      percent(topic.share),
      null,
      h(
        "p.detail",
        joined(
          [
            ...tokens.slice(0, 3).map((token) => h("mark", token)),
            ...moreWords(topic, 8)
              .filter((word) => !tokens.includes(word))
              .slice(0, 5),
          ],
          ", ",
        ),
      ),
      topic.parents.length > 0 &&
        h(
          "p.also",
          "under ",
          topic.parents.slice(0, 3).map((edge) => topicLink(edge.parent)),
        ),
      matches.get(topic.id) > 0 &&
        h(
          "p.also",
          h(
            "a.link",
            { href: addressOf("documents", { topic: topic.id, q: query }) },
            counted(matches.get(topic.id), "matching document"),
          ),
        ),
    );
  const facts = [
    counted(results.length, "topic"),
    found?.documents && [
      counted(found.total, "document"),
      found.total > 0 && [", ", mapLink({ q: query }, "on the map")],
    ],
    unknown.length > 0 && [
      "not in the vocabulary: ",
      h(
        "bdi",
        unknown
          .slice(0, 8)
          .map(({ text }) => text)
          .join(", "),
      ),
    ],
  ];
  const formsOf = (term) => [...new Set([...formsFound(found ?? {}, term), ...formsInTopics(term)])];
  const missed = found?.total ? [] : unknown.slice(0, 3);
  const dividedNote = ({ text }) =>
    h("p.searched", "No topic has the phrase “", h("bdi", text), "”, so topics are found by its words.");
  return h(
    found ? "article" : "article.reading",
    h("h1", "Results for “", h("bdi", query), "”"),
    h("p.facts", joined(facts, " · ")),
    termNotes(query, formsOf, searchAddress),
    found?.description && filterOffers(query, found.description, (options) => addressOf("documents", options)),
    missed.map((term) => guessNote(query, term, guessesFor(term), searchAddress)),
    h(
      found ? "div.split.even" : "div",
      card(
        "results",
        "Topics, best first",
        "share of the text",
        results.length > 0 && divided.map(dividedNote),
        results.length ? shortList("results", results, 10, row) : h("p.empty", "No topic matches."),
        dropped > 0 && h("p.detail.dropped", `The minus leaves out ${counted(dropped, "topic")}.`),
      ),
      found && matchesCard(query, found),
    ),
  );
}

/** The topics are worth showing even if the server refuses the query. */
async function findDocuments(query) {
  try {
    needIndex("Matching documents, and any further topics that hold them,");
    const description = await collection.describe();
    return { ...(await collection.search({ q: query, limit: SHOWN_DOCUMENTS })), description };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { refusal: error.message };
  }
}

function matchesCard(query, { documents, total, description, refusal }) {
  const searched = wantedTerms(termsWithWords(query));
  return card(
    "matches",
    "Documents",
    description && searchedParts(description),
    description && wholeTextsNote(description),
    total
      ? h(
          "ul.rows",
          documents.map((entry) => documentRow(entry, { searched })),
        )
      : h("p.empty", refusal ?? "No document matches."),
    total > 0 &&
      h(
        "p.onward",
        h(
          "a.link",
          { href: addressOf("documents", { q: query }) },
          `List and filter the ${counted(total, "document")} →`,
        ),
      ),
  );
}
