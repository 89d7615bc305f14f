// Each topic's share by period, or by a kept column or a tag.

import { addressOf, addressWith, adjust, countOption, option } from "../address.js";
import { THIN, historyNote, periodName, pointsOf, sparkline, trendChart } from "../charts.js";
import { Refusal, collection, needIndex } from "../collection.js";
import {
  card,
  choices,
  counted,
  h,
  joined,
  menu,
  number,
  percent,
  shortList,
  tint,
  topicLabel,
  topicLink,
  topicRow,
  topicText,
} from "../elements.js";
import { DATA, LEVELS, TOPICS, findTopic, subjectsOf } from "../model.js";

const UNITS = ["day", "week", "month", "quarter", "year", "5 years", "10 years"];

/** What the documents can be grouped by. */
async function groupings() {
  return DATA.served ? (await collection.describe()).compare_by : DATA.comparisons.map(({ by }) => by);
}

/** A period that the server refuses, as too short for the dates, gives way to the automatic one. */
async function comparisonOf(by, level, unit) {
  if (!unit) return DATA.comparisons.find((comparison) => comparison.by === by) ?? collection.compare({ by, level });
  try {
    return await collection.compare({ by, level, unit });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...(await comparisonOf(by, level)), refusal: error.message };
  }
}

export async function comparePage() {
  needIndex("Comparisons");
  const names = await groupings();
  if (!names.length) {
    return h(
      "article",
      h("h1", "Compare"),
      h(
        "p.facts",
        "There is nothing to compare by. Train with ",
        h("code", "--date-column"),
        ", with tags, or with ",
        h("code", "--set keep_columns=NAME"),
        ". Kept columns are compared by hartm compare and hartm serve.",
      ),
    );
  }
  const by = names.includes(option("by")) ? option("by") : names[0];
  const asked = findTopic(option("topic"));
  const level = countOption("level", LEVELS.length, asked?.level ?? 1);
  const unit = DATA.served && by === "date" ? option("unit") : null;
  const comparison = await comparisonOf(by, level, unit);
  const topics = subjectsOf(level);
  const onLevel = (entries) => (entries ?? []).filter((entry) => entry.level === level);
  const [rising, falling, distinctive] = [comparison.rising, comparison.falling, comparison.distinctive].map(onLevel);
  const chosen = topics.includes(asked)
    ? asked
    : (TOPICS.get([...rising, ...falling, ...distinctive][0]?.topic) ?? topics[0]);
  const dated = comparison.kind === "date";
  return h(
    "article",
    h("h1", dated ? "Topics over time" : ["Topics by ", h("bdi", by)]),
    h("p.facts", comparisonFacts(comparison)),
    h(
      "div.toolbar.controls",
      menu(
        "Compare by",
        names.map((name) => [name, name]),
        by,
        (name) => adjust({ by: name, unit: null }),
      ),
      DATA.served &&
        dated &&
        menu("Period", [["", "automatic"], ...UNITS.map((name) => [name, name])], unit ?? "", (name) =>
          adjust({ unit: name }),
        ),
      menu(
        "Topic",
        topics.map((topic) => [topic.id, topicText(topic)]),
        chosen.id,
        (id) => adjust({ topic: id }),
      ),
      LEVELS.length > 1 &&
        choices(
          "Level",
          LEVELS.map((one) => [one, `Level ${one}`]),
          level,
          (one) => adjust({ level: one, topic: null }),
        ),
    ),
    comparison.refusal && h("p.warning", { role: "alert" }, comparison.refusal),
    dated ? overTime(comparison, chosen, topics, rising, falling) : byGroup(comparison, chosen, distinctive),
  );
}

function comparisonFacts({ kind, unit, groups, other_groups: smaller, ungrouped }) {
  return joined(
    [
      "How much of the mean document each topic takes",
      kind === "date"
        ? `${counted(groups.length, "period")} of ${/^\d/.test(unit) ? unit : `a ${unit}`}`
        : counted(groups.length, "group"),
      smaller > 0 && `${number(smaller)} smaller groups are left out`,
      ungrouped > 0 && `${counted(ungrouped, "document")} without a ${kind === "date" ? "date" : "value"}`,
    ],
    " · ",
  );
}

