// The documents of a one-file report, from page/catalogue.py. They are chosen and ordered as serve/selection.py does.

import { Refusal } from "./collection.js";
import { DATA } from "./model.js";
import { textSearch } from "./ranking.js";
import { fieldNamed, listedTopic, meantValues, refusalAbout, spellingsAmong, splitFilter } from "./selection.js";
import { caseless, termsWithWords } from "./terms.js";

const LISTED_VALUES = 50;

function catalogueEntry(line, key) {
  const [id, title, date, snippet, places, percentages, earlier, status, fullness, onMap, tags] = line;
  const path = places.map((place) => DATA.topics[place].id);
  const points = percentages.map((percentage) => Math.round(100 * percentage));
  const ownTags = DATA.listing.tags.map(([name, values], at) => [name, tags[at].map((place) => values[place])]);
  return {
    key,
    id,
    title,
    date,
    snippet,
    status: DATA.listing.statuses[status],
    path,
    topics: path.map((topic, depth) => ({ topic, probability: points[depth] / 10_000 })),
    place: path.length ? onMap : null,
    typicality: points.map((own) => own * fullness),
    tags: Object.fromEntries(ownTags.filter(([, values]) => values.length)),
    labelled_by: DATA.earlierVersions[earlier],
  };
}

/** Each field's `holders` has the keys of each value's documents, the commonest value first. */
function catalogueFields() {
  return DATA.listing.tags.map(([name, values], at) => {
    const holders = new Map(values.map((value) => [value, []]));
    DATA.catalogue.forEach((line, key) => line.at(-1)[at].forEach((place) => holders.get(values[place]).push(key)));
    return { name, holders };
  });
}

function commonestValues({ holders }, containing) {
  const part = caseless(containing);
  return [...holders]
    .filter(([value]) => !part || caseless(value).includes(part))
    .slice(0, LISTED_VALUES)
    .map(([value, keys]) => ({ value, documents: keys.length }));
}

const spellingsOf = ({ holders }, value) => spellingsAmong([...holders.keys()], value);

/** Each field's wanted values, as the documents spell them. */
function valuesByField(fields, filters) {
  const wanted = new Map();
  for (const text of filters.filter(Boolean)) {
    const { field, value } = splitFilter(fields, text) ?? {};
    if (!field) throw new Refusal(refusalAbout(DATA.listing.refusals.filter, text));
    wanted.set(field, [...(wanted.get(field) ?? []), ...meantValues(spellingsOf(field, value), value)]);
  }
  return [...wanted];
}

function otherSpellings(wanted) {
  const others = wanted.flatMap(([field, values]) =>
    values
      .flatMap((value) => spellingsOf(field, value))
      .filter((spelling) => !values.includes(spelling))
      .map((spelling) => `${field.name}:${spelling}`),
  );
  return [...new Set(others)].sort();
}

/** A function that says whether a document meets all conditions but the query. */
function conditionsOf({ topic, from, to, status }, wanted) {
  const tagged = wanted.map(([{ holders }, values]) => new Set(values.flatMap((value) => holders.get(value))));
  return (entry) =>
    (!(status || topic) || entry.status === (status || "ok")) &&
    (!topic || entry.path.includes(topic)) &&
    (!from || entry.date >= from) &&
    (!to || (entry.date && entry.date <= to)) &&
    tagged.every((keys) => keys.has(entry.key));
}

/** Those with equal scores stay in their order. */
function byFallingScore(entries, score) {
  const scored = entries.map((entry) => [score(entry), entry]);
  return scored.sort(([one], [other]) => (one < other) - (one > other)).map(([, entry]) => entry);
}

export function embeddedCollection() {
  const documents = DATA.catalogue.map(catalogueEntry);
  const fields = catalogueFields();
  let builtSearch;
  const words = () => (builtSearch ??= textSearch(documents));

  function inOrder(entries, sort, depth, query, terms) {
    const days = ({ date }, sign) => (date ? sign * Date.parse(date) : -Infinity);
    const relevance = sort === "relevance" && query && words().scores(terms);
    const score = {
      typical: (entry) => entry.typicality.at(depth) ?? 0,
      relevance: query && ((entry) => (entry.id === query ? Infinity : relevance[entry.key])),
      newest: (entry) => days(entry, 1),
      oldest: (entry) => days(entry, -1),
    }[sort];
    return score ? byFallingScore(entries, score) : entries;
  }

  function select(selection) {
    const { offset = 0, limit, filter = [] } = selection;
    const topic = selection.topic && listedTopic(selection.topic);
    const query = selection.q?.trim() ?? "";
    const sort = selection.sort || (query ? "relevance" : topic ? "typical" : "id");
    const depth = topic ? topic.level - 1 : -1;
    const terms = termsWithWords(query);
    const wanted = valuesByField(fields, [filter].flat());
    const meets = conditionsOf({ ...selection, topic: topic?.id }, wanted);
    const matches = query && words().matches(terms);
    const all = sort === "title" ? DATA.listing.byTitle.map((key) => documents[key]) : documents;
    const chosen = all.filter((entry) => meets(entry) && (!query || matches[entry.key] || entry.id === query));
    const shown = inOrder(chosen, sort, depth, query, terms).slice(offset, offset + limit);
    const page = {
      total: chosen.length,
      sort,
      forms: query ? words().forms(terms) : {},
      other_spellings: otherSpellings(wanted),
      documents: shown.map((entry) => ({ ...entry, probability: entry.topics.at(depth)?.probability })),
    };
    return { chosen, page };
  }

  function search(selection) {
    const { chosen, page } = select(selection);
    const counts = new Map();
    for (const { status, path } of chosen)
      if (status === "ok") for (const topic of path) counts.set(topic, (counts.get(topic) ?? 0) + 1);
    return { ...page, counts: Object.fromEntries(counts) };
  }

  function findDocument({ key, id }) {
    const entry = id ? documents.find((one) => one.id === id) : documents[Number(key)];
    if (!entry) throw new Refusal(`there is no document ${id ? `'${id}'` : BigInt(key)}`);
    return { ...entry, namesakes: documents.filter((one) => one.id === entry.id).length - 1 };
  }

  return {
    describe: () => ({
      fields: fields
        .filter(({ holders }) => holders.size)
        .map((field) => ({ name: field.name, distinct: field.holders.size, values: commonestValues(field, "") })),
      titles: documents.some((entry) => entry.title),
      text: documents.some((entry) => entry.snippet) ? "snippets" : "none",
      lacksWholeTexts:
        DATA.listing.lacksWholeTexts && documents.some(({ title, snippet }) => snippet && snippet !== title),
    }),
    list: (selection) => select(selection).page,
    search,
    document: findDocument,
    values: async (name, containing) => ({ values: commonestValues(fieldNamed(fields, name), containing) }),
  };
}
