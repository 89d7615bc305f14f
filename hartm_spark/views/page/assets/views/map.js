// The map of the documents: topics as regions, a dot for each document, and beside it what is being looked at.

import { addressOf, addressWith, option } from "../address.js";
import { Refusal, collection } from "../collection.js";
import { documentRow } from "../documents.js";
import { counted, h, joined, number, present, shortList, tint, topicLabel, topicLink } from "../elements.js";
import { currentSelection, filterForm } from "../filters.js";
import { Camera } from "../map/camera.js";
import { dotDocument, dotSource } from "../map/dots.js";
import { mapPicture } from "../map/picture.js";
import { REGIONS, WHOLE_MAP, regionsAround } from "../map/regions.js";
import { ZOOM_STEP, steer, zoomBy } from "../map/steering.js";
import { DATA, isShared } from "../model.js";
import { saveButtons } from "../saving.js";
import { formsFound, termNotes, wholeTextsNote } from "../searched.js";
import { slideOf } from "../slide.js";

const MAP_TITLE = "Map of the documents";
const TYPICAL_ONLY = "This file holds only each topic's typical documents. hartm serve maps and filters them all.";
const RESTING = 150; // milliseconds after a move, before the dots of the new box are asked for
const NEAR_ENOUGH = 24; // pixels from a click to its dot

export async function mapPage() {
  const selection = currentSelection();
  const dotsIn = await dotSource(selection);
  const [description, found] = await Promise.all([collection?.describe(), dotsIn()]);
  return h(
    "article",
    h("h1", MAP_TITLE),
    h("p.facts", collection ? mapFacts(selection, found) : TYPICAL_ONLY),
    collection && selection.q && [await mapSearchNotes(selection), wholeTextsNote(description)],
    collection && filterForm(selection, description),
    new MapView(selection, dotsIn, found).element,
  );
}

async function mapSearchNotes({ q }) {
  const listed = await collection.list({ q, sort: "id", limit: 0 });
  return termNotes(
    q,
    (term) => formsFound(listed, term),
    (other) => addressWith({ q: other }),
  );
}

function mapFacts(selection, { total, mapped }) {
  const facts = [
    `${counted(mapped, "document")} on the map`,
    total > mapped && `${number(total - mapped)} more, unclear or without topics`,
    total > 0 && h("a.link", { href: addressOf("documents", selection) }, `List all ${number(total)}`),
  ];
  return joined(facts, " · ");
}

class MapView {
  camera = new Camera(option("at"));
  screen = h("div.screen", {
    tabindex: 0,
    role: "application",
    "data-control": "map",
    "aria-label": "Map. Arrows move, plus and minus zoom, and Enter reads the document in the middle.",
  });
  sampling = h("span.note.sampling");
  reading = h("div.reading-now", { "aria-live": "polite" });
  place = h("section.card.place", { "aria-label": "This part of the map" });

  constructor(selection, dotsIn, found) {
    Object.assign(this, { selection, dotsIn, found });
    const button = (text, label, factor) =>
      h("button.button", { type: "button", "aria-label": label, onclick: () => this.zoom(factor) }, text);
    const tools = h(
      "div.map-tools",
      button("+", "Zoom in", ZOOM_STEP),
      button("−", "Zoom out", 1 / ZOOM_STEP),
      button("Whole map", null, 0),
      this.sampling,
      saveButtons(() => this.slide(), MAP_TITLE),
    );
    this.element = h(
      "div.split.document-map",
      h("section.card", { "aria-label": "Map" }, tools, this.screen),
      h("div.beside-map", this.reading, this.place),
    );
    steer(this.screen, this.camera, { moved: () => this.moved(), pick: (pixel, target) => this.pick(pixel, target) });
    new ResizeObserver(() => {
      if (!this.screen.isConnected) return;
      this.camera.size = [this.screen.clientWidth, this.screen.clientHeight];
      if (REGIONS.has(option("show") ?? "")) this.camera.show(REGIONS.get(option("show")));
      this.moved();
    }).observe(this.screen);
    this.read(option("key"));
  }

  zoom(factor) {
    zoomBy(this.camera, factor);
    this.moved();
  }