function overTime(comparison, chosen, topics, rising, falling) {
  const change = ({ topic: id, start, end }) =>
    h(
      "li.row.change",
      { style: tint(TOPICS.get(id)) },
      h("div.what", topicLink(TOPICS.get(id))),
      sparkline(comparison, TOPICS.get(id)),
      h("div.figure", `${percent(start)} → ${percent(end)}`),
    );
  const changes = (name, title, entries) =>
    card(
      name,
      title,
      "earlier → later half of the documents",
      entries.length ? shortList(name, entries, 5, change) : h("p.empty", "None, beyond what chance would give."),
    );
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
      figuresTable(comparison, chosen),
    ),
    h("div.split.even", changes("rising", "Rose most", rising), changes("falling", "Fell most", falling)),
    card(
      "every",
      "Every topic",
      "each on its own scale; choose one to see it above",
      shortList("every", topics, 36, small, "ul.multiples"),
    ),
  );
}

function figuresTable(comparison, topic) {
  const row = ({ group, documents, share, low, high }) =>
    h(
      "tr",
      h("th", { scope: "row" }, periodName(group, comparison.unit)),
      h("td", number(documents)),
      h("td", percent(share)),
      h("td", `${percent(low)} to ${percent(high)}`),
    );
  return h(
    "details",
    h("summary", "The figures"),
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          ["Period", "Documents", "Share", "95% interval"].map((name) => h("th", { scope: "col" }, name)),
        ),
      ),
      h(
        "tbody",
        pointsOf(comparison, topic)
          .filter(({ documents }) => documents)
          .map(row),
      ),
    ),
  );
}

function byGroup(comparison, chosen, distinctive) {
  const groupName = (group, topic) =>
    DATA.served
      ? h(
          "a.link",
          { href: addressOf("documents", { topic: topic?.id, filter: `${comparison.by}:${group}` }) },
          h("bdi", group),
        )
      : h("bdi", group);
  // Thin groups come last, so that a group of two documents cannot lead by luck.
  const points = pointsOf(comparison, chosen)
    .filter(({ documents }) => documents)
    .sort((a, b) => (a.documents < THIN) - (b.documents < THIN) || b.share - a.share);
  const top = Math.max(0.001, ...points.map(({ high }) => high));
  const across = (share) => `${((100 * share) / top).toFixed(1)}%`;
  const bar = ({ group, documents, share, low, high }) =>
    h(
      documents < THIN ? "li.uncertain" : "li",
      h("span.what", groupName(group, chosen), " ", h("span.note", `(${number(documents)})`)),
      h(
        "span.interval",
        {
          role: "img",
          "aria-label": `${percent(low)} to ${percent(high)}`,
          title: `${percent(low)} to ${percent(high)}`,
        },
        h("span.range", { style: `left:${across(low)};width:${across(high - low)}` }),
        h("span.dot", { style: `left:${across(share)}` }),
      ),
      h("span.figure", percent(share)),
    );
  const marked = comparison.groups
    .map((group) => ({ ...group, topics: distinctive.filter((entry) => entry.group === group.group) }))
    .filter(({ topics }) => topics.length);
  const apart = ({ group, documents, topics }) =>
    h(
      "li.group",
      h("h3", groupName(group), " ", h("span.note", counted(documents, "document"))),
      h(
        "ul.rows",
        topics
          .slice(0, 3)
          .map(({ topic, share, rest }) =>
            topicRow(TOPICS.get(topic), `${percent(share)} against ${percent(rest)}`, null),
          ),
      ),
    );
  return h(
    "div.split.even",
    h(
      "section.card.groups",
      { style: tint(chosen) },
      h("div.card-head", h("h2", topicLink(chosen)), h("span.note", "share in each group")),
      shortList("groups", points, 25, bar, "ul.intervals"),
      h(
        "p.detail",
        `Bars are 95% intervals. Beside a name is its number of documents; groups of under ${THIN} come last, with hollow marks.`,
      ),
      historyNote(comparison, chosen),
    ),
    card(
      "distinctive",
      "What sets each group apart",
      "its share, against all others'",
      marked.length
        ? shortList("distinctive", marked, 8, apart)
        : h("p.empty", "Nothing, beyond what chance would give."),
    ),
  );
}
