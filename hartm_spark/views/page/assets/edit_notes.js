// How the views speak of an edit, and undo it.

import { addressOf, topicAddress } from "./address.js";
import { counted, h, joined, tint } from "./elements.js";
import { TOPICS } from "./model.js";
import { editsWithout, keepEdits, pending } from "./pending.js";

/** With the name that the model has, and no marks. */
function editedTopicLink(id) {
  const topic = TOPICS.get(id);
  const label = [h("span.id", id), " ", h("span.name", h("bdi", topic.name))];
  return h("a.topic", { href: topicAddress(topic), style: tint(topic) }, label);
}

/** `show` turns an id into what the reader sees of that topic. */
export function editInWords({ kind, topic, target, name, below, parts }, show = editedTopicLink) {
  if (kind === "rename") return ["Rename ", show(topic), " to “", h("bdi.given", name), "”"];
  if (kind === "merge") return ["Merge ", show(topic), " into ", show(target)];
  if (kind === "move") return ["Move ", show(topic), " under ", show(target)];
  if (kind === "split") return ["Split ", show(topic), ` into ${parts} parts`];
  const branch = below.length > 0 && [` with ${counted(below.length, "topic")} below it: `, joined(below, ", ")];
  return ["Hide ", show(topic), branch];
}

export const editNumber = (edit) => pending.draft.edits.indexOf(edit) + 1;

/** It says beforehand which later edits go too. `control` names it for the focus, as in `choices`. */
export function undoButton(edit, control) {
  const left = editsWithout(edit);
  const dependent = pending.draft.edits.filter((one) => one !== edit && !left.includes(one)).map(editNumber);
  const also = dependent.length > 0 ? `, and with it ${dependent.join(", ")}` : "";
  return h(
    "button.button.undo",
    { type: "button", "data-control": control, onclick: () => keepEdits(left) },
    `Undo edit ${editNumber(edit)}${also}`,
  );
}

export function editsLink() {
  const attributes = { href: addressOf("edits"), "data-control": "edits link" };
  return h("a.link", attributes, "Review and download your edits →");
}
