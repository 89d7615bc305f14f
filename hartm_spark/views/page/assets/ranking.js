// Search in the documents of a report, with the matches and the BM25 scores that SQLite gives the server.

import { DATA, sum } from "./model.js";
import { matcherOf, plainWords, timesIn, wantedTerms } from "./terms.js";

const BM25_K1 = 1.2;
const BM25_B = 0.75;
const LEAST_IDF = 1e-6;
const DERIVED_ID = new RegExp(DATA.search.derivedId);

export function textSearch(documents) {
  const texts = documents.map(({ id, title, snippet }) => {
    const parts = [DERIVED_ID.test(id) ? "" : id, title, snippet].map(plainWords);
    const [ofId, ofTitle, body] = parts.map((words) => ` ${words.join(" ")} `);
    const heading = `${ofId}|${ofTitle}`; // No phrase goes on from one part into the next.
    return { heading, body, length: sum(parts.map((words) => words.length)) };
  });
  const meanLength = sum(texts.map(({ length }) => length)) / texts.length;

  /** For each document, whether it has the term. */
  function having(term) {
    const isIn = matcherOf(term);
    return texts.map(({ heading, body }) => isIn(heading) || isIn(body));
  }

  function matches(terms) {
    const found = terms.map(having);
    return texts.map((_, at) => terms.length > 0 && terms.every((term, own) => found[own][at] !== term.isExcluded));
  }

  function scores(terms) {
    const totals = new Float64Array(texts.length);
    for (const { keys, isPrefix } of wantedTerms(terms)) {
      for (const key of keys) {
        const counts = texts.map(
          ({ heading, body }) =>
            DATA.search.headingWeight * timesIn(heading, key, isPrefix) + timesIn(body, key, isPrefix),
        );
        const hits = counts.filter(Boolean).length;
        const idf = Math.log((texts.length - hits + 0.5) / (hits + 0.5));
        counts.forEach((count, at) => {
          const norm = BM25_K1 * (1 - BM25_B + (BM25_B * texts[at].length) / meanLength);
          if (count) totals[at] += (idf > 0 ? idf : LEAST_IDF) * ((count * (BM25_K1 + 1)) / (count + norm));
        });
      }
    }
    const asTyped = matches(wantedTerms(terms).map((term) => ({ ...term, keys: term.keys.slice(0, 1) })));
    // In the server's precision, so that the same documents tie.
    return Float32Array.from(totals, (total, at) => Math.fround(total) + DATA.search.asTyped * asTyped[at]);
  }

  /** For each term, its other forms that some document has. */
  function forms(terms) {
    const occurs = (key) => having({ keys: [key] }).includes(true);
    const pairs = terms.map(({ text, keys }) => [text, keys.slice(1).filter(occurs)]);
    return Object.fromEntries(pairs.filter(([, others]) => others.length));
  }

  return { matches, scores, forms };
}
