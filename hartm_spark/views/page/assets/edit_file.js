// The reader's edits as a file for `hartm edit --edits`. training/editing/edit_file.py reads it.

import { DATA } from "./model.js";

export const EDIT_FILE_NAME = "edits.yaml";

/** JSON's strings are YAML's too, but for a few characters that YAML forbids or takes for the end of a line. */
const yamlString = (text) =>
  JSON.stringify(text).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
const yamlId = (id) => (/^\w+$/.test(id) ? id : yamlString(id));

const YAML_STEPS = {
  rename: ({ topic, name }) => `rename: {${yamlId(topic)}: ${yamlString(name)}}`,
  merge: ({ topic, target }) => `merge: [[${yamlId(target)}, ${yamlId(topic)}]]`,
  move: ({ topic, target }) => `move: {${yamlId(topic)}: ${yamlId(target)}}`,
  hide: ({ topic, below }) => `hide: [${[topic, ...below].map(yamlId).join(", ")}]`,
};

export const splitsAmong = (edits) => edits.filter(({ kind }) => kind === "split");

export function editCommand(edits) {
  return `hartm edit MODEL ${splitsAmong(edits).length ? "INPUT " : ""}--edits ${EDIT_FILE_NAME} --out NEW`;
}

/** A step for each edit, and one for all the splits, which draft.js takes to come last. */
export function editFileText(edits) {
  const steps = edits.filter(({ kind }) => kind !== "split").map((edit) => YAML_STEPS[edit.kind](edit));
  const splits = splitsAmong(edits).map(({ topic, parts }) => `${yamlId(topic)}: ${parts}`);
  if (splits.length) steps.push(`split: {${splits.join(", ")}}`);
  const heading = [`# ${editCommand(edits)}`, `model: ${DATA.editing.version}`, "edits:"];
  return [...heading, ...steps.map((step) => `  - ${step}`), ""].join("\n");
}
