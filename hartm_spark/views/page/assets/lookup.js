// Search: from a query to tokens of the vocabulary, and from those to topics. page/word_index.py makes the index.

import { DATA } from "./model.js";
import { keyOf, keysOf, plainWords, termsOf } from "./terms.js";

const LEAST_STEM = 4;
const MOST_GUESSES = 40;
const PART_OF_TOKEN = 0.3; // What a word counts for where it is only a part of a phrase or a tag.
const OTHER_FORM = 0.7;
let tables;

/** Rows of the vocabulary by their exact spelling, by their key, and by each word inside them. Built on first use. */
function lookupTables() {
  if (tables) return tables;
  tables = { exact: new Map(), whole: new Map(), inside: new Map(), shownBy: new Map() };
  const add = (table, key, row) => (table.has(key) ? table.get(key).push(row) : table.set(key, [row]));
  DATA.index.tokens.forEach((token, row) => {
    const words = plainWords(token);
    add(tables.exact, token.toLowerCase(), row);
    if (words.length) add(tables.whole, words.join(" "), row);
    if (words.length > 1) for (const word of new Set(words)) add(tables.inside, word, row);
  });
  // The index keeps only a token's best topics, and a topic should also be found by each token that its page shows.
  for (const topic of DATA.topics) {
    for (const [token, probability] of [...topic.words, ...topic.tokens.flatMap(([, tokens]) => tokens)]) {
      add(tables.shownBy, token, { topic, probability });
    }
  }
  return tables;
}

/** The tokens that a term stands for, as a map from row to weight. */
function tokensFor(term) {
  const { exact, whole, inside } = lookupTables();
  const keys = keysOf(term);
  const weighted = (table, wanted, weight) => wanted.flatMap((key) => table.get(key) ?? []).map((row) => [row, weight]);
  return new Map([
    ...weighted(inside, keys, PART_OF_TOKEN),
    ...weighted(whole, keys, OTHER_FORM),
    ...weighted(exact, [term.toLowerCase()], 1),
  ]);
}

/** For a word that the vocabulary lacks: the words that begin with it, or with all but its last letter or two. */
function guessesFor(term) {
  const key = keyOf(term);
  const entries = [...lookupTables().whole].filter(([other]) => other[0] === key[0] && !other.includes(" "));
  for (const start of [
    key,
    ...[1, 2].map((cut) => key.slice(0, -cut)).filter((shorter) => shorter.length >= LEAST_STEM),
  ]) {
    const longest = start === key ? Infinity : key.length + 1;
    const rows = entries
      .filter(([other]) => other.startsWith(start) && other.length <= longest)
      .flatMap(([, found]) => found);
    if (rows.length) return new Map(rows.slice(0, MOST_GUESSES).map((row) => [row, OTHER_FORM]));
  }
  return new Map();
}

/** A name that only lists top words is found through those words, and ranked by their probabilities. */
const isWordList = (name) =>
  name.split(", ").every((term) => keysOf(term).some((key) => lookupTables().whole.has(key)));

/** For each topic that has the term: its best p(w|t), and the tokens that matched. A name or an id counts for more. */
function hitsFor(term, mayGuess) {
  const hits = new Map();
  const hit = (topic, score, token) => {
    const before = hits.get(topic) ?? { score: 0, tokens: [] };
    const tokens = score > before.score ? [token, ...before.tokens] : [...before.tokens, token];
    hits.set(topic, { score: Math.max(score, before.score), tokens: tokens.filter(Boolean) });
  };
  const keys = keysOf(term);
  for (const topic of DATA.topics) {
    if (topic.id.toLowerCase() === term.toLowerCase()) hit(topic, 100);
    topic.nameKey ??= isWordList(topic.name) ? "" : ` ${keyOf(topic.name)} `;
    if (keys.some((key) => topic.nameKey.includes(` ${key} `))) hit(topic, 1);
  }
  let tokens = tokensFor(term);
  if (!tokens.size && mayGuess && keyOf(term).length > 1) tokens = guessesFor(term);
  for (const [row, weight] of tokens) {
    const token = DATA.index.tokens[row];
    const pairs = DATA.index.topics[row];
    for (let at = 0; at < pairs.length; at += 2)
      hit(DATA.topics[pairs[at]], weight * Math.exp(-pairs[at + 1] / 10), token);
    for (const { topic, probability } of lookupTables().shownBy.get(token) ?? [])
      hit(topic, weight * probability, token);
  }
  return hits;
}

/** The topics for a query. First come those that have it whole, then those with most of its terms, then the likeliest. */
export function findTopics(query) {
  // A quoted phrase that is no token of the vocabulary is looked up word by word.
  const terms = termsOf(query).flatMap((term) =>
    /\s/.test(term) && !hitsFor(term, false).size ? term.split(/\s+/) : [term],
  );
  const phrases = terms.slice(1).map((term, at) => `${terms[at]} ${term}`);
  if (terms.length > 2) phrases.push(terms.join(" "));
  const results = new Map();
  const unknown = [];
  for (const term of [...phrases, ...terms]) {
    const isWord = terms.includes(term);
    const hits = hitsFor(term, isWord && (term === terms.at(-1) || term.length > LEAST_STEM));
    if (isWord && !hits.size) unknown.push(term);
    for (const [topic, { score, tokens }] of hits) {
      const before = results.get(topic) ?? { terms: 0, score: 1, tokens: [] };
      results.set(topic, {
        topic,
        terms: before.terms + 1,
        score: before.score * score,
        tokens: [...new Set([...before.tokens, ...tokens])],
      });
    }
  }
  const asOne = hitsFor(terms.join(" "), false);
  const whole = ({ topic }) => asOne.get(topic)?.score ?? 0;
  const order = (a, b) =>
    a.topic.background - b.topic.background || whole(b) - whole(a) || b.terms - a.terms || b.score - a.score;
  return { results: [...results.values()].sort(order), unknown };
}
