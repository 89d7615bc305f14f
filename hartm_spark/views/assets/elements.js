// Small parts of the page. Users' text enters it only through h(), as text nodes and attribute values.

/** h("a.chip", {href}, ...children). Children that are false or null are left out. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const tint = (topic) => (topic.background ? "--hue:0;--vivid:0" : `--hue:${topic.hue}`);

function percent(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  return `${(100 * share).toFixed(share >= 0.0995 || share === 0 ? 0 : share >= 0.001 ? 1 : 2)}%`;
}

const topicLabel = (topic) => [h("span.id", topic.id), " ", h("bdi.name", topic.name)];
const topicLink = (topic) => h("a.topic", { href: `#${topic.id}`, style: tint(topic) }, topicLabel(topic));
const meter = (part) => h("span.meter", h("span", { style: `width:${Math.min(100, 100 * part).toFixed(1)}%` }));

function card(name, title, note, ...children) {
  return h(`section.card.${name}`, h("div.card-head", h("h2", title), note && h("span.note", note)), children);
}

/** A topic in a list, with a figure, a bar for it and perhaps a line of detail. */
function topicRow(topic, figure, part, ...details) {
  return h("li.row", { style: tint(topic) },
    h("div.what", topicLink(topic), details),
    h("div.figure", figure, part !== null && meter(part)));
}

/** Buttons of which one is pressed. */
function choices(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) => h("button", {
    type: "button",
    "aria-pressed": value === chosen,
    onclick: (event) => {
      for (const button of buttons) button.setAttribute("aria-pressed", button === event.currentTarget);
      choose(value);
    },
  }, text));
  return h("div.choices", { role: "group", "aria-label": label }, buttons);
}

/** A list that shows its first few items, and the rest on request. */
function shortList(items, few, render) {
  const list = h("ul.rows", items.slice(0, items.length > few + 2 ? few : few + 2).map(render));
  const more = items.length > few + 2 && h("button.more", {
    type: "button",
    onclick: () => {
      list.append(...items.slice(few).map(render));
      list.children[few].querySelector("a")?.focus();
      more.remove();
    },
  }, `Show all ${number(items.length)}`);
  return [list, more];
}
