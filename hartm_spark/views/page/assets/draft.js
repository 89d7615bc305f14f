// The tree as the reader's edits would leave it, and which further edits `hartm edit` would take.
//
// An edit is one of these, with topics as ids:
//   {kind: "rename", topic, name}   {kind: "merge", topic, target}   {kind: "move", topic, target}
//   {kind: "hide", topic, below}    {kind: "split", topic, parts}
//
// The rules are those of training/editing/apply.py. Two results need the model's words, so the page counts on neither.
// A hidden topic's orphans get the most similar parent: here they have none. A split deals out the subtopics: here
// the splits come after all other edits, and their parts cannot be edited.

import { DATA, LEVELS, edgesAt, sum } from "./model.js";

// The model's own edges. The slider changes only what is shown.
const OWN_EDGES = LEVELS.flatMap((level) => edgesAt(level, DATA.levels[level - 1].threshold));
const KEPT_NAMES = new Set(DATA.editing.keptNames);

function draftNode({ id, level, name, background }) {
  return {
    id,
    level,
    background,
    parents: new Set(),
    children: new Set(),
    keptName: KEPT_NAMES.has(id) ? name : null, // A name that a person gave outlasts a merge.
    newName: null,
    mergedInto: null,
    takesIn: [],
    movedUnder: null,
    hidden: false,
    parts: 1,
  };
}

function linkNodes(parent, child) {
  parent.children.add(child);
  child.parents.add(parent);
}

function unlinkParents(node) {
  for (const parent of node.parents) parent.children.delete(node);
  node.parents.clear();
}

function unlinkNode(node) {
  unlinkParents(node);
  for (const child of node.children) child.parents.delete(node);
  node.children.clear();
}

export const isGone = (node) => node.hidden || node.mergedInto !== null;
/** The node, or the one that it ends up in through merges. */
export const mergedNode = (node) => (node.mergedInto ? mergedNode(node.mergedInto) : node);
/** How many subtopics it is sure to have, with the parts of those that are split. */
const sureSubtopics = (node) => sum([...node.children].map((child) => child.parts));

/** Why a topic can be named in no further edit. */
function whyGone(node) {
  if (node.mergedInto) return `${node.id} is to be merged into ${mergedNode(node).id}.`;
  return node.hidden ? `${node.id} is to be hidden.` : null;
}

const whySplit = (node) =>
  node.parts > 1 ? `${node.id} is to be split. Its parts can be edited in the new model.` : null;

/** Why these parents cannot do without these nodes. A parent needs a subtopic, and each part of a split one does. */
function whyNeeded(parents, leaving) {
  for (const parent of parents) {
    const left = sum([...parent.children].filter((child) => !leaving.includes(child)).map((child) => child.parts));
    if (left >= parent.parts) continue;
    if (parent.parts > 1) return `${parent.id} needs a subtopic for each of the ${parent.parts} parts of its split.`;
    return `${parent.id} would have no subtopic of its own left. Hide or merge ${parent.id} first.`;
  }
  return null;
}

export class EditDraft {
  /** Makes the edits in turn. `this.edits` has those that could be made after the ones before them. */
  constructor(edits) {
    this.nodes = new Map(DATA.topics.map((topic) => [topic.id, draftNode(topic)]));
    for (const { parent, child } of OWN_EDGES) linkNodes(this.node(parent.id), this.node(child.id));
    this.edits = [];
    for (const edit of edits) if (!this.refusal(edit)) this.#make(edit);
  }

  node(id) {
    return this.nodes.get(id);
  }

  onLevel(level) {
    return [...this.nodes.values()].filter((node) => node.level === level && !isGone(node) && !node.background);
  }

  /** The ids of the topics below this one that lie under nothing else. */
  branchBelow(id) {
    const branch = new Set([this.node(id)]);
    // A set's loop also visits what is added meanwhile, so this goes down level by level.
    for (const node of branch) {
      for (const child of node.children) if ([...child.parents].every((one) => branch.has(one))) branch.add(child);
    }
    return [...branch].slice(1).map((node) => node.id);
  }

  /** Why this edit cannot come next, or null if it can. */
  refusal({ kind, topic, target, below = [], parts }) {
    const node = this.node(topic);
    const other = this.node(target);
    const branch = [topic, ...below].map((id) => this.node(id));
    const gone = [...branch, other].filter(Boolean).map(whyGone).find(Boolean);
    if (gone) return gone;
    if (kind === "rename") return whySplit(node);
    if (DATA.editing.onlyRenames || node.background) return "It can only be renamed.";
    if (kind === "merge") return this.#whyNoMerge(node, other);
    if (kind === "move") return this.#whyNoMove(node, other);
    if (kind === "hide") return this.#whyNoHiding(branch);
    return this.#whyNoSplit(node, parts);
  }

  #whyNoMerge(node, into) {
    if (node === into) return "The two are one topic already.";
    const common = [...node.parents].filter((parent) => into.parents.has(parent));
    return whySplit(node) ?? whySplit(into) ?? whyNeeded(common, [node]);
  }

  #whyNoMove(node, parent) {
    const others = [...node.parents].filter((one) => one !== parent);
    if (node.movedUnder && node.parents.has(parent) && !others.length)
      return `It is to move under ${parent.id} already.`;
    return whyNeeded(others, [node]);
  }

  #whyNoHiding(branch) {
    const last = branch.find(({ level }) => this.onLevel(level).every((node) => branch.includes(node)));
    if (last) return `Level ${last.level} would have no topic left.`;
    const above = branch.flatMap((node) => [...node.parents]).filter((parent) => !branch.includes(parent));
    return branch.map(whySplit).find(Boolean) ?? whyNeeded(above, branch);
  }

  #whyNoSplit(node, parts) {
    if (node.parts > 1) return whySplit(node);
    if (parts > DATA.editing.words) return "The model has too few words.";
    if (node.level === LEVELS.length || sureSubtopics(node) >= parts) return null;
    return `Each part needs a subtopic, and ${node.id} has ${sureSubtopics(node)}. Split a subtopic first.`;
  }

  #make(edit) {
    const node = this.node(edit.topic);
    const other = this.node(edit.target);
    if (edit.kind === "rename") node.keptName = node.newName = edit.name;
    if (edit.kind === "split") node.parts = edit.parts;
    if (edit.kind === "merge") this.#merge(node, other);
    if (edit.kind === "move") {
      unlinkParents(node);
      linkNodes(other, node);
      node.movedUnder = other;
    }
    if (edit.kind === "hide") {
      for (const id of [edit.topic, ...edit.below]) {
        unlinkNode(this.node(id));
        this.node(id).hidden = true;
      }
    }
    this.edits.push(edit);
  }

  #merge(node, into) {
    for (const parent of node.parents) linkNodes(parent, into);
    for (const child of node.children) linkNodes(into, child);
    unlinkNode(node);
    node.mergedInto = into;
    into.takesIn.push(node, ...node.takesIn);
    if (into.keptName === null) into.keptName = into.newName = node.keptName;
  }
}
