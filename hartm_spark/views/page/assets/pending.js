// The reader's edits. The browser keeps them for this version of this model, and nothing is sent anywhere.

import { adjust } from "./address.js";
import { EditDraft } from "./draft.js";
import { DATA, TOPICS } from "./model.js";

const EDITS_KEY = `hartm-edits-${DATA.editing.version}`;

export const pending = {
  draft: storedDraft(),
  atRisk: false, // whether some edits are neither stored nor downloaded
  storageDenied: false,
};

function storedDraft() {
  try {
    const draft = new EditDraft(JSON.parse(localStorage.getItem(EDITS_KEY)) ?? []);
    return hasBeenApplied(draft) ? new EditDraft([]) : draft;
  } catch {
    return new EditDraft([]); // Storage is denied, or holds something else.
  }
}

/** Names are no part of a version, so a model that was only renamed finds the edits that made it. */
function hasBeenApplied(draft) {
  const hasItsName = (id) => DATA.editing.keptNames.includes(id) && draft.node(id).newName === TOPICS.get(id).name;
  return draft.edits.every(({ kind, topic }) => kind === "rename" && hasItsName(topic));
}

function showDraft(draft) {
  pending.draft = draft;
  dispatchEvent(new Event("edited"));
  adjust({});
}

export function keepEdits(edits) {
  const draft = new EditDraft(edits);
  try {
    if (draft.edits.length) localStorage.setItem(EDITS_KEY, JSON.stringify(draft.edits));
    else localStorage.removeItem(EDITS_KEY);
    pending.storageDenied = false;
  } catch {
    pending.storageDenied = true;
  }
  pending.atRisk = pending.storageDenied && draft.edits.length > 0;
  showDraft(draft);
}

export const addEdit = (edit) => keepEdits([...pending.draft.edits, edit]);

/** What is left without this edit, and without the later ones that cannot be made without it. */
export const editsWithout = (edit) => new EditDraft(pending.draft.edits.filter((one) => one !== edit)).edits;

// Another tab of the same model may change them, also while this page is frozen in the browser's history.
addEventListener("storage", ({ key }) => key === EDITS_KEY && showDraft(storedDraft()));
addEventListener("pageshow", ({ persisted }) => persisted && !pending.storageDenied && showDraft(storedDraft()));

addEventListener("beforeunload", (event) => {
  if (pending.atRisk) event.preventDefault();
});
