// The model's updates, as page/history.py describes them, and how other views speak of them.

import { addressOf } from "./address.js";
import { shownDate } from "./documents.js";
import { counted, h, joined, number, percent, topicLink } from "./elements.js";
import { DATA, TOPICS, topWords } from "./model.js";

export const findUpdate = (wanted) => DATA.updates.find((update) => update.number === Number(wanted));
export const updateAddress = (update) => addressOf("changes", { update: update.number });
export const updateSpan = (update) => [...new Set(update.dates.map(shownDate))].join(" to ");
export const updateName = (update) => `update ${update.number}${update.dates.length ? ` (${updateSpan(update)})` : ""}`;
export const kindOf = (entry) => (entry.split_from ? "split-off" : entry.change);
export const wordList = (words) => h("bdi", words.slice(0, 6).join(", "));

/** A topic that an update named. It may have gone since, and is then only its id. */
export const pastTopic = (id) => (TOPICS.has(id) ? topicLink(TOPICS.get(id)) : h("span.id", id));

const updateLink = (update) => h("a.link", { href: updateAddress(update) }, updateName(update));

/** An update that learnt nothing leaves the version as it was, so the first one with a version made it. */
const updateThatMade = (version) => DATA.updates.findLast((update) => update.version === version);

/** For the overview. */
export function latestUpdateNote() {
  const [update] = DATA.updates;
  if (!update) return null;
  const count = (...kinds) => update.changes.filter((entry) => kinds.includes(kindOf(entry))).length;
  const found = [
    update.documents.total > 0 && `${counted(update.documents.added, "document")} added`,
    count("appeared", "split-off") > 0 && counted(count("appeared", "split-off"), "new topic"),
    ["grew", "shrank", "drifted", "moved", "died"].map((kind) => count(kind) > 0 && `${number(count(kind))} ${kind}`),
  ];
  const summary = joined(found.flat(), ", ");
  return h(
    "p.notice",
    "The latest update",
    summary.length ? [": ", summary, ". "] : " changed no topic. ",
    h("a.link", { href: addressOf("changes") }, "See what changed →"),
  );
}

/** For a topic's page. */
export function birthNote({ id, birth }) {
  if (!birth) return null;
  const update = updateThatMade(birth.version);
  const entry = update?.changes.find(({ change, topic }) => change === "appeared" && topic === id);
  const origins = birth.origins.slice(0, 3).map(([origin, share]) => [pastTopic(origin), ` (${percent(share)})`]);
  if (birth.origins.length > 3) origins.push(`and ${counted(birth.origins.length - 3, "other topic")}`);
  return h(
    "p.notice.birth",
    entry ? ["It appeared in ", updateLink(update)] : "It joined the model after the first training",
    entry?.split_from
      ? [", split off ", pastTopic(entry.split_from), "."]
      : [".", origins.length > 0 && [" Before that, documents like its own went to ", joined(origins, ", "), "."]],
  );
}

export function driftNote(topic) {
  return (
    topic.drift &&
    h(
      "p.warning.drift",
      h("strong", "This name may no longer fit. "),
      ["By ", updateLink(findUpdate(topic.drift.update)), " the topic's words had drifted from "],
      [h("em", wordList(topic.drift.from)), ". They are now ", h("em", wordList(topWords(topic))), ". "],
      ["Give it another with ", h("code", "hartm rename"), "."],
    )
  );
}

/** For a document's page. */
export function labellerNote({ labelled_by: version, path }) {
  if (!path.length || !DATA.earlierVersions.includes(version)) return null;
  const update = updateThatMade(version);
  return h(
    "p.notice.labeller",
    "An earlier version of the model labelled this document",
    update && [", in ", updateLink(update)],
    ", so later topics are missing from it, or only estimated. Give it to an update again to label it anew.",
  );
}
