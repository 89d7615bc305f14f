// The hierarchy that page/contents.py describes, cut at the reader's edge thresholds.

export const DATA = JSON.parse(document.getElementById("data").textContent);
export const TOPICS = new Map(DATA.topics.map((topic) => [topic.id, topic]));
export const MODEL_THRESHOLDS = DATA.levels.map((level) => level.threshold);
export const LEVELS = DATA.levels.map((_, depth) => depth + 1);

const EDGES = DATA.edges
  .map(([parentId, childId, strength, weight, fixed]) => ({
    parent: TOPICS.get(parentId),
    child: TOPICS.get(childId),
    strength,
    weight,
    fixed,
  }))
  .sort((a, b) => b.weight - a.weight);

/** Give each topic its `parents` and `children`: the edges that pass their level's threshold, the largest first. */
export function cutEdges(thresholds) {
  for (const topic of DATA.topics) Object.assign(topic, { parents: [], children: [] });
  const kept = EDGES.filter((edge) => edge.fixed || edge.strength >= thresholds[edge.child.level - 1]);
  for (const edge of kept) {
    edge.child.parents.push(edge);
    edge.parent.children.push(edge);
  }
  // The model's own edges can fill a topic, so all shrink to make room for the weaker ones that the slider adds.
  const load = (topic, edges) => sum(edges.map((edge) => edge.weight)) / topic.share || 0;
  for (const edge of kept) {
    const { parent, child } = edge;
    edge.overlap = edge.weight / Math.max(1, load(parent, parent.children), load(child, child.parents));
    edge.ofParent = edge.overlap / parent.share || 0;
    edge.ofChild = edge.overlap / child.share || 0;
  }
  for (const topic of DATA.topics)
    for (const edges of [topic.parents, topic.children]) edges.sort((a, b) => b.overlap - a.overlap);
}

/** The part of a child that is drawn under one of its parents. A child's parts sum to 1. */
export function partUnder(edge) {
  const { parents } = edge.child;
  const total = sum(parents.map((one) => one.overlap));
  return total ? edge.overlap / total : 1 / parents.length;
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const subjectsOf = (level) => DATA.topics.filter((topic) => topic.level === level && !topic.background);
export const isShared = (topic) => topic.parents.length > 1;
export const otherParents = (edge) => edge.child.parents.filter((other) => other !== edge).map((other) => other.parent);
export const wordsOf = (topic, order) => topic.orders[order].map((place) => topic.words[place]);
export const findTopic = (id) => TOPICS.get(id) ?? TOPICS.get(id?.toUpperCase());

/** From the top down to the topic, through each one's main parent. */
export function lineage(topic) {
  return topic.parents.length ? [...lineage(topic.parents[0].parent), topic] : [topic];
}

export function ancestors(topic, found = new Set()) {
  for (const { parent } of topic.parents) if (!found.has(parent)) ancestors(parent, found.add(parent));
  return found;
}

export const topWords = (topic, count) =>
  wordsOf(topic, "balanced")
    .slice(0, count)
    .map(([word]) => word);

/** Top words that the topic's label does not show already. */
export function moreWords(topic, count) {
  const label = (topic.generated ? topWords(topic, 3).join(", ") : topic.name).toLowerCase().replaceAll("-", " ");
  const shown = [...label.split(", "), ...label.split(/,? /)];
  return topWords(topic)
    .filter((word) => !shown.includes(word.toLowerCase().replaceAll("-", " ")))
    .slice(0, count);
}
