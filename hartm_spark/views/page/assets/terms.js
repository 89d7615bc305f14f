// What a query's terms match. views/search.py states the rules, sends the patterns, and has the same functions.

import { DATA } from "./model.js";

const TERM = new RegExp(DATA.search.term, "gu");
const WORD = new RegExp(DATA.search.word, "gu");
const WORD_BREAKS = new RegExp(DATA.search.breaks, "gu");
const ACCENTS = new RegExp(DATA.search.accents, "gu");
const ENGLISH_WORD = new RegExp(`^${DATA.search.englishWord}$`);
const FALSE_PLURALS = new RegExp(`^(?:${DATA.search.falsePlurals})$`);
const NUMBER_RULES = DATA.search.numberRules.map(([pattern, ending]) => [new RegExp(`^${pattern}$`), ending]);
let lemmaForms;

/** The same for every letter case of a text. */
export const caseless = (text) =>
  text.normalize("NFD").toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ").replaceAll("i\u0307", "i");

/** The words of a text, without letter case and accents. */
export function plainWords(text) {
  const plain = caseless(text.replace(WORD_BREAKS, " ").normalize("NFKD"));
  return plain.replace(ACCENTS, "").normalize("NFC").replaceAll("’", "'").match(WORD) ?? [];
}

export const keyOf = (text) => plainWords(text).join(" ");

/** A text as `timesIn` takes it. */
export const searchableText = (text) => ` ${keyOf(text)} `;

const standsApartFrom = (word, form) => FALSE_PLURALS.test(word) && !form.startsWith(word);
export const isFalsePlural = (one, other) => standsApartFrom(one, other) || standsApartFrom(other, one);

/** For each form of a lemma, all of them. Built on first use. */
function formsByLemma() {
  if (lemmaForms) return lemmaForms;
  lemmaForms = new Map();
  for (const forms of DATA.index.lemmas)
    for (const form of forms) lemmaForms.set(form, (lemmaForms.get(form) ?? []).concat(forms));
  return lemmaForms;
}

function otherNumbers(word) {
  return NUMBER_RULES.filter(([pattern]) => ENGLISH_WORD.test(word) && pattern.test(word))
    .map(([pattern, ending]) => word.match(pattern)[1] + ending)
    .filter((other) => ENGLISH_WORD.test(other));
}

/** `keys` has that of the text, and then those with another form of its last word. It is empty if there is no word. */
export function termOf(text, { isQuoted = false, isExcluded = false } = {}) {
  const isPrefix = text.endsWith("*");
  const words = plainWords(text);
  const last = words.pop();
  const others = !last || isQuoted || isPrefix ? [] : (formsByLemma().get(last) ?? otherNumbers(last));
  const forms = last ? new Set([last, ...others.filter((other) => !isFalsePlural(last, other))]) : [];
  return { text, keys: [...forms].map((form) => [...words, form].join(" ")), isQuoted, isExcluded, isPrefix };
}

/** The words of a query, and its quoted phrases. Each has its `place` in the query. */
export function termsOf(query) {
  const terms = new Map();
  for (const match of query.matchAll(TERM)) {
    const [whole, minus, phrase, word] = match;
    const term = termOf((phrase ?? word).trim(), { isQuoted: Boolean(phrase), isExcluded: Boolean(minus) });
    const identity = JSON.stringify([term.keys.length ? term.keys : term.text, term.isExcluded, term.isPrefix]);
    const place = [match.index, match.index + whole.length];
    if (term.text && !terms.has(identity)) terms.set(identity, { ...term, place });
  }
  return [...terms.values()];
}

/** Documents cannot be searched for a term with no letter or digit. */
export const termsWithWords = (query) => termsOf(query).filter(({ keys }) => keys.length);
export const wantedTerms = (terms) => terms.filter(({ isExcluded }) => !isExcluded);

/** The query with another text in place of one of its terms. */
export const queryWith = (query, { place: [start, end] }, text) => query.slice(0, start) + text + query.slice(end);

/** How often a searchable text has one of a term's keys. */
export function timesIn(text, key, isPrefix) {
  const wanted = isPrefix ? ` ${key}` : ` ${key} `;
  let times = 0;
  for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + 1)) times += 1;
  return times;
}

/** A function that says whether a searchable text has the term. */
export function matcherOf({ keys, isPrefix }) {
  const wanted = keys.map((key) => (isPrefix ? ` ${key}` : ` ${key} `));
  return (text) => wanted.some((one) => text.includes(one));
}

/** Where a text has the terms, as pairs of a start and an end. They are in order, and do not overlap. */
export function matchesIn(text, terms) {
  const words = [...text.matchAll(WORD)].flatMap(({ 0: written, index }) =>
    plainWords(written).map((word) => ({ word, start: index, end: index + written.length })),
  );
  const phrases = terms.flatMap(({ keys, isPrefix }) => keys.map((key) => ({ parts: key.split(" "), isPrefix })));
  const matches = [];
  words.forEach(({ start }, first) => {
    for (const { parts, isPrefix } of phrases) {
      const isAt = (part, at) => {
        const word = words[first + at]?.word;
        return isPrefix && at === parts.length - 1 ? word?.startsWith(part) : word === part;
      };
      if (!parts.every(isAt)) continue;
      const { end } = words[first + parts.length - 1];
      const before = matches.at(-1);
      if (before && start <= before[1]) before[1] = Math.max(before[1], end);
      else matches.push([start, end]);
    }
  });
  return matches;
}