  /** The picture follows at once, with the dots that it has. The rest waits until the camera rests. */
  moved() {
    delete this.screen.dataset.drawn;
    this.frame ??= requestAnimationFrame(() => this.draw());
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.rest(), this.screen.firstChild ? RESTING : 0);
  }

  draw() {
    this.frame = null;
    this.screen.classList.toggle("zoomed", this.camera.zoom > 1);
    this.screen.replaceChildren(mapPicture(this.camera, this.found, this.marked));
  }

  async rest() {
    const { timer, camera } = this;
    this.remember({ at: String(camera), show: null });
    this.describePlace();
    try {
      const found = await this.dotsIn(camera.zoom > 1 ? camera.box : undefined);
      if (timer !== this.timer) return;
      this.found = found;
      const isSample = found.in_box > found.dots.length;
      this.sampling.textContent = isSample
        ? `A sample of ${number(found.dots.length)} of the ${number(found.in_box)} in view. Zoom in for more.`
        : `${counted(found.in_box, "document")} in view`;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.sampling.textContent = error.message;
    }
    this.draw();
    this.screen.dataset.drawn = "";
  }

  /** The same part of the map, in a slide's shape. */
  async slide() {
    const { topic, q, from, to, status, filter } = this.selection;
    const choice = [topic, q && `“${q}”`, from && `from ${from}`, to && `to ${to}`, status, ...filter].filter(Boolean);
    const notes = [collection ? "A dot is a document." : "A dot is a typical document.", "A region is a topic."];
    if (this.found.mapped > DATA.map.mostDrawn) notes.push(`At most ${number(DATA.map.mostDrawn)} are drawn.`);
    return slideOf({ title: MAP_TITLE, subtitle: choice.join(" · "), notes }, async (...size) => {
      const camera = Object.assign(new Camera(String(this.camera)), { size });
      return mapPicture(camera, await this.dotsIn(camera.box));
    });
  }

  /** The address follows, but the view is not drawn again. */
  remember(options) {
    if (this.screen.isConnected) history.replaceState(history.state, "", addressWith(options));
  }

  show(region) {
    this.camera.show(region);
    this.moved();
  }

  /** A name, or a region where no dot is near, is zoomed to. Enter takes the nearest dot, however far. */
  pick(pixel, target) {
    const point = this.camera.toMap(pixel);
    const distance = ([, x, y]) => this.camera.scale * Math.hypot(x - point[0], y - point[1]);
    const nearest = this.found.dots.reduce((a, b) => (distance(b) < distance(a) ? b : a), this.found.dots[0]);
    const isHit = nearest && (!target || distance(nearest) < NEAR_ENOUGH);
    const named = REGIONS.get(target?.closest(".place-name")?.dataset.topic);
    const region = named ?? (!isHit && regionsAround(point).find((one) => !this.camera.fills(one)));
    if (region && !this.camera.fills(region)) this.show(region);
    else if (isHit) this.read(nearest[0], true);
  }

  async read(key, wasPicked) {
    this.key = key;
    const card = (...content) => h("section.card", { "aria-label": "The chosen document" }, content);
    if (key === null) return this.reading.append(card(h("p.detail", "Click a dot to read it, or a name to zoom in.")));
    try {
      const entry = await dotDocument(key);
      if (key !== this.key) return;
      this.marked = entry.path.length > 0 && entry.place;
      this.reading.replaceChildren(card(h("ul.rows", documentRow(entry, { address: entry.address }))));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.reading.replaceChildren(card(h("p.warning", error.message)));
    }
    if (!wasPicked) return this.moved();
    this.remember({ key });
    this.draw();
    this.reading.scrollIntoView({ block: "nearest" });
  }

  /** The region that the reader has zoomed into, and its parts: the map for those who cannot point at it. */
  describePlace() {
    const around = [WHOLE_MAP, ...regionsAround(this.camera.centre)];
    const here = around.findLast((region) => this.camera.fills(region));
    if (here === this.here) return;
    this.here = here;
    const countOf = ({ topic }) => this.found.topics[topic.id] ?? 0;
    const zoomTo = (region, ...label) =>
      h("button.to-region", { type: "button", onclick: () => this.show(region) }, label);
    const listed = (region) => {
      const href = addressOf("documents", { ...this.selection, topic: region.topic.id });
      const text = counted(countOf(region), "document");
      // A list has one topic, so it cannot show what a region holds of another.
      return collection && countOf(region) && !this.selection.topic ? h("a.link", { href }, text) : text;
    };
    const part = (region) =>
      h(
        "li.row",
        { style: tint(region.topic) },
        h(
          "div.what",
          zoomTo(region, h("span.topic", topicLabel(region.topic))),
          // Such counts add up to more than the parent's.
          isShared(region.topic) && h("p.also", "counted under all its parents"),
        ),
        h("div.figure", listed(region)),
      );
    const heading = h("h2", { tabindex: -1 }, here.topic ? topicLink(here.topic) : "All topics");
    const hadFocus = this.place.contains(document.activeElement);
    const parts = here.children.toSorted((a, b) => countOf(b) - countOf(a));
    const elsewhere = (here.topic?.children ?? [])
      .map(({ child }) => REGIONS.get(child.id))
      .filter((region) => region && region.parent !== here)
      .map((region) => zoomTo(region, h("span.topic", { style: tint(region.topic) }, topicLabel(region.topic))));
    this.place.replaceChildren(
      ...present([
        here.parent &&
          h("p.detail", zoomTo(here.parent, "← ", here.parent.topic ? topicLabel(here.parent.topic) : "All topics")),
        h("div.card-head", heading, here.topic && h("span.note", listed(here))),
        shortList(`map ${here.topic?.id}`, parts, 12, part),
        elsewhere.length > 0 &&
          h("p.detail.kept", "Also under it, but drawn with their main parents: ", joined(elsewhere, ", ")),
      ]),
    );
    if (hadFocus) heading.focus({ preventScroll: true });
  }
}
