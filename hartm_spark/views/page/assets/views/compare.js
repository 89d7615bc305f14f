// The Compare tab: it reads a question from the address, gets the answer, and hands that to the view of its kind.

import { countOption, currentAddress, option } from "../address.js";
import { Refusal, collection, needIndex } from "../collection.js";
import { counted, h, joined, percent } from "../elements.js";
import { DATA, LEVELS, TOPICS, findTopic, subjectsOf } from "../model.js";
import { allowances, periodLength } from "../series.js";
import { byGroup, groupsLeftOut } from "../views/by_group.js";
import { compareControls } from "../views/compare_controls.js";
import { outcomeEffects } from "../views/outcome.js";
import { overTime } from "../views/over_time.js";

const FINDING_LISTS = ["rising", "falling", "peaks", "distinctive"];

/** The options of the address, under the names that the API gives them. report.html has only ready-made answers. */
function comparisonQuestion({ compare_by: groupings, outcomes }) {
  const by = groupings.includes(option("by")) ? option("by") : groupings[0];
  const level = countOption("level", LEVELS.length, findTopic(option("topic"))?.level ?? 1);
  if (!DATA.served) return { by, level, adjust: [] };
  const [unit, cluster] = ["unit", "cluster"].map((name) => option(name) || null);
  const outcome = option("outcome") || (by ? null : outcomes[0]);
  const fixed = currentAddress().options.getAll("adjust").filter(Boolean);
  return { by, level, unit: by === "date" && !outcome ? unit : null, adjust: fixed, cluster, outcome };
}

/** The `answer`, or the server's `refusal`. A period that it refuses gives way to the automatic one. */
async function comparisonAnswer(question) {
  const { by, unit, adjust: fixed, cluster, outcome } = question;
  const isPlain = !(unit || fixed.length || cluster || outcome);
  const ready = isPlain && DATA.comparisons.find((comparison) => comparison.by === by);
  try {
    return { answer: ready || (await collection.compare({ ...question, by: outcome ? null : by })) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const automatic = unit ? await comparisonAnswer({ ...question, unit: null }) : {};
    return { refusal: error.message, ...automatic };
  }
}

/** What the address asks for, and the page cannot give. */
function unmetOptions(groupings) {
  const needsServer = !DATA.served && ["adjust", "cluster", "outcome"].some((name) => option(name));
  return [
    option("by") && !groupings.includes(option("by")) && `This page has no comparison by ${option("by")}.`,
    needsServer && "Only hartm serve can hold columns fixed, cluster, or use an outcome. This is the plain comparison.",
  ];
}

function nothingToComparePage() {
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

function comparisonHeading({ by, outcome }) {
  if (outcome) return ["Topics that go with ", h("bdi", outcome)];
  return by === "date" ? "Topics over time" : ["Topics by ", h("bdi", by)];
}

function outcomeFacts({ documents, is_binary: isBinary, yes, mean, ungrouped }) {
  const average = mean.toLocaleString("en", { maximumSignificantDigits: 4 });
  return [
    counted(documents, "document"),
    isBinary ? [`${percent(mean)} are `, h("bdi", `${yes}`)] : `mean ${average}`,
    ungrouped > 0 && `${counted(ungrouped, "document")} without a value`,
  ];
}

function groupingFacts(comparison) {
  const { kind, unit, groups, ungrouped } = comparison;
  return [
    "How much of the mean document each topic takes",
    kind === "date" ? `${counted(groups.length, "period")} of ${periodLength(unit)}` : counted(groups.length, "group"),
    groupsLeftOut(comparison),
    ungrouped > 0 && `${counted(ungrouped, "document")} without a ${kind === "date" ? "date" : "value"}`,
  ];
}

function answerView(answer, level, chosen, found) {
  if (answer.kind === "outcome") return outcomeEffects(answer, level);
  if (answer.kind === "date") return overTime(answer, chosen, subjectsOf(level), found);
  return byGroup(answer, chosen, found.distinctive);
}

export async function comparePage() {
  needIndex("Comparisons");
  const offer = DATA.served ? await collection.describe() : { compare_by: DATA.comparisons.map(({ by }) => by) };
  if (!offer.compare_by.length && !offer.outcomes?.length) return nothingToComparePage();
  const question = comparisonQuestion(offer);
  const { level } = question;
  const asked = findTopic(option("topic"));
  const warnings = unmetOptions(offer.compare_by);
  const { answer, refusal } = await comparisonAnswer(question);
  const onLevel = (name) => [name, (answer?.[name] ?? []).filter((entry) => entry.level === level)];
  const found = Object.fromEntries(FINDING_LISTS.map(onLevel));
  const topics = subjectsOf(level);
  const chosen = topics.includes(asked) ? asked : (TOPICS.get(Object.values(found).flat()[0]?.topic) ?? topics[0]);
  const remarks = answer ? [...allowances(answer), answer.note].filter(Boolean) : [];
  return h(
    "article",
    h("h1", comparisonHeading(question)),
    h("p.facts", answer && joined((answer.kind === "outcome" ? outcomeFacts : groupingFacts)(answer), " · ")),
    compareControls(offer, question, chosen),
    [refusal, ...warnings].map((text) => text && h("p.warning", { role: "alert" }, text)),
    remarks.length > 0 && h("p.notice", remarks.join(" ")),
    answer && answerView(answer, level, chosen, found),
  );
}
