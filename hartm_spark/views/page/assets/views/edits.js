// The reader's edits in order, and the file that takes them to `hartm edit`.

import { EDIT_FILE_NAME, editCommand, editFileText, splitsAmong } from "../edit_file.js";
import { editInWords, undoButton } from "../edit_notes.js";
import { card, counted, h } from "../elements.js";
import { DATA } from "../model.js";
import { keepEdits, pending } from "../pending.js";

/** The tab's name, with a count that follows the edits. */
export function editsTabName() {
  const count = h("span.edit-count");
  const show = () => count.replaceChildren(pending.draft.edits.length || "");
  addEventListener("edited", show);
  show();
  return ["Edits", count];
}

export function editsPage() {
  const { edits } = pending.draft;
  if (!edits.length) return h("article.reading", h("h1", "Edits"), noEditsNote());
  return h(
    "article.reading",
    h("h1", counted(edits.length, "edit")),
    h("p.facts", "The model does not change. Download the edits, and hartm edit makes a new model with them."),
    pending.storageDenied &&
      h(
        "p.warning",
        "This browser does not let the page store your edits. Download them before you close or reload it.",
      ),
    editListCard(edits),
    editFileCard(edits),
  );
}

function noEditsNote() {
  const how = DATA.editing.onlyRenames
    ? "Rename a topic on its page. A model of this kind takes no other edits."
    : "Rename, merge, split, move or hide a topic on its page, or take a cure from the Quality view.";
  return h("p.facts", `You have made none. ${how}`);
}

function editListCard(edits) {
  const row = (edit) =>
    h("li.row", h("span.what", editInWords(edit)), undoButton(edit, edit === edits.at(-1) ? "undo last" : "undo"));
  const undoAll = () => confirm(`Undo all ${edits.length} edits?`) && keepEdits([]);
  return card(
    "edit-list",
    "In the order that you made them",
    splitsAmong(edits).length > 0 && "splits are carried out last",
    h("ol.rows", edits.map(row)),
    edits.length > 1 && h("button.more", { type: "button", onclick: undoAll }, "Undo all"),
  );
}

function editFileCard(edits) {
  const text = editFileText(edits);
  const download = {
    href: `data:application/yaml;charset=utf-8,${encodeURIComponent(text)}`,
    download: EDIT_FILE_NAME,
    onclick: () => (pending.atRisk = false),
  };
  return card(
    "edit-file",
    "Make the new model",
    `for version ${DATA.editing.version} only`,
    h("p", h("a.button.primary", download, `Download ${EDIT_FILE_NAME}`)),
    h("code.command", editCommand(edits)),
    h(
      "p.detail",
      "MODEL is this model's folder, and NEW a folder for the new one. ",
      splitsAmong(edits).length > 0 && "A split reads the documents again: INPUT is what the model was trained on.",
    ),
    h("details", h("summary", "The file's text"), h("pre.command", text)),
  );
}
