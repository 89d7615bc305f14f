// Search results: topics, and documents beside them.

import { addressOf } from "../address.js";
import { Refusal, collection, needIndex } from "../collection.js";
import { documentRow } from "../documents.js";
import { card, counted, h, joined, percent, shortList, topicLink, topicRow } from "../elements.js";
import { findTopics } from "../lookup.js";
import { TOPICS, moreWords } from "../model.js";
import { termsOf } from "../terms.js";

// What a search covers, by how much text the model kept.
const SEARCHED = { full: "by title, id and text", snippets: "by title, id and first words", none: "by title and id" };
const SHOWN_DOCUMENTS = 10;

export async function searchPage(query) {
  const { results, unknown } = findTopics(query);
  const found = collection && (await findDocuments(query));
  // The server also knows where the matching documents lie, which helps with words outside the vocabulary.
  const matches = new Map((found?.topics ?? []).map(({ topic, documents }) => [TOPICS.get(topic), documents]));
  for (const [topic, documents] of matches) {
    if (topic && documents && !results.some((result) => result.topic === topic)) results.push({ topic, tokens: [] });
  }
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
      matches.get(topic) > 0 &&
        h(
          "p.also",
          h(
            "a.link",
            { href: addressOf("documents", { topic: topic.id, q: query }) },
            counted(matches.get(topic), "matching document"),
          ),
        ),
    );
  const facts = [
    counted(results.length, "topic"),
    found?.documents && counted(found.total, "document"),
    unknown.length > 0 && ["not in the vocabulary: ", h("bdi", unknown.slice(0, 8).join(", "))],
  ];
  return h(
    found ? "article" : "article.reading",
    h("h1", "Results for “", h("bdi", query), "”"),
    h("p.facts", joined(facts, " · ")),
    h(
      found ? "div.split.even" : "div",
      card(
        "results",
        "Topics, best first",
        "share of the text",
        results.length ? shortList("results", results, 10, row) : h("p.empty", "No topic matches."),
      ),
      found && matchesCard(query, found),
    ),
  );
}

/** The topics are worth showing even if the server refuses the query. */
async function findDocuments(query) {
  try {
    needIndex("Matching documents, and any further topics that hold them,");
    const { text } = await collection.describe();
    return { ...(await collection.search({ q: query, limit: SHOWN_DOCUMENTS })), text };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { refusal: error.message };
  }
}

function matchesCard(query, { documents, total, terms = [], text, refusal }) {
  const searched = [...termsOf(query), ...terms];
  return card(
    "matches",
    "Documents",
    SEARCHED[text],
    total
      ? h(
          "ul.rows",
          documents.map((entry) => documentRow(entry, { searched })),
        )
      : h("p.empty", refusal ?? "No document has all of these words."),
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
