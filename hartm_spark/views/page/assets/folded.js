// A part of a view that waits for a click, and is still open when the reader comes back.

import { memory } from "./address.js";
import { h } from "./elements.js";

export function folded(name, summary, ...children) {
  const { opened } = memory();
  const ontoggle = (event) => (opened[name] = event.target.open);
  return h("details", { open: opened[name] ? "" : null, ontoggle }, h("summary", summary), children);
}
