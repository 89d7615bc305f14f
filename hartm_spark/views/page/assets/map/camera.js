// Which part of the map is on the screen. A point is [x, y], and a box is [left, top, right, bottom].

import { DATA } from "../model.js";

const MOST_ZOOM = 200;
const MARGIN = 0.96; // of the screen, that a region fills when it is zoomed to
const OPEN = 0.7; // A region that spans this much of the screen shows its children's names.

const clamped = (value, least, most) => Math.min(most, Math.max(least, value));

export class Camera {
  size = [1, 1]; // of the screen, in pixels

  /** `text` is what `toString` gave, or anything else for the whole map. */
  constructor(text) {
    const [x, y, zoom] = (text ?? "").split("_").map(Number);
    if (Number.isFinite(x + y + zoom)) this.moveTo([x, y], zoom);
    else this.moveTo([0, 0], 1);
  }

  toString() {
    return this.zoom === 1 ? "" : [...this.centre.map(Math.round), Number(this.zoom.toFixed(2))].join("_");
  }

  /** On an upright screen the map is mirrored along its diagonal, to fill it. */
  #turned(pair) {
    return this.size[1] > this.size[0] ? pair.toReversed() : pair;
  }

  /** The scale at which a box spans the screen. */
  #scaleFor([left, top, right, bottom]) {
    const [across, down] = this.#turned(this.size);
    return Math.min(across / (right - left), down / (bottom - top));
  }

  /** Pixels for a unit of the map. */
  get scale() {
    return this.zoom * MARGIN * this.#scaleFor([0, 0, DATA.map.width, DATA.map.height]);
  }

  /** A function from the map's points to the screen's. */
  projection() {
    const { scale, centre, size } = this;
    const [across, down] = this.#turned([0, 1]);
    return (point) => [
      size[0] / 2 + scale * (point[across] - centre[across]),
      size[1] / 2 + scale * (point[down] - centre[down]),
    ];
  }

  toMap(pixel) {
    const offset = this.#turned(pixel.map((value, axis) => value - this.size[axis] / 2));
    return this.centre.map((value, axis) => value + offset[axis] / this.scale);
  }

  get box() {
    return [...this.toMap([0, 0]), ...this.toMap(this.size)].map(Math.round);
  }

  sees({ bounds }) {
    const [left, top, right, bottom] = this.box;
    return bounds[0] < right && bounds[2] > left && bounds[1] < bottom && bounds[3] > top;
  }

  /** Whether the reader has zoomed into a region. */
  fills(region) {
    return !region.topic || (this.zoom > 1 && this.scale >= OPEN * this.#scaleFor(region.bounds));
  }

  /** The whole map is always centred, and a part of it never leaves the screen. */
  moveTo(centre, zoom) {
    this.zoom = clamped(zoom, 1, MOST_ZOOM);
    this.centre = [DATA.map.width, DATA.map.height].map((length, axis) =>
      this.zoom === 1 ? length / 2 : clamped(centre[axis], 0, length),
    );
  }

  show({ topic, bounds }) {
    const middle = [0, 1].map((axis) => (bounds[axis] + bounds[axis + 2]) / 2);
    const zoom = (this.zoom * MARGIN * this.#scaleFor(bounds)) / this.scale;
    this.moveTo(middle, topic ? Math.max(zoom, 1.01) : 1);
  }

  /** Zoom by a factor, and bring what was at the pixel `from` to the pixel `to`. */
  drag(from, to, factor = 1) {
    const held = this.toMap(from);
    this.moveTo(this.centre, this.zoom * factor);
    const there = this.toMap(to);
    this.moveTo(
      this.centre.map((value, axis) => value + held[axis] - there[axis]),
      this.zoom,
    );
  }
}
