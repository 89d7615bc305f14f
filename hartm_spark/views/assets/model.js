// The hierarchy that views/report.py describes, cut at the reader's thresholds, and search over it.

const DATA = JSON.parse(document.getElementById("data").textContent);
const TOPICS = new Map(DATA.topics.map((topic) => [topic.id, topic]));
const ROOTS = DATA.topics.filter((topic) => topic.level === 1 && !topic.background);
const EDGES = DATA.edges.map(([parent, child, ofParent, ofChild, fixed]) => (
  { parent: TOPICS.get(parent), child: TOPICS.get(child), ofParent, ofChild, fixed }
));
const thresholds = DATA.levels.map((level) => level.threshold);

/** Give each topic its `parents` and `children`: the edges that pass, the strongest first. */
function cutEdges() {
  for (const topic of DATA.topics) Object.assign(topic, { parents: [], children: [] });
  const kept = EDGES.filter((edge) => edge.fixed || edge.ofParent >= thresholds[edge.child.level - 1]);
  for (const edge of kept.sort((a, b) => b.ofChild - a.ofChild)) edge.child.parents.push(edge);
  for (const edge of kept.sort((a, b) => b.ofParent - a.ofParent)) edge.parent.children.push(edge);
}

const subjectsOf = (level) => DATA.topics.filter((topic) => topic.level === level && !topic.background);
const isShared = (topic) => topic.parents.length > 1;
const otherParents = (edge) => edge.child.parents.filter((other) => other !== edge).map((other) => other.parent);
const wordsOf = (topic, order) => topic.orders[order].map((place) => topic.words[place]);

/** From the top down to the topic, through each one's likeliest parent. */
function lineage(topic) {
  return topic.parents.length ? [...lineage(topic.parents[0].parent), topic] : [topic];
}

function ancestors(topic, found = new Set()) {
  for (const { parent } of topic.parents) if (!found.has(parent)) ancestors(parent, found.add(parent));
  return found;
}

/** Top words that the name does not show. */
function moreWords(topic, count) {
  const named = new Set([...topic.name.split(", "), ...topic.name.split(/,? /)]);
  return wordsOf(topic, "balanced").map(([word]) => word).filter((word) => !named.has(word)).slice(0, count);
}

const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const spaced = (text) => ` ${plain(text).replace(/[\s,_]+/g, " ").trim()} `;

/** What a topic can be found by. A token weighs by its probability beside its modality's likeliest. */
function searchable(topic) {
  const weighed = (tokens) => {
    const most = Math.max(...tokens.map(([, probability]) => probability));
    return tokens.map(([text, probability]) => ({ text, weight: probability / most || 0.01 }));
  };
  topic.entries ??= [
    { text: topic.name, weight: 2, own: true },
    ...weighed(topic.words),
    ...topic.tokens.flatMap(([, tokens]) => weighed(tokens)),
  ].map((entry) => ({ ...entry, key: spaced(entry.text) }));
  return topic.entries;
}

/** A whole word counts most, then a word's start, then any part of it. */
function fit(key, term) {
  if (!key.includes(term)) return 0;
  return key.includes(` ${term} `) ? 1 : key.includes(` ${term}`) ? 0.3 : 0.02;
}

/** The topics that match every word of the query, the best first, each with the tokens that matched. */
function search(query) {
  const terms = spaced(query).split(" ").filter(Boolean);
  const results = [];
  for (const topic of terms.length ? DATA.topics : []) {
    const matched = new Set();
    let score = 1;
    for (const term of terms) {
      let sum = plain(topic.id) === term ? 100 : 0;
      for (const entry of searchable(topic)) {
        const found = fit(entry.key, term);
        sum += found * entry.weight;
        if (found && !entry.own) matched.add(entry.text);
      }
      score *= sum;
    }
    if (score) results.push({ topic, score, matched: [...matched] });
  }
  return results.sort((a, b) => b.score - a.score);
}
