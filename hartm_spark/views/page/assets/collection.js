// The documents behind the page. The served page asks the JSON API; the one-file report answers the same questions,
// in the same shapes, from the catalogue that it holds. Views use `collection`, which is null if there is neither.

import { queryString } from "./address.js";
import { embeddedCollection } from "./catalogue.js";
import { DATA } from "./model.js";
import { waitingText } from "./progress.js";
import { documentFault, selectionFault } from "./selection.js";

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
    map: (selection) => askIndex("map", selection),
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

/** A bad question is refused before it is put to either, and so in the same words. */
function withChecks(answers) {
  const checked = (answer, faultOf) => async (question) => {
    const fault = faultOf(question);
    if (fault) throw new Refusal(fault);
    return answer(question);
  };
  return {
    ...answers,
    list: checked(answers.list, selectionFault),
    search: checked(answers.search, selectionFault),
    map: answers.map && checked(answers.map, selectionFault),
    document: checked(answers.document, documentFault),
  };
}

export const collection = DATA.served
  ? withChecks(servedCollection())
  : DATA.catalogue && withChecks(embeddedCollection());
