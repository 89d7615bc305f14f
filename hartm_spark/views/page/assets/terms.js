// What a query's terms match, by the rules that views/search.py states and sends.

import { DATA } from "./model.js";

const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const TERM = new RegExp(DATA.search.term, "gu");
const UNSPACED = new RegExp(`[${DATA.search.unspaced}]`, "gu");
const ENGLISH_WORD = new RegExp(`^${DATA.search.englishWord}$`);
const NUMBER_RULES = DATA.search.numberRules.map(([pattern, ending]) => [new RegExp(`^${pattern}$`), ending]);
let lemmaForms;

/** The words of a text, in lower case and without accents. */
export const plainWords = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .toLowerCase()
    .match(WORD) ?? [];
export const keyOf = (text) => plainWords(text).join(" ");

/** The words of a query, and its quoted phrases. */
export function termsOf(query) {
  const terms = [...query.matchAll(TERM)].map(([, phrase, word]) => (phrase ?? word).trim());
  return [...new Set(terms.filter(Boolean))];
}

/** For each form of a lemma, all of them. Built on first use. */
function formsByLemma() {
  if (lemmaForms) return lemmaForms;
  const byRow = new Map();
  for (const [form, row] of DATA.index.forms) {
    if (!byRow.has(row)) byRow.set(row, [keyOf(DATA.index.tokens[row])]);
    byRow.get(row).push(keyOf(form));
  }
  lemmaForms = new Map();
  for (const forms of byRow.values())
    for (const form of forms) lemmaForms.set(form, forms.concat(lemmaForms.get(form) ?? []));
  return lemmaForms;
}

function otherNumbers(word) {
  return NUMBER_RULES.filter(([pattern]) => ENGLISH_WORD.test(word) && pattern.test(word))
    .map(([pattern, ending]) => word.match(pattern)[1] + ending)
    .filter((other) => ENGLISH_WORD.test(other) && !DATA.search.falsePlurals.includes([word, other].sort().join(" ")));
}

/** The keys that a term matches: its own, and those with another form of its last word. */
export function keysOf(term) {
  const words = plainWords(term);
  const last = words.pop();
  const forms = last ? new Set([last, ...(formsByLemma().get(last) ?? otherNumbers(last))]) : [];
  return [...forms].map((form) => [...words, form].join(" "));
}

/** A text as `matcherOf` takes it. */
export const searchableText = (text) => ` ${keyOf(keyOf(text).replace(UNSPACED, " $& "))} `;

/** A function that says whether a searchable text has the term. */
export function matcherOf(term) {
  const wanted = term.endsWith("*") ? [searchableText(term).trimEnd()] : keysOf(term).map(searchableText);
  return (text) => wanted.some((one) => text.includes(one));
}
