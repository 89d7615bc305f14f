// Search: from a query to tokens of the vocabulary, and from those to topics. page/word_index.py makes the index.

import { DATA, TOPICS } from "./model.js";
import { isFalsePlural, matcherOf, searchableText, termOf, termsOf, wantedTerms } from "./terms.js";

const MOST_GUESSES = 5;
const LEAST_MISSPELT = 4; // letters. A shorter word is one letter away from too many others.
const PART_OF_TOKEN = 0.3; // What a word counts for where it is only a part of a phrase or a tag.
const OTHER_FORM = 0.7;
const MOST_HOLDERS = 10;
const LEAST_HOLDER = 0.02; // of the best one's score
let tables;

/** The vocabulary as it is searched, and the topics that show each token. Built on first use. */
function lookupTables() {
  if (tables) return tables;
  const texts = DATA.index.tokens.map(searchableText);
  const lowerCase = DATA.index.tokens.map((token) => token.toLowerCase());
  tables = { texts, lowerCase, whole: new Set(texts), shownBy: new Map() };
  // The index keeps only a token's best topics, and a topic should also be found by each token that its page shows.
  for (const topic of DATA.topics) {
    for (const [token, probability] of [...topic.words, ...topic.tokens.flatMap(([, tokens]) => tokens)]) {
      if (!tables.shownBy.has(token)) tables.shownBy.set(token, []);
      tables.shownBy.get(token).push({ topic, probability });
    }
  }
  return tables;
}

/** The tokens that a term stands for, as pairs of a row and a weight. */
function tokensFor(term) {
  const { texts, lowerCase } = lookupTables();
  const isIn = matcherOf(term);
  const typed = term.text.toLowerCase();
  const isWhole = (text) => (term.isPrefix ? !text.trim().includes(" ") : term.keys.includes(text.trim()));
  const found = [];
  texts.forEach((text, row) => {
    if (lowerCase[row] === typed) found.push([row, 1]);
    else if (isIn(text)) found.push([row, isWhole(text) ? OTHER_FORM : PART_OF_TOKEN]);
  });
  return found;
}

/** A name that only lists top words is found through those words, and ranked by their probabilities. */
const isWordList = (name) =>
  name.split(", ").every((part) => termOf(part).keys.some((key) => lookupTables().whole.has(` ${key} `)));
const ownNameOf = (topic) => (topic.nameKey ??= isWordList(topic.name) ? "" : searchableText(topic.name));
const isIdOf = (topic, term) => topic.id.toLowerCase() === term.text.toLowerCase();

/** For each topic that has the term: its best p(w|t), and the tokens that matched. A name or an id counts for more. */
function hitsFor(term) {
  const hits = new Map();
  const hit = (topic, score, token) => {
    const before = hits.get(topic) ?? { score: 0, tokens: [] };
    if (token) before.tokens[score > before.score ? "unshift" : "push"](token);
    hits.set(topic, { score: Math.max(score, before.score), tokens: before.tokens });
  };
  const isIn = matcherOf(term);
  for (const topic of DATA.topics) {
    if (isIdOf(topic, term)) hit(topic, 100);
    if (isIn(ownNameOf(topic))) hit(topic, 1);
  }
  for (const [row, weight] of tokensFor(term)) {
    const token = DATA.index.tokens[row];
    const pairs = DATA.index.topics[row];
    for (let at = 0; at < pairs.length; at += 2)
      hit(DATA.topics[pairs[at]], weight * Math.exp(-pairs[at + 1] / 10), token);
    for (const { topic, probability } of lookupTables().shownBy.get(token) ?? [])
      hit(topic, weight * probability, token);
  }
  return hits;
}

/** The topics that have a term as their id, in their name, or among the tokens that their page shows. */
function topicsShowing(term) {
  const isIn = matcherOf(term);
  const shown = tokensFor(term).flatMap(([row]) => lookupTables().shownBy.get(DATA.index.tokens[row]) ?? []);
  const named = DATA.topics.filter((topic) => isIdOf(topic, term) || isIn(searchableText(topic.name)));
  return [...named, ...shown.map(({ topic }) => topic)];
}

