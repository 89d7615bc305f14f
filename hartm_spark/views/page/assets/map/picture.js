// The map as the camera sees it, in plain SVG with no style sheet, so that it can be saved as it is.

import { topicText } from "../elements.js";
import { WHOLE_MAP } from "../map/regions.js";
import { TOPICS, topWords } from "../model.js";
import { pending } from "../pending.js";
import { SLIDE_FAINT, SLIDE_FONT, SLIDE_INK, hexShade, svgPart, textWidth, wrappedLines } from "../slide.js";

const LEAST_OUTLINED = 9; // pixels across. Smaller regions would only be a mesh.
const NAME_WIDTH = 10; // ems

const pixelText = ([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`;

function outlinesWithin(parent, camera) {
  const across = ({ bounds }) => camera.scale * Math.max(bounds[2] - bounds[0], bounds[3] - bounds[1]);
  return parent.children
    .filter((region) => camera.sees(region) && (!parent.topic || across(region) >= LEAST_OUTLINED))
    .flatMap((region) => [region, ...outlinesWithin(region, camera)]);
}

/** Each top topic is filled. The lines between regions are thinner on each level, and stronger once it is named. */
function regionShapes(camera) {
  const project = camera.projection();
  const regions = outlinesWithin(WHOLE_MAP, camera);
  const d = ({ corners }) => `M${corners.map(project).map(pixelText).join("L")}Z`;
  const fill = (region) => svgPart("path", { d: d(region), fill: hexShade(region.topic, 94) });
  const border = (region) => {
    const width = (camera.fills(region.parent) ? 8 : 3) / region.topic.level;
    return svgPart("path", {
      d: d(region),
      fill: "none",
      stroke: "#fff",
      "stroke-width": width,
      "stroke-linejoin": "round",
    });
  };
  return [WHOLE_MAP.children.map(fill), regions.map(border)];
}

/** Few dots are drawn larger, so that the matches of a search stand out. */
function dotShapes(camera, dots) {
  const project = camera.projection();
  const byHue = new Map();
  for (const [, x, y, leaf] of dots) {
    const { hue } = TOPICS.get(leaf);
    byHue.set(hue, `${byHue.get(hue) ?? ""}M${pixelText(project([x, y]))}h.1`);
  }
  const width = Math.min(7, Math.max(1.6, 0.3 * Math.sqrt((camera.size[0] * camera.size[1]) / dots.length)));
  const style = { fill: "none", "stroke-width": width.toFixed(1), "stroke-linecap": "round", "stroke-opacity": 0.7 };
  return [...byHue].map(([hue, d]) => svgPart("path", { class: "dots", d, stroke: hexShade({ hue }, 50), ...style }));
}

/** Names get finer as the reader zooms: a region that fills the screen gives way to its children. */
function namedRegions(parent, camera) {
  return parent.children
    .filter((region) => camera.sees(region))
    .flatMap((region) => (region.children.length && camera.fills(region) ? namedRegions(region, camera) : region));
}

function nameLines(topic, size) {
  const { newName } = pending.draft.node(topic.id);
  const wrapped = (text) => wrappedLines(text, { width: NAME_WIDTH * size, size, weight: "bold", most: 3 });
  const mark = topic.generated && !newName ? `(generated; ${topWords(topic, 3).join(", ")})` : "";
  return [newName ?? topic.name, mark].flatMap(wrapped);
}

/** The middle first, then ever further towards the corners. A region is convex, so all are inside it. */
function placesForName({ centre, corners }) {
  const towards = (corner, part) => centre.map((value, axis) => value + part * (corner[axis] - value));
  return [centre, ...[0.2, 0.4].flatMap((part) => corners.map((corner) => towards(corner, part)))];
}

/** The larger topics first. A name that finds no free place waits until the reader zooms in. */
function nameShapes(camera, counts) {
  const project = camera.projection();
  const size = camera.size[0] < 500 ? 12 : camera.size[0] < 1100 ? 15 : 18;
  const taken = [];
  const name = (region) => {
    const { topic } = region;
    const lines = nameLines(topic, size);
    const half = [Math.max(...lines.map((line) => textWidth(line, size, "bold"))) / 2 + 3, 0.6 * size * lines.length];
    const isSeen = (place) => place.every((value, axis) => value >= 0 && value <= camera.size[axis]);
    const offTheEdge = (place) =>
      place.map((value, axis) => Math.min(Math.max(value, half[axis]), camera.size[axis] - half[axis]));
    const covers = (place, other) =>
      [0, 1].every((axis) => Math.abs(place[axis] - other.middle[axis]) < half[axis] + other.half[axis]);
    const isFree = (place) => !taken.some((other) => covers(place, other));
    const middle = placesForName(region).map(project).filter(isSeen).map(offTheEdge).find(isFree);
    if (!middle) return null;
    taken.push({ middle, half });
    const y = (at) => middle[1] - half[1] + size * (0.95 + 1.2 * at);
    const text = (style) => lines.map((line, at) => svgPart("text", { x: middle[0], y: y(at), ...style }, line));
    return svgPart(
      "g",
      { class: "place-name", "data-topic": topic.id },
      svgPart("title", {}, topicText(topic)),
      text({ fill: "#fff", stroke: "#fff", "stroke-width": 4, "stroke-linejoin": "round" }),
      text({ fill: counts[topic.id] ? hexShade(topic, 22) : SLIDE_FAINT }),
    );
  };
  const order = (a, b) => !counts[a.topic.id] - !counts[b.topic.id] || b.topic.share - a.topic.share;
  const font = { "font-family": SLIDE_FONT, "font-size": size, "font-weight": "bold", "text-anchor": "middle" };
  return svgPart("g", font, namedRegions(WHOLE_MAP, camera).sort(order).map(name));
}

/** `marked` is the place of the document that is being read, if any. */
export function mapPicture(camera, { dots, topics }, marked) {
  const [width, height] = camera.size;
  const [cx, cy] = marked ? camera.projection()(marked) : [];
  return svgPart(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "aria-hidden": true },
    regionShapes(camera),
    dotShapes(camera, dots),
    nameShapes(camera, topics),
    marked && svgPart("circle", { cx, cy, r: 8, fill: "none", stroke: SLIDE_INK, "stroke-width": 2.5 }),
  );
}
