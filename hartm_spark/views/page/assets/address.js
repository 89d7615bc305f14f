// Addresses and history. An address is #place?options, and holds all that a copied link needs to give the same view.
// What only Back has to restore (scroll, focus, unfolded lists) is kept in the `memory` of the history entry.

import { DATA } from "./model.js";

const memories = new Map();
let memoryKey;

export function currentAddress() {
  const [place, ...options] = location.hash.slice(1).split("?");
  return { place, options: new URLSearchParams(options.join("?")) };
}

export const option = (name) => currentAddress().options.get(name);

/** An option that is a whole number from 1 to `most`. */
export function countOption(name, most, otherwise) {
  const value = Number(option(name));
  return Number.isInteger(value) && value >= 1 && value <= most ? value : otherwise;
}

/** An edge threshold for each level. The `edges` option lists those below the top level. */
export function currentThresholds() {
  const given = ["", ...(option("edges") ?? "").split("_")].map(Number);
  return DATA.levels.map(({ threshold }, depth) => (given[depth] > 0 ? given[depth] : threshold));
}

/** Options that are empty are left out, and a list repeats its name. */
export function queryString(options) {
  const pairs = Object.entries(options).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return String(new URLSearchParams(pairs.filter(([, value]) => value || value === 0)));
}

/** The address of a place. Every link carries the edge thresholds along. */
export function addressOf(place, options = {}) {
  const query = queryString({ edges: option("edges"), ...options });
  return `#${place}${query && "?"}${query}`;
}

/** The current address, with some options changed. */
export function addressWith(changes) {
  const { place, options } = currentAddress();
  const kept = Object.fromEntries([...options.keys()].map((name) => [name, options.getAll(name)]));
  return addressOf(place, { ...kept, ...changes });
}

const encoded = (text) => encodeURIComponent(text.toWellFormed?.() ?? text);
export const topicAddress = (topic) => addressOf(encoded(topic.id));
export const typicalAddress = (topic, rank) => addressOf(`${encoded(topic.id)}/${rank}`);
export const searchAddress = (query) => addressOf(`search=${encoded(query)}`);

export function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** What is remembered of the history entry that is on the screen. */
export const memory = () => memories.get(memoryKey);

/** Take up the memory of the entry that the browser has moved to. Returns whether it was visited before. */
export function recall() {
  const visited = Boolean(history.state?.key);
  if (!visited) history.replaceState({ key: Math.random().toString(36) }, "");
  memoryKey = history.state.key;
  if (!memories.has(memoryKey)) memories.set(memoryKey, history.state.memory ?? { opened: {} });
  return visited;
}

/** Store the memory in the history itself, where it outlives a reload. */
export function persist() {
  if (history.state?.key === memoryKey) history.replaceState({ key: memoryKey, memory: memory() }, "");
}

/** Ask app.js to show an address. `replace` adds no history entry; `stay` keeps the scroll position and the focus. */
export function go(address, how = {}) {
  dispatchEvent(new CustomEvent("go", { detail: { address, ...how } }));
}

/** Change options of the view that is on the screen. */
export const adjust = (changes) => go(addressWith(changes), { replace: true, stay: true });
