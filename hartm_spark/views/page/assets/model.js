// The hierarchy that page/contents.py describes, cut at the reader's edge thresholds.

export const DATA = JSON.parse(document.getElementById("data").textContent);
export const TOPICS = new Map(DATA.topics.map((topic) => [topic.id, topic]));
export const MODEL_THRESHOLDS = DATA.levels.map((level) => level.threshold);
export const LEVELS = DATA.levels.map((_, depth) => depth + 1);

const EDGES = DATA.edges
  .map(([parentId, childId, strength, overlap, fixed]) => {
    const parent = TOPICS.get(parentId);
    const child = TOPICS.get(childId);
    return {
      parent,
      child,
      strength,
      overlap,
      fixed,
      ofParent: overlap / parent.share || 0,
      ofChild: overlap / child.share || 0,
    };
  })
  .sort((a, b) => b.overlap - a.overlap);

/** Give each topic its `parents` and `children`: the edges that pass their level's threshold, the largest first. */
export function cutEdges(thresholds) {
  for (const topic of DATA.topics) Object.assign(topic, { parents: [], children: [] });
  for (const edge of EDGES) {
    if (!edge.fixed && edge.strength < thresholds[edge.child.level - 1]) continue;
    edge.child.parents.push(edge);
    edge.parent.children.push(edge);
  }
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
