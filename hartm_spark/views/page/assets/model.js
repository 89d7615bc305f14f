// The hierarchy that page/contents.py describes, cut at the reader's edge thresholds.

export const DATA = JSON.parse(document.getElementById("data").textContent);
export const TOPICS = new Map(DATA.topics.map((topic) => [topic.id, topic]));
export const LEVELS = DATA.levels.map((_, depth) => depth + 1);

/** The place, among a level's thresholds, of the lowest that is not under the given one. */
export function placeOfThreshold(level, threshold) {
  const { thresholds } = DATA.levels[level - 1];
  return Math.min(thresholds.filter((one) => one < threshold).length, thresholds.length - 1);
}

/**
 * The edges above a level. `part` is how much of the child lies in the parent, and `ofParent` the reverse.
 * tree/thresholds.py has the figures, and every view shows them as they are.
 */
export function edgesAt(level, threshold) {
  const place = placeOfThreshold(level, threshold);
  return DATA.levels[level - 1].edges.flatMap(([parentId, childId, states]) => {
    const [, isEdge, isMain, ofParent, part] = states.findLast(([from]) => from <= place);
    return isEdge ? [{ parent: TOPICS.get(parentId), child: TOPICS.get(childId), isMain, ofParent, part }] : [];
  });
}

/** Give each topic its `children` at these thresholds, and its `parents`, of which the `mainParent` is the first. */
export function cutEdges(thresholds) {
  for (const topic of DATA.topics) Object.assign(topic, { parents: [], children: [] });
  for (const edge of LEVELS.flatMap((level) => edgesAt(level, thresholds[level - 1]))) {
    edge.child.parents.push(edge);
    edge.parent.children.push(edge);
    if (edge.isMain) edge.child.mainParent = edge.parent;
  }
  for (const { parents, children } of DATA.topics) {
    parents.sort((a, b) => b.isMain - a.isMain || b.part - a.part);
    children.sort((a, b) => b.ofParent - a.ofParent);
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
  return topic.mainParent ? [...lineage(topic.mainParent), topic] : [topic];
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
export const moreWords = (topic, count) => topic.more.slice(0, count);
