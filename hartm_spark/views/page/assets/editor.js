// The part of a topic's page where the reader corrects it.

import { isGone } from "./draft.js";
import { editInWords, editsLink, undoButton } from "./edit_notes.js";
import { counted, h } from "./elements.js";
import { DATA, LEVELS, TOPICS, sum } from "./model.js";
import { addEdit, pending } from "./pending.js";

const MOST_PARTS = 10;
const DOCUMENTS_PER_PART = 3; // `hartm edit` needs a distinct document for each part, and some may be copies.
const OUTER_SPACE = /^[\s\p{Cc}]+|[\s\p{Cc}]+$/gu; // all that `hartm edit` would strip from a name

/** Why a split lacks the documents that it needs. Nothing is known without a documents table. */
export function whyTooFewDocuments({ topic, parts }) {
  const node = pending.draft.node(topic);
  const counts = [node, ...node.takesIn].map(({ id }) => TOPICS.get(id).count);
  const enough = counts.includes(null) || sum(counts) >= parts * DOCUMENTS_PER_PART;
  return enough ? null : `${topic} has too few documents to split.`;
}

const optionText = (node) => `${node.id} ${node.newName ?? TOPICS.get(node.id).name}`;

/** A menu of the `[edit, text]` pairs that can be made, or the reason why none can. */
function editMenu(label, options, whyNone, refusalOf = (edit) => pending.draft.refusal(edit)) {
  const possible = options.filter(([edit]) => !refusalOf(edit));
  if (!possible.length) return { refusal: options.length ? refusalOf(options[0][0]) : whyNone };
  const select = h(
    "select",
    possible.map(([, text]) => h("option", text)),
  );
  return { field: h("label.field", h("span", label), select), edit: () => possible[select.selectedIndex][0] };
}

function renameFields(topic, node) {
  const box = h("textarea", { rows: 1, required: "" }, node.newName ?? topic.name);
  const name = () => (box.value.toWellFormed?.() ?? box.value).replace(OUTER_SPACE, "");
  box.addEventListener("input", () => box.setCustomValidity(name() ? "" : "Give it a name."));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  });
  return {
    refusal: pending.draft.refusal({ kind: "rename", topic: topic.id }),
    field: h("label.field", h("span", "New name"), box),
    edit: () => name() !== node.keptName && { kind: "rename", topic: topic.id, name: name() },
  };
}

function mergeFields(topic, node) {
  const distances = new Map(topic.related);
  const distanceOf = ({ id }) => distances.get(id) ?? 2;
  const options = pending.draft
    .onLevel(topic.level)
    .filter((other) => other !== node)
    .sort((a, b) => distanceOf(a) - distanceOf(b))
    .map((other) => [{ kind: "merge", topic: topic.id, target: other.id }, optionText(other)]);
  return {
    ...editMenu("Merge it into (the most alike come first)", options, "It is the only topic of its level."),
    effect: "That topic keeps its id, and takes this one's documents, parents and subtopics.",
  };
}

function splitFields(topic, node) {
  const options = Array.from({ length: MOST_PARTS - 1 }, (_, at) => at + 2).map((parts) => [
    { kind: "split", topic: topic.id, parts },
    counted(parts, "part"),
  ]);
  return {
    ...editMenu("Split it into", options, null, (edit) => pending.draft.refusal(edit) ?? whyTooFewDocuments(edit)),
    effect: [
      "The parts are found in the documents. You will see them in the new model, with new ids and names.",
      Boolean(node.newName) && ` None keeps the name “${node.newName}”.`,
    ],
  };
}

function moveFields(topic, node) {
  const options = pending.draft
    .onLevel(topic.level - 1)
    .filter((parent) => node.parents.size > 1 || !node.parents.has(parent))
    .map((parent) => [{ kind: "move", topic: topic.id, target: parent.id }, optionText(parent)]);
  return {
    ...editMenu("Move it under", options, "There is no other parent."),
    effect: "It gets this one parent, and its documents go with it.",
  };
}

function hideFields(topic) {
  const alone = { kind: "hide", topic: topic.id, below: [] };
  const below = pending.draft.branchBelow(topic.id);
  const effect =
    topic.level === LEVELS.length
      ? "Its documents become unclear: they stay in the table, and leave the counts and the comparisons."
      : "Subtopics that stay keep their documents. Those of a hidden leaf become unclear, and leave the counts.";
  if (!below.length) return { refusal: pending.draft.refusal(alone), edit: () => alone, effect };
  const options = [
    [alone, "Keep them, under the most similar topics"],
    [{ ...alone, below }, "Hide them too"],
  ];
  return { ...editMenu(`It alone holds ${counted(below.length, "topic")}`, options), effect };
}

const EDIT_FIELDS = {
  Rename: renameFields,
  Merge: mergeFields,
  Split: splitFields,
  Move: moveFields,
  Hide: hideFields,
};

function editForm(action, topic, close) {
  const { refusal, field, effect, edit } = EDIT_FIELDS[action](topic, pending.draft.node(topic.id));
  // With the link's name, it hands the focus to the link when the page is drawn again.
  const add = h("button.button.primary", { "data-control": "edits link" }, "Add to the edits");
  const submit = (event) => {
    event.preventDefault();
    if (!edit()) return close();
    add.focus();
    addEdit(edit());
  };
  const cancel = h("button.button", { type: "button", onclick: close }, refusal ? "Close" : "Cancel");
  return h(
    "form.card",
    { "aria-label": action, onsubmit: submit, onkeydown: ({ key }) => key === "Escape" && close() },
    refusal
      ? h("div.fields", h("p.what.refusal", { role: "alert" }, refusal), cancel)
      : [h("div.fields", field, add, cancel), effect && h("p.detail", effect)],
  );
}

function editButtons(topic, node) {
  if (isGone(node)) return null;
  const onlyRenames = DATA.editing.onlyRenames || topic.background;
  const actions = onlyRenames
    ? ["Rename"]
    : Object.keys(EDIT_FIELDS).filter((one) => one !== "Move" || topic.level > 1);
  const holder = h("div");
  const show = (button, open) => {
    for (const one of buttons) one.setAttribute("aria-expanded", open && one === button);
    holder.replaceChildren(open ? editForm(button.textContent, topic, () => show(button, false)) : "");
    const first = holder.querySelector("textarea, select, button");
    (first ?? button).focus();
    first?.select?.();
  };
  const toggle = ({ target }) => show(target, target.getAttribute("aria-expanded") === "false");
  const buttons = actions.map((action) =>
    h("button.button", { type: "button", "aria-expanded": false, "data-control": action, onclick: toggle }, action),
  );
  return [h("div.actions", { role: "group", "aria-label": "Correct this topic" }, buttons), holder];
}

function pendingNote(topic) {
  const own = pending.draft.edits.filter((edit) => [edit.topic, edit.target, ...(edit.below ?? [])].includes(topic.id));
  const item = (edit) => h("li", h("span.what", editInWords(edit)), undoButton(edit, "Rename"));
  return (
    own.length > 0 &&
    h(
      "div.notice.planned",
      h("ul", own.map(item)),
      h("p", "The figures here are the model's, without your edits. ", editsLink()),
    )
  );
}

export function topicEditor(topic) {
  return h("div.editor", editButtons(topic, pending.draft.node(topic.id)), pendingNote(topic));
}
