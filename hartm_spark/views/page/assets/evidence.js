// Links from a figure to the documents behind it.

import { addressOf } from "./address.js";
import { collection } from "./collection.js";
import { h } from "./elements.js";

/** `evidence` has any of topic, from, to and filter. A report that is too large to list its documents has no link. */
export function documentsLink(evidence, text, about) {
  if (!collection) return text;
  const title = `List the documents of ${about}`;
  return h("a.link.behind", { href: addressOf("documents", evidence), title, "aria-label": `${text}. ${title}` }, text);
}

/** `how` begins the sentence, as in "Choose a figure". */
export function documentsHint(how) {
  if (!collection) return "hartm serve lists the documents behind each figure.";
  return `${how} to list the documents that are mainly in the topic. A share also counts its part in all the others.`;
}
