// The comparison by date: one topic's chart, what rose, fell and peaked, and every topic in small.

import { addressWith } from "../address.js";
import { trendChart } from "../charts.js";
import { card, h, percent, shortList, tint, topicLabel, topicLink } from "../elements.js";
import { documentsLink } from "../evidence.js";
import { TOPICS } from "../model.js";
import { peakDates } from "../series.js";
import { sparkline } from "../sparkline.js";
import { peakLink } from "../trend_notes.js";

export function overTime(comparison, chosen, topics, { rising, falling, peaks }) {
  const finding = (id, figure, detail) =>
    h(
      "li.row.change",
      { style: tint(TOPICS.get(id)) },
      h("div.what", topicLink(TOPICS.get(id)), detail),
      sparkline(comparison, TOPICS.get(id)),
      h("div.figure", figure),
    );
  const change = ({ topic, start, end, evidence }) =>
    finding(topic, documentsLink(evidence, `${percent(start)} → ${percent(end)}`, `${topic} behind this change`));
  const peak = (entry) => finding(entry.topic, peakLink(entry), h("p.detail", peakDates(entry)));
  const findings = (name, title, note, entries, row) =>
    card(
      name,
      title,
      note,
      entries.length ? shortList(name, entries, 5, row) : h("p.empty", "None, beyond what chance would give."),
    );
  const halves = "earlier → later half, outside its peaks";
  const small = (topic) =>
    h(
      "li",
      { style: tint(topic) },
      h(
        "a.topic",
        { href: addressWith({ topic: topic.id }), "aria-current": topic === chosen || null },
        h("span.label", topicLabel(topic)),
        sparkline(comparison, topic),
      ),
    );
  return h(
    "div.wide",
    h(
      "section.card.time",
      { style: tint(chosen) },
      h("div.card-head", h("h2", topicLink(chosen))),
      trendChart(comparison, chosen),
    ),
    h(
      "div.split.even",
      findings("rising", "Rose most", halves, rising, change),
      findings("falling", "Fell most", halves, falling, change),
    ),
    findings("peaks", "Peaks", "what came and went: its share then, against other times", peaks, peak),
    card(
      "every",
      "Every topic",
      "each on its own scale; choose one to see it above",
      shortList("every", topics, 36, small, "ul.multiples"),
    ),
  );
}