/** Terms in a row, as one. Only the last has its other forms. */
function termsAsPhrase(terms) {
  const last = terms.at(-1);
  const start = terms.slice(0, -1).flatMap(({ keys }) => keys.slice(0, 1));
  const text = terms.map((term) => term.text).join(" ");
  return { ...last, text, keys: last.keys.map((key) => [...start, key].join(" ")) };
}

/**
 * The topics for a query. First come those that have it whole, then those with most of its terms, then the likeliest.
 * `unknown` has the terms that no topic has, `divided` the phrases that were looked up word by word for that reason.
 */
export function findTopics(query) {
  const given = termsOf(query);
  const divided = wantedTerms(given).filter((term) => /\s/.test(term.text) && !hitsFor(term).size);
  const wordsOfPhrase = ({ text }) => text.split(/\s+/).map((word) => termOf(word, { isQuoted: true }));
  const terms = wantedTerms(given).flatMap((term) => (divided.includes(term) ? wordsOfPhrase(term) : [term]));
  const phrases = terms.slice(1).map((term, at) => termsAsPhrase([terms[at], term]));
  if (terms.length > 2) phrases.push(termsAsPhrase(terms));
  const results = new Map();
  const unknown = [];
  for (const term of [...phrases, ...terms]) {
    const hits = hitsFor(term);
    if (terms.includes(term) && !hits.size) unknown.push(term);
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
  const excluded = new Set(given.filter(({ isExcluded }) => isExcluded).flatMap(topicsShowing));
  const asOne = terms.length ? hitsFor(termsAsPhrase(terms)) : new Map();
  const whole = ({ topic }) => asOne.get(topic)?.score ?? 0;
  const order = (a, b) =>
    a.topic.background - b.topic.background || whole(b) - whole(a) || b.terms - a.terms || b.score - a.score;
  return { results: [...results.values()].sort(order), unknown, divided, excluded };
}

/** The topics that hold more of a search's documents than their size explains, by their terms of the KL divergence. */
export function topicsHolding({ counts, total }) {
  const scored = Object.entries(counts).map(([id, count]) => {
    const topic = TOPICS.get(id);
    const seen = count / total;
    return { topic, score: seen * Math.log(seen / (topic.count / DATA.documents)) };
  });
  scored.sort((a, b) => b.score - a.score || DATA.topics.indexOf(a.topic) - DATA.topics.indexOf(b.topic));
  const telling = scored.filter(({ score }) => score > Math.max(0, LEAST_HOLDER * scored[0].score));
  return telling.slice(0, MOST_HOLDERS).map(({ topic }) => topic);
}

/** A term's other forms that the vocabulary or a topic's name has. */
export function formsInTopics({ keys }) {
  const texts = [...lookupTables().texts, ...DATA.topics.map((topic) => searchableText(topic.name))];
  return keys.slice(1).filter((key) => texts.some(matcherOf({ keys: [key] })));
}

/** Whether one letter more, less or other, or two that change places, make one word into the other. */
function isOneSlipFrom(one, other) {
  let at = 0;
  while (at < one.length && one[at] === other[at]) at += 1;
  const goOnAlike = (skipped, otherSkipped) => one.slice(at + skipped) === other.slice(at + otherSkipped);
  const areSwapped = one[at] === other[at + 1] && one[at + 1] === other[at] && goOnAlike(2, 2);
  return areSwapped || goOnAlike(1, 1) || goOnAlike(1, 0) || goOnAlike(0, 1);
}

/** For a word that nothing has: the vocabulary's that begin with it or are a slip away, the likeliest first. */
export function guessesFor({ keys: [key], isQuoted, isPrefix }) {
  if (!key || key.length < 2 || isQuoted || isPrefix) return [];
  const isNear = (word) => word.startsWith(key) || (key.length >= LEAST_MISSPELT && isOneSlipFrom(key, word));
  const rarity = (row) => Math.min(...DATA.index.topics[row].filter((_, at) => at % 2), Number.MAX_VALUE);
  const rows = lookupTables().texts.flatMap((text, row) => {
    const word = text.trim();
    const isShortened = key.startsWith(word) && isFalsePlural(key, word);
    return !word.includes(" ") && isNear(word) && !isShortened ? [row] : [];
  });
  const tokens = rows.sort((a, b) => rarity(a) - rarity(b)).map((row) => DATA.index.tokens[row]);
  return [...new Set(tokens)].slice(0, MOST_GUESSES);
}
