// The comparison by a tag or a kept column: one topic's share in each group, and what sets each group apart.

import { addressOf } from "../address.js";
import { collection } from "../collection.js";
import { card, counted, h, number, percent, shortList, tint, topicLink, topicRow, topicText } from "../elements.js";
import { documentsHint, documentsLink } from "../evidence.js";
import { FEW_INTERVALS, intervalChart } from "../intervals.js";
import { TOPICS } from "../model.js";
import {
  THIN,
  allowances,
  groupEvidence,
  hasFigure,
  historyCaveats,
  historyNote,
  isThin,
  pointsOf,
  scaleTop,
} from "../series.js";

export const groupsLeftOut = ({ other_groups: count }) =>
  count > 0 && `${counted(count, "smaller group")} ${count === 1 ? "is" : "are"} left out`;

function groupSharesCard(comparison, topic) {
  const { by, ordered } = comparison;
  const points = pointsOf(comparison, topic).filter(hasFigure);
  // Thin groups come last, so that a group of two documents cannot lead by luck.
  if (!ordered) points.sort((a, b) => isThin(a) - isThin(b) || b.share - a.share);
  const rows = points.map((point) => ({
    ...point,
    topic,
    value: point.share,
    label: [h("bdi", point.group), " ", h("span.note", `(${number(point.documents)})`)],
    text: `${point.group} (${number(point.documents)})`,
    about: `${topic.id} with ${by} ${point.group}`,
    isUncertain: isThin(point),
  }));
  const most = scaleTop(points);
  const legend = [
    "Bars are 95% intervals. Beside a name is its number of documents.",
    points.some(isThin) && `Groups of under ${THIN} have hollow marks${ordered ? "" : ", and come last"}.`,
    points.some(({ share }) => share > most) && "Arrowheads lie beyond the scale.",
  ].filter(Boolean);
  const leftOut = groupsLeftOut(comparison);
  const { list, buttons } = intervalChart({
    name: "groups",
    noun: "groups",
    rows,
    few: ordered ? rows.length : FEW_INTERVALS, // The lowest numbers alone would not show the pattern.
    scale: {
      least: 0,
      most,
      title: "Share of the mean document",
      format: percent,
      tick: (share) => `${Number((100 * share).toPrecision(6))}%`,
    },
    texts: {
      title: topicText(topic),
      subtitle: `The topic's share by ${by}`,
      notes: [...legend, ...allowances(comparison), ...historyCaveats(comparison, topic), leftOut && `${leftOut}.`],
    },
    fileName: `${topic.id} by ${by} ${topic.name}`,
  });
  return h(
    "section.card.groups",
    h("div.card-head", h("h2", { style: tint(topic) }, topicLink(topic)), h("span.note", "share in each group")),
    list,
    h("p.detail", [...legend, documentsHint("Choose a bar or a figure")].join(" ")),
    historyNote(comparison, topic),
    rows.length > 0 && buttons,
  );
}

function distinctiveCard(comparison, distinctive) {
  const marked = comparison.groups
    .map((group) => ({ ...group, topics: distinctive.filter((entry) => entry.group === group.group) }))
    .filter(({ topics }) => topics.length);
  const finding = ({ group, topic, share, rest, evidence }) => {
    const about = `${topic} with ${comparison.by} ${group}`;
    const figure = documentsLink(evidence, `${percent(share)} against ${percent(rest)}`, about);
    return topicRow(TOPICS.get(topic), figure, null);
  };
  const apart = (one) => {
    const name = h("bdi", one.group);
    const link = collection && h("a.link", { href: addressOf("documents", groupEvidence(comparison, one)) }, name);
    return h(
      "li.group",
      h("h3", link || name, " ", h("span.note", `(${counted(one.documents, "document")})`)),
      shortList(`distinctive ${one.group}`, one.topics, 3, finding),
    );
  };
  return card(
    "distinctive",
    "What sets each group apart",
    "its share, against the other groups'",
    marked.length
      ? shortList("distinctive", marked, 8, apart)
      : h("p.empty", "Nothing, beyond what chance would give."),
  );
}

export function byGroup(comparison, chosen, distinctive) {
  return h("div.split.even", groupSharesCard(comparison, chosen), distinctiveCard(comparison, distinctive));
}
