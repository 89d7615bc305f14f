// The side panel: the hierarchy as a folding tree, and the edge thresholds.

import { adjust, currentThresholds, topicAddress } from "./address.js";
import { NARROW, h, number, percent, present, tint, topicLabel, topicText } from "./elements.js";
import { DATA, LEVELS, ancestors, isShared, otherParents, placeOfThreshold, subjectsOf } from "./model.js";

export const outline = document.getElementById("outline");
export const unfolded = new Set(); // topic ids
let shownTopic = null;

/** Mark a topic, and unfold every way down to it. What the reader has unfolded stays so. */
export function reveal(topic, unfold) {
  shownTopic = topic;
  if (topic && unfold) for (const above of ancestors(topic).add(topic)) unfolded.add(above.id);
  drawOutline();
  const marked = outline.querySelector("[aria-current]");
  if (marked && !NARROW.matches && !outline.contains(document.activeElement))
    marked.scrollIntoView({ block: "nearest" });
}

const outlineLinks = () => [...outline.querySelectorAll("a")];

function drawOutline() {
  const focused = outline.contains(document.activeElement) && document.activeElement.dataset.path;
  const roots = subjectsOf(1).map((topic) => outlineItem(topic, "", null, 1));
  outline.replaceChildren(h("ul", { role: "tree", "aria-label": "Topics" }, roots));
  const links = outlineLinks();
  const entry =
    links.find((link) => link.dataset.path === focused) ?? outline.querySelector("[aria-current]") ?? links[0];
  entry.tabIndex = 0;
  if (focused) entry.focus();
}

/** `part` is how much of the topic lies on this branch, as on its tile and its page. */
function outlineItem(topic, above, edge, part) {
  const figure = percent(part * topic.share);
  const whole = percent(topic.share);
  const path = `${above}/${topic.id}`;
  const foldable = topic.children.length > 0;
  const open = foldable && unfolded.has(topic.id);
  const also =
    isShared(topic) &&
    `Also under ${otherParents(edge)
      .map((parent) => parent.id)
      .join(", ")}`;
  return h(
    "li",
    { role: "none" },
    h(
      "div.item",
      { style: tint(topic) },
      h("span.fold", { "aria-hidden": true, onclick: () => fold(topic.id, !open) }, foldable && (open ? "▾" : "▸")),
      h(
        also ? "a.topic.shared" : "a.topic",
        {
          href: topicAddress(topic),
          role: "treeitem",
          tabindex: -1,
          "data-path": path,
          "data-topic": topic.id,
          "aria-level": topic.level,
          "aria-expanded": foldable ? open : null,
          "aria-current": topic === shownTopic ? "page" : null,
          title: present([topicText(topic), figure !== whole && `${figure} of its ${whole}`, also]).join("\n"),
        },
        topicLabel(topic),
        h("span.portion", h("span.figure", figure), figure !== whole && h("span.whole", ` of ${whole}`)),
      ),
    ),
    open &&
      h(
        "ul",
        { role: "group" },
        topic.children.map((below) => outlineItem(below.child, path, below, part * below.part)),
      ),
  );
}

function fold(id, open) {
  if (open) unfolded.add(id);
  else unfolded.delete(id);
  drawOutline();
}

outline.addEventListener("keydown", (event) => {
  const links = outlineLinks();
  const at = links.indexOf(event.target);
  if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
  const { path, topic } = event.target.dataset;
  const state = event.target.getAttribute("aria-expanded");
  const parent = links.find((link) => `${link.dataset.path}/${topic}` === path);
  const action = {
    ArrowDown: () => links[at + 1]?.focus(),
    ArrowUp: () => links[at - 1]?.focus(),
    Home: () => links[0].focus(),
    End: () => links.at(-1).focus(),
    ArrowRight: () => (state === "false" ? fold(topic, true) : state && links[at + 1].focus()),
    ArrowLeft: () => (state === "true" ? fold(topic, false) : parent?.focus()),
  }[event.key];
  if (action) event.preventDefault();
  action?.();
});

/** A slider for the edges above a level. */
function thresholdControl(level) {
  const { threshold: initial, thresholds } = DATA.levels[level - 1];
  const choose = (threshold) => {
    const chosen = currentThresholds().with(level - 1, threshold);
    const changed = chosen.map((value, depth) => (value === DATA.levels[depth].threshold ? "" : value));
    adjust({ edges: changed.some(Boolean) && changed.slice(1).join("_") });
  };
  const slider = h("input", {
    type: "range",
    min: 0,
    max: thresholds.length - 1,
    "aria-label": `Edge threshold of level ${level}`,
    oninput: () => choose(thresholds[slider.value]),
  });
  const output = h("output");
  const reset = h("button.more", { type: "button", "aria-label": `Reset level ${level}` }, "Reset");
  reset.addEventListener("click", () => {
    slider.focus(); // The button is about to be hidden.
    choose(initial);
  });
  const show = (wanted) => {
    slider.value = placeOfThreshold(level, wanted);
    const threshold = thresholds[slider.value];
    output.textContent = `≥ ${percent(threshold)} · ${number(subjectsOf(level).filter(isShared).length)} shared`;
    slider.setAttribute("aria-valuetext", output.textContent);
    reset.disabled = threshold === initial;
  };
  return { level, show, element: h("div.threshold", h("span", `Level ${level}`), output, reset, slider) };
}

const thresholdControls = LEVELS.slice(1).map(thresholdControl);
if (thresholdControls.length) {
  document
    .getElementById("thresholds")
    .append(
      h("h2", "Edge threshold"),
      h("p.detail", "Lower it for weaker ties. Main parents stay."),
      ...thresholdControls.map((control) => control.element),
    );
}

export function showThresholds(thresholds) {
  for (const { level, show } of thresholdControls) show(thresholds[level - 1]);
}
