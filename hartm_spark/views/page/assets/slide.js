// A chart as a picture that stands alone: a 16:9 slide with a title above the chart, and its explanation below.
// It is plain SVG, with no style sheet and no HTML, so that office programs read it too.

import { present } from "./elements.js";
import { DATA } from "./model.js";

export const SLIDE_FONT = "Arial, Helvetica, sans-serif";
export const SLIDE_INK = "#1d2530";
export const SLIDE_FAINT = "#566170";
export const LINE_HEIGHT = 1.3; // times the size of the type
const SLIDE_SIZE = { width: 1280, height: 720, margin: 40, gap: 14 };
const slideRuler = document.createElement("canvas").getContext("2d");

/** As h(), for any element of SVG. */
export function svgPart(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

/** A topic's colour as #rrggbb, since not every program reads hsl(). */
export function hexShade(topic, lightness) {
  slideRuler.fillStyle = `hsl(${topic.hue}, 55%, ${lightness}%)`;
  return slideRuler.fillStyle;
}

export function textWidth(text, size, weight = "normal") {
  slideRuler.font = `${weight} ${size}px ${SLIDE_FONT}`;
  return slideRuler.measureText(text).width;
}

/** SVG does not wrap text. This breaks it at spaces and hyphens, or inside a word that is too long, and marks a cut with "…". */
export function wrappedLines(text, { width, size, weight, most = Infinity }) {
  const fits = (line) => textWidth(line, size, weight) <= width;
  const words = text.trim().split(/(?<=[\s-])/);
  const lines = [""];
  for (const piece of words.flatMap((word) => (fits(word.trim()) ? [word] : [...word]))) {
    if (fits((lines.at(-1) + piece).trim())) lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  if (lines.length > most) {
    const last = [...lines[most - 1], ...lines[most]];
    while (last.length && !fits(`${last.join("")}…`)) last.pop();
    lines.splice(most - 1, Infinity, `${last.join("").trim()}…`);
  }
  return lines.map((line) => line.trim()).filter(Boolean);
}

/** Wrapped text whose top is at `y`. Gives its `parts` and its `height`. */
export function textBlock(text, { x, y, fill = SLIDE_INK, anchor = "start", ...type }) {
  const { size, weight = "normal" } = type;
  const style = { x, fill, "font-size": size, "font-weight": weight, "text-anchor": anchor };
  const lines = wrappedLines(text, type);
  const parts = lines.map((line, at) => svgPart("text", { ...style, y: y + size * (1 + at * LINE_HEIGHT) }, line));
  return { parts, height: lines.length * size * LINE_HEIGHT };
}

/** `draw(width, height)` gives the chart's SVG parts. The slide grows taller if the chart needs `leastHeight`. */
export async function slideOf({ title, subtitle, notes, leastHeight = 300 }, draw) {
  const { width, margin, gap } = SLIDE_SIZE;
  const inner = width - 2 * margin;
  const block = (text, y, type) => textBlock(text, { x: margin, y, width: inner, fill: SLIDE_FAINT, ...type });
  const sentences = (parts, separator) => parts.filter(Boolean).join(separator);
  const heading = block(title, margin - gap, { size: 30, weight: "bold", most: 2, fill: SLIDE_INK });
  const subheading = block(sentences([subtitle, DATA.title], " · "), margin - gap + heading.height, { size: 19 });
  const footing = block(sentences(notes, " "), 0, { size: 16 });
  const top = margin + heading.height + subheading.height;
  const below = gap + footing.height + margin - gap;
  const height = Math.ceil(Math.max(SLIDE_SIZE.height, top + leastHeight + below));
  const room = Math.floor(height - top - below);
  return svgPart(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": SLIDE_FONT, role: "img" },
    svgPart("title", {}, title),
    svgPart("rect", { width, height, fill: "#ffffff" }),
    heading.parts,
    subheading.parts,
    svgPart("g", { transform: `translate(${margin} ${top})` }, await draw(inner, room)),
    svgPart("g", { transform: `translate(0 ${top + room + gap})` }, footing.parts),
  );
}
