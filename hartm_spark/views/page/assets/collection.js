// The documents behind the page. The served page asks the JSON API; the one-file report answers the same questions,
// in the same shapes, from the catalogue that it holds. Views use `collection`, which is null if there is neither.

import { queryString } from "./address.js";
import { DATA } from "./model.js";
import { waitingText } from "./progress.js";
import { keyOf, matcherOf, searchableText, termsOf } from "./terms.js";

/** A request that failed, with a sentence for the reader. */
export class Refusal extends Error {}

/** A view that needs the server's index, which is not there yet. It is drawn again when that changes. */
export class Waiting extends Refusal {}

/** The server would hold a request until then, and a browser has only a few connections to it. */
export function needIndex(what) {
  if (DATA.waiting) throw new Waiting(waitingText(what));
}

async function ask(route, options, request) {
  const response = await fetch(`api/${route}?${queryString(options)}`, request).catch(() => {
    throw new Refusal("The server does not answer. Is hartm serve still running?");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(answer.error ?? `The server answered with status ${response.status}.`);
  return answer;
}

function servedCollection() {
  let description;
  const askIndex = async (route, options) => {
    needIndex("Documents");
    return ask(route, options);
  };
  return {
    describe: async () => (description ??= await askIndex("collection", {})),
    list: (selection) => askIndex("documents", selection),
    search: (selection) => askIndex("search", selection),
    document: (which) => askIndex("document", which),
    values: (field, q) => askIndex("values", { field, q }),
    compare: (options) => askIndex("compare", options),
    label: (text) =>
      ask(
        "label",
        {},
        {
          method: "POST",
          headers: { "Content-Type": "application/json" },
          body: JSON.stringify({ text, top: DATA.waiting ? 0 : undefined }),
        },
      ),
    downloadAddress: (selection) => `api/documents.csv?${queryString(selection)}`,
  };
}

const UNCLEAR = 1;
const COPY = 2;

function embeddedCollection() {
  const copies = new Set();
  const documents = DATA.catalogue.map(([id, title, date, snippet, places, percentages, earlier, flags], key) => {
    if (flags & COPY) copies.add(key);
    const path = places.map((place) => DATA.topics[place].id);
    const topics = path.map((topic, depth) => ({ topic, probability: percentages[depth] / 100 }));
    const status = flags & UNCLEAR ? "unclear" : path.length ? "ok" : null;
    return { key, id, title, date, snippet, status, path, topics, labelled_by: DATA.earlierVersions[earlier] };
  });
  const keys = new Map();
  const searchable = (entry) => {
    if (!keys.has(entry))
      keys.set(entry, {
        heading: [entry.id, entry.title].map(searchableText).join("|"),
        text: searchableText(entry.snippet),
      });
    return keys.get(entry);
  };
  const { compare } = new Intl.Collator("en", { numeric: true });
  const mayBeTypical = (entry) => Boolean(entry.snippet) && !copies.has(entry.key);
  const orders = {
    typical: (a, b) => mayBeTypical(b) - mayBeTypical(a) || b.probability - a.probability,
    relevance: (a, b) => b.relevance - a.relevance,
    newest: (a, b) => compare(b.date, a.date),
    oldest: (a, b) => !a.date - !b.date || compare(a.date, b.date),
    title: (a, b) => !a.title - !b.title || compare(a.title, b.title),
    id: (a, b) => compare(a.id, b.id),
  };

  function list({ topic, q, from, to, status, sort, offset = 0, limit }) {
    const terms = termsOf(q ?? "")
      .filter(keyOf)
      .map(matcherOf);
    const query = q?.trim();
    const matches = (entry) =>
      entry.id === query || (terms.length && terms.every((isIn) => Object.values(searchable(entry)).some(isIn)));
    const found = [];
    for (const entry of documents) {
      if ((status || topic) && entry.status !== (status || "ok")) continue;
      if (topic && !entry.path.includes(topic)) continue;
      if ((from || to) && (!entry.date || (from && entry.date < from) || (to && entry.date > to))) continue;
      if (query && !matches(entry)) continue;
      const relevance = (entry.id === query) + terms.filter((isIn) => isIn(searchable(entry).heading)).length;
      const probability = (entry.topics.find((one) => one.topic === topic) ?? entry.topics.at(-1))?.probability;
      found.push({ ...entry, relevance, probability });
    }
    if (!Object.hasOwn(orders, sort)) sort = q ? "relevance" : topic ? "typical" : "id";
    return { total: found.length, sort, documents: found.sort(orders[sort]).slice(offset, offset + limit) };
  }

  return {
    describe: () => ({
      fields: [],
      titles: documents.some((entry) => entry.title),
      text: documents.some((entry) => entry.snippet) ? "snippets" : "none",
    }),
    list,
    search: (selection) => ({ ...list(selection), topics: [] }),
    document: ({ key, id }) => {
      const entry = key ? documents[Number(key)] : documents.find((one) => one.id === id);
      if (!entry) throw new Refusal("This report has no such document.");
      return { ...entry, namesakes: documents.filter((one) => one.id === entry.id).length - 1 };
    },
  };
}

export const collection = DATA.served ? servedCollection() : DATA.catalogue && embeddedCollection();
