// The weak topics with their cures, how training converged, and how the levels score.

import { convergenceChart } from "../charts.js";
import { isGone, mergedNode } from "../draft.js";
import { editInWords, editsLink, undoButton } from "../edit_notes.js";
import { whyTooFewDocuments } from "../editor.js";
import { card, counted, h, joined, number, shortList, tint, topicLink } from "../elements.js";
import { DATA, TOPICS } from "../model.js";
import { addEdit, pending } from "../pending.js";
import { waitingNote } from "../progress.js";

const SCORES = [
  ["perplexity", "Perplexity", "On the training documents, in the last pass. Lower is better."],
  ["held_out_perplexity", "Held-out perplexity", "On documents kept out of training. Lower is better."],
  ["stability", "Stability", "How surely another training finds the same topics, from 0 to 1. Higher is better."],
  ["diversity", "Diversity", "The share of the top words that are distinct. Higher is better."],
  ["phi_sparsity", "Sparsity of Φ", "The share of word probabilities that are next to nothing."],
  ["kernel_size", "Kernel size", "How many words belong mainly to one topic: its kernel."],
  ["purity", "Purity", "How much of a topic its kernel covers. Higher is better."],
  ["contrast", "Contrast", "How surely a kernel word points to its topic. Higher is better."],
  [
    "hellinger_phi",
    "Distance to the level above",
    "How far parents are from the mixtures of their children. Lower is better.",
  ],
  ["parents_per_child", "Parents per topic", "1 in a strict tree."],
];

export function qualityPage() {
  const curves = DATA.levels.map(
    ({ history }, at) =>
      history.length > 0 &&
      card(
        "curve",
        `Level ${at + 1}`,
        `perplexity over ${number(history.length)} ${history.length === 1 ? "pass" : "passes"}`,
        convergenceChart(history),
      ),
  );
  const fewAreWeak = DATA.weakTopics.length < 3; // The curves go into the shorter column.
  return h(
    "article",
    h("h1", "Quality"),
    h("p.facts", "What deserves a second look and how to cure it, how the levels score, and how training converged."),
    DATA.stability && h("p.facts.stability", DATA.stability),
    DATA.warnings.map((warning) => h("p.warning", warning.charAt(0).toUpperCase() + warning.slice(1))),
    h(
      "div.split.even",
      h(
        "div.wide",
        weakTopicsCard(),
        waitingNote("Any topics that have no documents"),
        hiddenCard(),
        fewAreWeak && curves,
      ),
      h("div.wide", card("scores", "Scores", null, scoresTable()), !fewAreWeak && curves),
    ),
  );
}

/** A cure as it stands after the reader's edits: the topic that it leads to may have been merged into another. */
function currentCure(cure) {
  const target = cure.target && mergedNode(pending.draft.node(cure.target)).id;
  const edit = target ? { ...cure, target } : cure;
  const refusal = pending.draft.refusal(edit) ?? (edit.kind === "split" && whyTooFewDocuments(edit));
  return refusal && edit.parts > 2 ? currentCure({ ...cure, parts: edit.parts - 1 }) : { edit, refusal };
}

/** The words and the button come from one edit, so they cannot name different topics. */
function cureRow(topic, cure, control) {
  const made = pending.draft.edits.findLast((edit) => edit.kind === cure.kind && edit.topic === cure.topic);
  if (!made && isGone(pending.draft.node(topic))) return null;
  const { edit, refusal } = made ? { edit: made } : currentCure(cure);
  if (refusal) return h("p.cure.detail", `No ${cure.kind} for now. ${refusal}`);
  const words = editInWords(edit, (id) => (id === topic ? "it" : topicLink(TOPICS.get(id))));
  const attributes = {
    type: "button",
    "aria-label": `Add to the edits: ${h("span", editInWords(edit, String)).textContent}`,
    "data-control": control,
    onclick: () => addEdit(edit),
  };
  const button = made ? undoButton(made, control) : h("button.button", attributes, "Add to the edits");
  return h("p.cure", h("span.what", words), button);
}

/** The topic that a reason names is linked where it is named, apart from the one that the cure names. */
const reasonWithLink = (reason, other) =>
  other ? reason.split(other).flatMap((text, at) => [at > 0 && topicLink(TOPICS.get(other)), text]) : reason;

function weakTopicRow({ topic, weaknesses }) {
  const weakness = ({ kind, reason, advice, other, cure }) =>
    h(
      "div.weakness",
      h("p", h("strong", `${kind}. `), reasonWithLink(reason, other), " ", advice),
      cure && cureRow(topic, cure, `cure ${topic} ${kind}`),
    );
  return h(
    "li.row",
    { style: tint(TOPICS.get(topic)) },
    h("div.what", topicLink(TOPICS.get(topic)), weaknesses.map(weakness)),
  );
}

function weakTopicsCard() {
  const { weakTopics } = DATA;
  if (!weakTopics.length) return card("findings", "Weak topics", null, h("p.empty", "None was found."));
  return card(
    "findings",
    counted(weakTopics.length, "weak topic"),
    "the worst first",
    !DATA.editing.onlyRenames &&
      h("p.detail", "The cures that you take join your other edits, and make one new model. ", editsLink()),
    shortList("weak", weakTopics, 8, weakTopicRow),
  );
}

function hiddenCard() {
  return (
    DATA.hidden.length > 0 &&
    card(
      "hidden",
      "Hidden topics",
      "taken out of the tree by hartm edit",
      h(
        "p.detail",
        joined(
          DATA.hidden.map(([id, name]) => [h("span.id", id), " ", h("bdi", name)]),
          "; ",
        ),
      ),
    )
  );
}

function scoresTable() {
  const values = DATA.levels.map((level) => ({ ...level.history.at(-1), ...level.scores }));
  const shown = (value) => (value === undefined ? "–" : value >= 20 ? number(Math.round(value)) : value.toFixed(2));
  return h(
    "div.scroll",
    { tabindex: 0, role: "group", "aria-label": "Scores by level" },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          h("th", { scope: "col" }, "Score"),
          values.map((_, at) => h("th", { scope: "col" }, `Level ${at + 1}`)),
        ),
      ),
      h(
        "tbody",
        SCORES.filter(([key]) => values.some((level) => key in level)).map(([key, name, meaning]) =>
          h(
            "tr",
            h("th", { scope: "row" }, name, h("p.detail", meaning)),
            values.map((level) => h("td", shown(level[key]))),
          ),
        ),
      ),
    ),
  );
}
