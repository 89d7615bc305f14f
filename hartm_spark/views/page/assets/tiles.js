// The overview's map. Each tile is a link, and its area is the share of the text that is printed on it.

import { topicAddress } from "./address.js";
import { h, percent, tint, topicName, topicText } from "./elements.js";
import { moreWords, subjectsOf, sum } from "./model.js";

const HEADING = 26; // pixels, at the top of a top topic's frame
const BORDER = 4;
const MEAN_TILE = 10_000; // The map grows taller until its mean tile has so many square pixels.
const TALLEST = 6000;
const ROUNDS = 12;
const LEAST_REMAINDER = 0.0005; // of the text; less is only rounding
export const REMAINDER_NAME = "Spread over other topics";
export const TILE_AREAS = "A tile's area is its share of the text.";
export const SHARED_TILES = "A topic with several parents is divided among them.";

/** How a topic's share divides among the top topics that it lies under. */
function partsByRoot(topic, share = topic.share, parts = new Map()) {
  if (!topic.parents.length) return parts.set(topic, (parts.get(topic) ?? 0) + share);
  for (const edge of topic.parents) partsByRoot(edge.parent, share * edge.part, parts);
  return parts;
}

function tile(topic, share, isPart) {
  const isWhole = percent(share) === percent(topic.share); // A raised threshold also leaves only a part.
  const figure = isWhole ? percent(share) : `${percent(share)} of its ${percent(topic.share)}`;
  const element = h(
    isPart ? "a.tile.shared" : "a.tile",
    {
      href: topicAddress(topic),
      title: `${topicText(topic)}\n${figure}`,
      "aria-label": `${topicText(topic)}, ${figure}`,
    },
    h(
      "span.label",
      topicName(topic),
      h("span.caption", h("span.id", topic.id), " · ", h("span.share", figure)),
      h("bdi.words", moreWords(topic, topic.level === 1 ? 10 : 4).join(", ")),
    ),
  );
  return { element, topic, figure, isPart, share, weight: share };
}

/** What a top topic has in topics that no edge leads to, as when the edge threshold is raised. It has no `topic`. */
function remainderTile(share) {
  const figure = percent(share);
  const label = h("span.label", h("span.name", REMAINDER_NAME), h("span.caption", h("span.share", figure)));
  const element = h("div.tile.remainder", { title: `${REMAINDER_NAME}\n${figure}` }, label);
  return { element, figure, share, weight: share };
}

/** A frame for each top topic, around its tiles of one level. */
export function framesOf(level) {
  const inside = new Map(subjectsOf(1).map((root) => [root, []]));
  const above = (topic) => topic.mainParent?.share ?? 0;
  for (const topic of subjectsOf(level).sort((a, b) => above(b) - above(a) || b.share - a.share)) {
    const parts = partsByRoot(topic);
    for (const [root, share] of parts) inside.get(root).push(tile(topic, share, parts.size > 1));
  }
  return [...inside].map(([root, tiles]) => {
    const remainder = root.share - sum(tiles.map((one) => one.share));
    if (remainder > LEAST_REMAINDER) tiles.push(remainderTile(remainder));
    const heading = level > 1 && h("a.heading", { href: topicAddress(root), title: topicText(root) }, topicName(root));
    const element = h(
      heading ? "div.frame" : "div.frame.bare",
      { style: tint(root) },
      heading,
      tiles.map((one) => one.element),
    );
    const share = sum(tiles.map((one) => one.share));
    return { element, root, tiles, share, weight: share };
  });
}

/** Give each item a `box` in proportion to its weight, by halving the list. Later rounds cut as the first did. */
function divide(items, box, cuts, name = "") {
  if (items.length === 1) items[0].box = box;
  if (items.length < 2) return;
  const weightOf = (some) => sum(some.map((item) => item.weight));
  const total = weightOf(items);
  if (!cuts.has(name)) {
    let at = 1;
    while (at < items.length - 1 && weightOf(items.slice(0, at)) + items[at].weight / 2 < total / 2) at += 1;
    cuts.set(name, { at, sideBySide: box.width > 1.4 * box.height }); // Wide tiles suit text.
  }
  const { at, sideBySide } = cuts.get(name);
  const [start, length] = sideBySide ? ["left", "width"] : ["top", "height"];
  const first = box[length] * (weightOf(items.slice(0, at)) / total || 0);
  divide(items.slice(0, at), { ...box, [length]: first }, cuts, `${name}0`);
  divide(items.slice(at), { ...box, [start]: box[start] + first, [length]: box[length] - first }, cuts, `${name}1`);
}

/** Give each frame its `box`, and each tile its own within the frame. */
export function layOut(frames, width, height, framed) {
  const [side, top] = framed ? [BORDER, HEADING] : [0, 0];
  const inner = ({ box }) => ({
    left: side,
    top,
    width: Math.max(1, box.width - 2 * side),
    height: Math.max(1, box.height - top - side),
  });
  const area = (box) => box.width * box.height;
  const cuts = new Map();
  for (const frame of frames) frame.weight = frame.share * width * height;
  // A heading takes more of a small frame than of a large one, so each frame is given back what it loses.
  for (let round = 0; round < ROUNDS; round += 1) {
    divide(frames, { left: 0, top: 0, width, height }, cuts);
    const room = sum(frames.map((frame) => area(inner(frame))));
    for (const frame of frames) frame.weight = frame.share * room + Math.max(0, area(frame.box) - area(inner(frame)));
  }
  for (const frame of frames) divide(frame.tiles, inner(frame), new Map());
}

function placeTiles(frames) {
  for (const { element, box } of frames.flatMap((frame) => [frame, ...frame.tiles])) {
    for (const [name, pixels] of Object.entries(box)) element.style[name] = `${pixels}px`;
  }
}

export function tileMap(level) {
  const frames = framesOf(level);
  const count = sum(frames.map((frame) => frame.tiles.length));
  const height = Math.min(TALLEST, (count * MEAN_TILE) / document.getElementById("page").clientWidth);
  const map = h(
    "div.tiles",
    { style: `min-height:${height}px` },
    frames.map((frame) => frame.element),
  );
  new ResizeObserver(() => {
    layOut(frames, map.clientWidth, map.clientHeight, level > 1);
    placeTiles(frames);
    map.dataset.drawn = "";
  }).observe(map);
  return map;
}
