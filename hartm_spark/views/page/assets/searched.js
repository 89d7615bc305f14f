// What a search has looked for, and where, in words. It never takes one word for another without saying so.

import { h, joined } from "./elements.js";
import { DATA } from "./model.js";
import { splitFilter } from "./selection.js";
import { queryWith, termsOf, wantedTerms } from "./terms.js";

const TEXT_SEARCHED = { full: "text", snippets: "first words" };
const MOST_FORMS_NAMED = 12;
const OPERATORS = ["AND", "OR", "NOT"];
const NO_OPERATORS = " is searched as a word. A document must have every word, and none with a minus before it.";

const inQuotes = (text) => ["“", h("bdi", text), "”"];

/** A form's key has lost its punctuation: that of "e-mail" in the plural is "e mails". */
const spelledLike = ({ text }, form) =>
  form.includes(" ") ? text.replace(/[\p{L}\p{M}\p{N}]+(?=[^\p{L}\p{M}\p{N}]*$)/u, form.split(" ").at(-1)) : form;

/** As "by title, id and first words". `description` is the collection's. */
export function searchedParts({ titles, text }) {
  const parts = [titles && (DATA.listing.cutsTitles ? "start of the title" : "title"), "id", TEXT_SEARCHED[text]];
  const [last, ...others] = parts.filter(Boolean).reverse();
  return `by ${others.length ? `${others.reverse().join(", ")} and ` : ""}${last}`;
}

/** Where a report would find less than the server. */
export const wholeTextsNote = ({ lacksWholeTexts }) =>
  (lacksWholeTexts || DATA.listing.cutsTitles) &&
  h(
    "p.searched.partly",
    `This file lacks the ${lacksWholeTexts ? "whole texts" : "ends of long titles"}. `,
    h("code", "hartm serve"),
    " searches those too, and may find other documents.",
  );

/** A line for each term that is not simply looked for as it stands. `addressFor` gives the address of another query. */
export function termNotes(query, formsOf, addressFor) {
  const note = (term) => {
    const forms = term.keys.length > 1 ? formsOf(term).map((form) => spelledLike(term, form)) : [];
    const named = [
      joined(forms.slice(0, MOST_FORMS_NAMED).map(inQuotes), ", "),
      forms.length > MOST_FORMS_NAMED && ` and ${forms.length - MOST_FORMS_NAMED} more forms`,
    ];
    const exact = queryWith(query, term, `${term.isExcluded ? "-" : ""}"${term.text}"`);
    const only = (text) => [". ", h("a.link", { href: addressFor(exact) }, text, inQuotes(term.text))];
    if (!term.keys.length) return [inQuotes(term.text), " has no letter or digit to look for in documents."];
    if (term.isExcluded && !forms.length) return ["Without ", inQuotes(term.text), "."];
    if (term.isExcluded) return ["Without ", inQuotes(term.text), " or ", named, only("Leave out only ")];
    if (OPERATORS.includes(term.text) && !term.isQuoted) return [inQuotes(term.text), NO_OPERATORS];
    return forms.length > 0 && [inQuotes(term.text), " also finds ", named, only("Search only for ")];
  };
  return termsOf(query)
    .map(note)
    .map((words) => words && h("p.searched", words));
}

/** A link for each term that is written like a filter, as "tags:php" is. `filters` are those that already apply. */
export function filterOffers(query, { fields }, addressFor, filters = []) {
  const offer = (term) => {
    const address = addressFor({ q: queryWith(query, term, "").trim(), filter: [...filters, term.text] });
    const link = h("a.link", { href: address }, "Filter by ", h("bdi", term.text.replace(":", ": ")));
    return h("p.searched", inQuotes(term.text), " is searched as words. ", link);
  };
  return wantedTerms(termsOf(query))
    .filter(({ text }) => splitFilter(fields, text)?.value)
    .map(offer);
}

/** From the `forms` of a collection's answer. A query may be "constructor". */
export const formsFound = ({ forms = {} }, { text }) => (Object.hasOwn(forms, text) ? forms[text] : []);

/** Links to the query with a guess in place of a term. Nothing is searched for a guess until it is chosen. */
export function guessNote(query, term, guesses, addressFor) {
  const link = (guess) => h("a.link", { href: addressFor(queryWith(query, term, guess)) }, h("bdi", guess));
  return guesses.length > 0 && h("p.searched.guesses", "Did you mean ", joined(guesses.map(link), ", "), "?");
}
