// The documents to draw in a box of the map, as serve/map.py gives them. A dot is [key, x, y, the id of its leaf].

import { typicalAddress } from "../address.js";
import { Refusal, collection } from "../collection.js";
import { DATA, TOPICS } from "../model.js";

const isInBox = (x, y, box) => !box || (x >= box[0] && y >= box[1] && x <= box[2] && y <= box[3]);

/** A report of very many documents holds only the typical ones. */
function typicalDots(box) {
  const topics = Object.fromEntries(DATA.topics.map(({ id, count }) => [id, count]));
  const dots = DATA.map.typical.filter(([, x, y]) => isInBox(x, y, box));
  return { in_box: dots.length, topics, dots };
}

/** The document of a dot, with its `place` and, if it is not the usual one, the `address` of its page. */
export function dotDocument(key) {
  if (collection) return collection.document({ key: String(key) });
  const dot = DATA.map.typical.find(([own]) => own === key);
  if (!dot) throw new Refusal("This report has no such document.");
  const [id, rank] = key.split("/");
  const topic = TOPICS.get(id);
  return { ...topic.documents[rank - 1], place: dot.slice(1, 3), address: typicalAddress(topic, rank) };
}

/** A function from a box to its dots, with the counts of the selection. */
export async function dotSource(selection) {
  if (!collection) return typicalDots;
  if (DATA.served) return (box) => collection.map({ ...selection, sort: null, box: box?.join(",") });
  const { total, documents } = await collection.list({ ...selection, sort: "id", limit: Infinity });
  const mapped = documents.filter(({ status, path }) => (selection.status ? path.length : status === "ok"));
  mapped.sort((a, b) => a.place[2] - b.place[2]);
  const topics = {};
  for (const { path } of mapped) for (const id of path) topics[id] = (topics[id] ?? 0) + 1;
  return (box) => {
    const inside = mapped.filter(({ place: [x, y] }) => isInBox(x, y, box));
    const dots = inside.slice(0, DATA.map.mostDrawn).map(({ key, place: [x, y], path }) => [key, x, y, path.at(-1)]);
    return { total, mapped: mapped.length, in_box: inside.length, topics, dots };
  };
}
