// The overview's tiles as a slide.

import { percent } from "./elements.js";
import { moreWords, topWords } from "./model.js";
import { LINE_HEIGHT, hexShade, slideOf, svgPart, textBlock, textWidth } from "./slide.js";
import { REMAINDER_NAME, SHARED_TILES, TILE_AREAS, framesOf, layOut } from "./tiles.js";

const MEAN_SLIDE_TILE = 9000; // square pixels. The slide grows taller until its tiles can be read.
const TILE_TYPE_SIZES = [22, 18, 15, 13, 11];
const NARROWEST_TILE_TEXT = 44; // pixels

const slideName = (topic) => `${topic.name}${topic.generated ? ` (generated; ${topWords(topic, 3).join(", ")})` : ""}`;

function slideBox({ left, top, width, height }, style) {
  const size = { width: Math.max(0, width - 2), height: Math.max(0, height - 2) };
  return svgPart("rect", { x: left + 1, y: top + 1, ...size, rx: 5, ...style });
}

/** The name in the largest type that fits, and under it as much of the share and the words as there is room for. */
function tileWords({ topic, figure, box }) {
  const padding = box.width > 140 && box.height > 70 ? 9 : 4;
  const [x, width, bottom] = [box.left + padding + 1, box.width - 2 * padding - 2, box.top + box.height - padding];
  const name = topic ? slideName(topic) : REMAINDER_NAME;
  const isTop = topic?.level === 1;
  const weight = isTop ? "bold" : "normal";
  const fits = (size) =>
    name.split(" ").every((word) => textWidth(word, size, weight) <= width) &&
    textBlock(name, { x, y: 0, width, size, weight }).height + size * LINE_HEIGHT <= box.height - 2 * padding;
  const nameSize = TILE_TYPE_SIZES.slice(isTop ? 0 : 1).find(fits) ?? TILE_TYPE_SIZES.at(-1);
  const small = { size: Math.max(11, nameSize - 4), fill: "#3f4a59" };
  const texts = [
    [name, { size: nameSize, weight }],
    [topic ? `${topic.id} · ${figure}` : figure, small],
    [isTop ? moreWords(topic, 10).join(", ") : "", small],
  ];
  let y = box.top + padding;
  return texts.map(([text, type]) => {
    const most = Math.floor((bottom - y) / (type.size * LINE_HEIGHT));
    if (most < 1 || width < NARROWEST_TILE_TEXT) return null;
    const block = textBlock(text, { x, y, width, most, ...type });
    y += block.height;
    return block.parts;
  });
}

function drawnFrame({ root, box, tiles }, isFramed) {
  const heading = { x: 9, y: 3, width: Math.max(20, box.width - 18), size: 16, weight: "bold", most: 1 };
  const style = (tile) => ({
    fill: tile.topic ? hexShade(root, isFramed ? 95 : 87) : "#f6f7f9",
    ...(tile.isPart && { stroke: hexShade(root, 38), "stroke-dasharray": "4 3" }),
  });
  return svgPart(
    "g",
    { transform: `translate(${box.left} ${box.top})` },
    isFramed && slideBox({ ...box, left: 0, top: 0 }, { fill: hexShade(root, 80) }),
    isFramed && textBlock(`${slideName(root)} · ${percent(root.share)}`, heading).parts,
    tiles.map((tile) => [slideBox(tile.box, style(tile)), tileWords(tile)]),
  );
}

export function tilesSlide(level, subtitle) {
  const frames = framesOf(level);
  const tiles = frames.flatMap((frame) => frame.tiles);
  const notes = [TILE_AREAS, tiles.some(({ isPart }) => isPart) && `${SHARED_TILES} Its tiles have a dashed edge.`];
  const leastHeight = (tiles.length * MEAN_SLIDE_TILE) / 1200;
  return slideOf({ title: `The topics of level ${level}`, subtitle, notes, leastHeight }, (width, height) => {
    layOut(frames, width, height, level > 1);
    return frames.map((frame) => drawnFrame(frame, level > 1));
  });
}
