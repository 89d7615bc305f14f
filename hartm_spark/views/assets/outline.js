// The side panel: the hierarchy as a folding tree, and the edge thresholds.

const outline = document.getElementById("outline");
let unfolded = new Set();
let current = null;

/** Unfold every way down to a topic, so that it is seen under each of its parents. */
function reveal(topic) {
  current = topic;
  unfolded = topic ? ancestors(topic).add(topic) : new Set();
  drawOutline();
  const marked = outline.querySelector("[aria-current]");
  if (marked && !NARROW.matches && !outline.contains(document.activeElement)) marked.scrollIntoView({ block: "nearest" });
}

function drawOutline() {
  const focused = outline.contains(document.activeElement) && document.activeElement.dataset.path;
  outline.replaceChildren(h("ul", { role: "tree" }, ROOTS.map((topic) => outlineItem(topic, "", null))));
  const items = [...outline.querySelectorAll("a")];
  const entry = items.find((item) => item.dataset.path === focused) ?? outline.querySelector("[aria-current]") ?? items[0];
  entry.tabIndex = 0;
  if (focused) entry.focus();
}

function outlineItem(topic, above, edge) {
  const path = `${above}/${topic.id}`;
  const open = unfolded.has(topic) && topic.children.length > 0;
  const also = isShared(topic) && `Also under ${otherParents(edge).map((parent) => parent.id).join(", ")}`;
  const bySize = [...topic.children].sort((a, b) => b.child.share - a.child.share);
  return h("li", { role: "none" },
    h("div.item", { style: tint(topic) },
      h("span.fold", { "aria-hidden": true, onclick: () => fold(topic, !open) }, topic.children.length > 0 && (open ? "▾" : "▸")),
      h(also ? "a.topic.shared" : "a.topic", {
        href: `#${topic.id}`, role: "treeitem", tabindex: -1, "data-path": path, "aria-level": topic.level,
        "aria-expanded": topic.children.length ? open : null, "aria-current": topic === current ? "page" : null,
        title: present([`${topic.id} ${topic.name}`, also]).join("\n"),
      }, topicLabel(topic), h("span.figure", percent(topic.share)))),
    open && h("ul", { role: "group" }, bySize.map((below) => outlineItem(below.child, path, below))));
}

function fold(topic, open) {
  if (open) unfolded.add(topic);
  else unfolded.delete(topic);
  drawOutline();
}

outline.addEventListener("keydown", (event) => {
  const items = [...outline.querySelectorAll("a")];
  const at = items.indexOf(event.target);
  if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
  const path = event.target.dataset.path;
  const topic = TOPICS.get(path.split("/").at(-1));
  const state = event.target.getAttribute("aria-expanded");
  const parent = items.find((item) => `${item.dataset.path}/${topic.id}` === path);
  const action = {
    ArrowDown: () => items[at + 1]?.focus(),
    ArrowUp: () => items[at - 1]?.focus(),
    Home: () => items[0].focus(),
    End: () => items.at(-1).focus(),
    ArrowRight: () => (state === "false" ? fold(topic, true) : state && items[at + 1].focus()),
    ArrowLeft: () => (state === "true" ? fold(topic, false) : parent?.focus()),
  }[event.key];
  if (action) event.preventDefault();
  action?.();
});

/** A slider for the edges above a level. It runs over the logarithm of p(child|parent). */
function thresholdControl(level, changed) {
  const initial = DATA.levels[level - 1].threshold;
  const least = Math.log10(Math.max(1e-6, Math.min(DATA.leastPsi, initial)));
  const output = h("output");
  const set = (threshold) => {
    thresholds[level - 1] = threshold;
    cutEdges();
    output.textContent = `≥ ${percent(threshold)} · ${number(subjectsOf(level).filter(isShared).length)} shared`;
    slider.value = Math.log10(threshold);
    slider.setAttribute("aria-valuetext", output.textContent);
    reset.disabled = threshold === initial;
  };
  const choose = (threshold) => {
    set(threshold);
    changed();
  };
  const slider = h("input", {
    type: "range", min: least, max: 0, step: "any", "aria-label": `Edge threshold of level ${level}`,
    oninput: () => choose(10 ** slider.value),
  });
  const reset = h("button.more", { type: "button", onclick: () => choose(initial) }, "Reset");
  set(initial);
  return h("div.threshold", h("span", `Level ${level}`), output, reset, slider);
}

function drawThresholds(changed) {
  if (DATA.levels.length < 2) return;
  document.getElementById("thresholds").append(
    h("h2", "Edge threshold"),
    h("p.detail", "The least share of a parent that counts as an edge. Each topic keeps its strongest."),
    ...DATA.levels.slice(1).map((_, at) => thresholdControl(at + 2, changed)));
}
