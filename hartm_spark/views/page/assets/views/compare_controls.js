// The controls of the Compare tab. Each changes an option of the address.

import { adjust } from "../address.js";
import { choices, h, menu, topicText } from "../elements.js";
import { DATA, LEVELS, subjectsOf } from "../model.js";

const UNITS = ["day", "week", "month", "quarter", "year", "5 years", "10 years"];

/** What the address asks for is offered even if the server refuses it, so that the reader can take it back. */
const offeredNames = (names, asked) => [...new Set([...names, ...asked])].filter(Boolean);

function optionalMenu(label, none, names, chosen, choose) {
  const options = offeredNames(names, [chosen]).map((name) => [name, name]);
  return options.length > 0 && menu(label, [["", none], ...options], chosen ?? "", choose);
}

function fixedColumnBoxes(names, fixed) {
  const box = (name) => {
    const isFixed = fixed.includes(name);
    const onchange = () => adjust({ adjust: isFixed ? fixed.filter((other) => other !== name) : [...fixed, name] });
    const attributes = { type: "checkbox", checked: isFixed ? "" : null, "data-control": `fix ${name}`, onchange };
    return h("label", h("input", attributes), h("bdi", name));
  };
  const offered = offeredNames(names, fixed);
  return offered.length > 0 && h("fieldset.fixed-columns", h("legend", "Hold fixed"), offered.map(box));
}

/** `offer` has the names that the collection can be compared by. */
export function compareControls(offer, question, chosen) {
  const { by, level, unit, outcome, cluster, adjust: fixed } = question;
  const { compare_by: groupings, outcomes = [], adjustable = [] } = offer;
  const othersThan = (subject, names) => names.filter((name) => name !== subject);
  const others = othersThan(outcome ?? by, adjustable);
  // What is compared cannot also be held fixed.
  const turnTo = (subject, changes) =>
    adjust({ ...changes, adjust: othersThan(subject, fixed), cluster: cluster !== subject && cluster });
  const groupControls = () => [
    menu(
      "Compare by",
      groupings.map((name) => [name, name]),
      by,
      (name) => turnTo(name, { by: name, unit: null }),
    ),
    DATA.served && by === "date" && optionalMenu("Period", "automatic", UNITS, unit, (name) => adjust({ unit: name })),
    menu(
      "Topic",
      subjectsOf(level).map((topic) => [topic.id, topicText(topic)]),
      chosen.id,
      (id) => adjust({ topic: id }),
    ),
  ];
  const levels = choices(
    "Level",
    LEVELS.map((one) => [one, `Level ${one}`]),
    level,
    (one) => adjust({ level: one, topic: null }),
  );
  const further = [
    optionalMenu("Outcome", "none", outcomes, outcome, (name) => turnTo(name || by, { outcome: name })),
    optionalMenu("Cluster by", "nothing", others, cluster, (name) => adjust({ cluster: name })),
    fixedColumnBoxes(others, fixed),
  ];
  return [
    h("div.toolbar.controls", !outcome && groupControls(), LEVELS.length > 1 && levels),
    further.some(Boolean) && h("div.toolbar.controls", further),
  ];
}
