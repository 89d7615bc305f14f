// Small parts of the page. Users' text enters it only through h(), as text nodes and attribute values.

import { addressOf, memory, topicAddress } from "./address.js";
import { isGone, mergedNode } from "./draft.js";
import { topWords } from "./model.js";
import { pending } from "./pending.js";

export const NARROW = matchMedia("(max-width: 860px)");
const SVG_TAGS = new Set(["svg", "path"]);

/** h("a.chip", {href}, ...children). Children that are false or null are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of present(rest)) element.append(child);
  return element;
}

export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
export const joined = (parts, separator) =>
  parts.filter(Boolean).flatMap((part, at) => (at ? [separator, part] : [part]));
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const tint = (topic) => (topic.background ? "--hue:0;--vivid:0" : `--hue:${topic.hue}`);

export function percent(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  return `${(100 * share).toFixed(share >= 0.0995 || share === 0 ? 0 : share >= 0.001 ? 1 : 2)}%`;
}

/** What the reader's edits will do to a topic, in a word or two each. */
function pendingMarks(node, mainParent) {
  if (node.hidden) return ["to be hidden"];
  if (node.mergedInto) return [`to merge into ${mergedNode(node).id}`];
  const home = node.movedUnder && mergedNode(node.movedUnder);
  const isOrphan = node.level > 1 && !node.background && node.parents.size === 0;
  return present([
    node.newName !== null && "new name",
    node.takesIn.length > 0 &&
      `takes in ${node.takesIn.length > 1 ? `${node.takesIn.length} topics` : node.takesIn[0].id}`,
    node.parents.has(home) && (home.id === mainParent.id ? `to be under ${home.id} only` : `to move under ${home.id}`),
    isOrphan && "to get a new parent",
    node.parts > 1 && `to split in ${node.parts}`,
  ]);
}

/** With its pending edits. A name that a language model wrote is marked, and never shown without the topic's words. */
export function topicName(topic) {
  const node = pending.draft.node(topic.id);
  const mark = h("span.generated", { title: "A language model wrote this name" }, "generated");
  return h(
    isGone(node) ? "span.name.going" : "span.name",
    h("bdi", node.newName ?? topic.name),
    topic.generated && !node.newName && [" ", h("span.beside", mark, " ", h("bdi", topWords(topic, 3).join(", ")))],
    pendingMarks(node, topic.mainParent).map((text) => [" ", h("span.pending", text)]),
  );
}

/** The same, for places that take only text. */
export const topicText = (topic) =>
  `${topic.id} ${topic.name}${topic.generated ? ` (generated; ${topWords(topic, 3).join(", ")})` : ""}`;
export const topicLabel = (topic) => [h("span.id", topic.id), " ", topicName(topic)];
export const topicLink = (topic) => h("a.topic", { href: topicAddress(topic), style: tint(topic) }, topicLabel(topic));
export const meter = (part) => h("span.meter", h("span", { style: `width:${Math.min(100, 100 * part).toFixed(1)}%` }));

export function card(name, title, note, ...children) {
  return h(`section.card.${name}`, h("div.card-head", h("h2", title), note && h("span.note", note)), children);
}

export function crumbs(topics) {
  return h(
    "nav.crumbs",
    { "aria-label": "Path" },
    h("a", { href: addressOf("") }, "All topics"),
    topics.map((topic) => [h("span", { "aria-hidden": true }, "›"), topicLink(topic)]),
  );
}

/** A topic in a list, with a figure, a bar for it and perhaps a line of detail. */
export function topicRow(topic, figure, part, ...details) {
  return h(
    "li.row",
    { style: tint(topic) },
    h("div.what", topicLink(topic), details),
    h("div.figure", figure, part !== null && meter(part)),
  );
}

/** Buttons of which one is pressed. A `data-control` name lets a control keep the focus when its view is drawn again. */
export function choices(label, options, chosen, choose) {
  return h(
    "div.choices",
    { role: "group", "aria-label": label },
    options.map(([value, text]) =>
      h(
        "button",
        {
          type: "button",
          "aria-pressed": value === chosen,
          "data-control": `${label} ${value}`,
          onclick: () => choose(value),
        },
        text,
      ),
    ),
  );
}

export function menu(label, options, chosen, choose) {
  const select = h(
    "select",
    { "data-control": label, onchange: () => choose(select.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen ? "" : null }, text)),
  );
  return h("label.field", h("span", label), select);
}

/** A list that shows its first few items, and the rest on request. `render` gets each item and its index. */
export function shortList(name, items, few, render, selector = "ul.rows") {
  const { opened } = memory();
  const whole = opened[name] || items.length <= few + 2;
  const list = h(selector, items.slice(0, whole ? items.length : few).map(render));
  const showAll = () => {
    opened[name] = true;
    items.slice(few).forEach((item, at) => list.append(render(item, few + at)));
    list.children[few].querySelector("a")?.focus();
    more.remove();
  };
  const more = !whole && h("button.more", { type: "button", onclick: showAll }, `Show all ${number(items.length)}`);
  return [list, more];
}

export function messagePage(title, ...message) {
  return h("article", crumbs([]), h("h1", title), h("p.facts", message));
}
