// The regions that page/map.py describes. Each has its topic, its parent and children, its corners and its bounds.

import { DATA, TOPICS } from "../model.js";

function regionOf(topic, parent, corners, centre) {
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
  const bounds = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  const region = { topic, parent, corners, centre, bounds, children: [] };
  parent?.children.push(region);
  return region;
}

function readRegions() {
  const { width, height, regions } = DATA.map;
  const diagonal = [
    [0, 0],
    [width, height],
  ];
  const found = new Map([[null, regionOf(null, null, diagonal, [width / 2, height / 2])]]);
  for (const [id, parentId, numbers] of regions) {
    const [centre, ...corners] = numbers.flatMap((x, at) => (at % 2 ? [] : [[x, numbers[at + 1]]]));
    found.set(id, regionOf(TOPICS.get(id), found.get(parentId), corners, centre));
  }
  return found;
}

export const REGIONS = readRegions(); // by topic id
export const WHOLE_MAP = REGIONS.get(null);

export function regionHolds({ corners }, [x, y]) {
  return corners.every(([x1, y1], at) => {
    const [x0, y0] = corners.at(at - 1);
    return (x1 - x0) * (y - y0) >= (y1 - y0) * (x - x0);
  });
}

/** The regions around a point, from the top level down. */
export function regionsAround(point, within = WHOLE_MAP) {
  const inner = within.children.find((child) => regionHolds(child, point));
  return inner ? [inner, ...regionsAround(point, inner)] : [];
}
