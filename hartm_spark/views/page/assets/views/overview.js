// The first view: what the collection is, and the map of its topics.

import { addressOf, adjust, countOption } from "../address.js";
import { collection } from "../collection.js";
import { shownDate } from "../documents.js";
import { NARROW, card, choices, counted, h, joined, number, percent, topicRow } from "../elements.js";
import { latestUpdateNote } from "../history.js";
import { DATA, LEVELS, subjectsOf } from "../model.js";
import { saveButtons } from "../saving.js";
import { SHARED_TILES, TILE_AREAS, tileMap } from "../tiles.js";
import { tilesSlide } from "../tiles_slide.js";

const MOST_TILES = 400; // A larger level is hard to read as tiles, and is reached through its parents.
export const COLLECTION_TITLE = DATA.title || "Topics of the collection";

function unclearLink() {
  const text = `${number(DATA.unclear)} unclear`;
  const title = "Documents that fit no topic. They stay out of the topics' counts and of comparisons.";
  return collection
    ? h("a.link", { href: addressOf("documents", { status: "unclear" }), title }, text)
    : h("span", { title }, text);
}

function collectionFacts(sizes) {
  const unlabelled = DATA.labelled !== null && DATA.documents - DATA.labelled;
  const topics =
    sizes.length > 1 ? `${sizes.map(number).join(" › ")} topics on ${sizes.length} levels` : counted(sizes[0], "topic");
  return joined(
    [
      DATA.documents &&
        `${counted(DATA.documents, "document")}${unlabelled ? ` (${number(unlabelled)} without topics)` : ""}`,
      DATA.unclear > 0 && unclearLink(),
      [...new Set(DATA.dates.map(shownDate))].join(" to "),
      topics,
    ],
    " · ",
  );
}

export function overviewPage() {
  const sizes = LEVELS.map((level) => subjectsOf(level).length);
  const mapped = LEVELS.filter((level) => level === 1 || sizes[level - 1] <= MOST_TILES);
  const level = countOption("level", mapped.length, NARROW.matches || !(sizes[1] <= 120) ? 1 : 2);
  const background = DATA.topics.filter((topic) => topic.background);
  const map = tileMap(level);
  const unmapped = LEVELS.filter((one) => !mapped.includes(one));
  const slideFacts = [counted(sizes[level - 1], "topic"), DATA.documents && counted(DATA.documents, "document")];
  const slide = () => tilesSlide(level, slideFacts.filter(Boolean).join(" · "));
  return h(
    "article",
    h(
      "div.title-row",
      h("div", h("h1", h("bdi", COLLECTION_TITLE)), h("p.facts", collectionFacts(sizes))),
      mapped.length > 1 &&
        choices(
          "Level shown",
          mapped.map((one) => [one, `Level ${one}`]),
          level,
          (chosen) => adjust({ level: chosen }),
        ),
    ),
    latestUpdateNote(),
    h("div.map", map),
    h(
      "div.chart-foot",
      h(
        "p.detail.under",
        `${TILE_AREAS} `,
        unmapped.map((one) => `Level ${one} has too many topics for tiles, and is reached through the tree. `),
        map.querySelector(".shared") && h("span.legend", h("span.hatch"), SHARED_TILES),
      ),
      saveButtons(slide, `Level ${level} ${COLLECTION_TITLE}`),
    ),
    DATA.stability && h("p.detail.under.stability", DATA.stability),
    background.length > 0 &&
      card(
        "background",
        "Background topics",
        "common words, set aside",
        h(
          "ul.rows",
          background.map((topic) => topicRow(topic, percent(topic.share), null)),
        ),
      ),
  );
}
