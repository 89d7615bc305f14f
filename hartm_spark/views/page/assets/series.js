// A topic's shares in a comparison, and what of them a chart draws: its span, its line, its gaps and its scale.

import { shownDate } from "./documents.js";
import { counted, h } from "./elements.js";
import { sum } from "./model.js";

export const THIN = 20; // A period or a group with fewer documents is shown as uncertain.
const DAY_LENGTH = 86_400_000; // milliseconds
const STRAY_SHARE = 0.025; // of the documents, at either end of the dates
const STRAY_DISTANCE = 0.5; // of the span of the other dates
const GAP_STEPS = 4; // A longer stretch without documents, in usual steps, is a gap.
const GAP_SPAN = 0.1; // So is one that takes this much of the chart.
const SLIGHT_GROUP = 0.1; // of the mean group's documents

export function periodName(start, unit) {
  if (unit === "quarter") return `${start.slice(0, 4)} Q${(Number(start.slice(5, 7)) + 2) / 3}`;
  if (unit.endsWith("years")) return `${start.slice(0, 4)}–${parseInt(start) + parseInt(unit) - 1}`;
  return { year: start.slice(0, 4), month: start.slice(0, 7), week: `week of ${start}` }[unit] ?? start;
}

export const periodDuration = ({ group, last }) => Date.parse(last) + DAY_LENGTH - Date.parse(group);
export const periodLength = (unit) => (/^\d/.test(unit) ? unit : `a ${unit}`);

export const peakDates = ({ first, last }) => [...new Set([first, last].map(shownDate))].join(" to ");

const seriesOf = (comparison, topic) => comparison.topics.find((series) => series.topic === topic.id);

export function groupEvidence({ kind, by }, { group, last }) {
  return kind === "date" ? { from: group, to: last } : { filter: [`${by}:${group}`] };
}

/** A topic's share in each group of a comparison. `documents` are those that were labelled since it has existed. */
export function pointsOf(comparison, topic) {
  const { share, low, high, documents: own } = seriesOf(comparison, topic);
  return comparison.groups.map((group, at) => ({
    ...group,
    documents: own?.[at] ?? group.documents,
    share: share[at],
    low: low[at],
    high: high[at],
    evidence: { topic: topic.id, ...groupEvidence(comparison, group) },
  }));
}

export const hasFigure = ({ documents, share }) => documents > 0 && share !== null;
export const isThin = ({ documents }) => documents < THIN;

/** The end of a scale. Groups that are small, outright or beside the others, stretch it only if they surely lie above. */
export function scaleTop(points) {
  const filled = points.every(isThin) ? points : points.filter((point) => !isThin(point));
  const mean = sum(filled.map(({ documents }) => documents)) / filled.length;
  const weighty = filled.filter(({ documents }) => documents >= SLIGHT_GROUP * mean);
  const top = Math.max(0.001, ...weighty.map(({ high }) => high));
  return Math.max(top, ...filled.filter(({ low }) => low > top).map(({ high }) => high));
}

/** How many periods usually lie from one that has documents to the next: 4 for elections, by year. */
function usualStep(places) {
  const steps = places.slice(1).map((place, at) => place - places[at]);
  return steps.sort((a, b) => a - b)[(steps.length - 1) >> 1] ?? 1;
}

/** Each period's place in time, counted in periods. The empty ones around a stray date may be missing from `groups`. */
function periodPlaces(groups) {
  let place = -1;
  return groups.map((group, at) => {
    const skipped = at && Date.parse(group.group) - Date.parse(groups[at - 1].last) - DAY_LENGTH;
    return (place += 1 + Math.round(skipped / periodDuration(group)));
  });
}

/** The places of the first and last period to draw. A few documents that are dated far from the rest stay outside. */
function drawnSpan(periods) {
  const total = sum(periods.map(({ documents }) => documents));
  const few = Math.max(STRAY_SHARE * total, Math.min(THIN - 1, total / 10));
  const pastTheFew = (inwards) => {
    let passed = 0;
    return inwards.find(({ documents }) => (passed += documents) > few).at;
  };
  const [first, last] = [pastTheFew(periods), pastTheFew(periods.toReversed())];
  const step = usualStep(periods.map(({ at }) => at).filter((at) => at >= first && at <= last));
  const reach = Math.max(GAP_STEPS * step, STRAY_DISTANCE * (last - first));
  // Well-filled periods carry the reach on, as in the early years of a growing collection. Thin ones do not.
  const end = (start, outwards) => {
    let [anchor, reached] = [start, start];
    for (const period of outwards) {
      if (Math.abs(period.at - anchor) > reach) break;
      reached = period.at;
      if (!isThin(period)) anchor = reached;
    }
    return reached;
  };
  const earlier = periods.filter(({ at }) => at < first).reverse();
  const later = periods.filter(({ at }) => at > last);
  return [end(first, earlier), end(last, later)];
}

/** The stretches without figures that are too long to draw a line across, each as its first and last place. */
function gapsAmong(span, step) {
  const places = [span[0].at - 1, ...span.filter(hasFigure).map(({ at }) => at), span.at(-1).at + 1];
  const isGap = ([first, last]) => {
    const length = last - first + 1;
    return length >= step && (length >= GAP_STEPS * step || length >= GAP_SPAN * (span.at(-1).at - span[0].at + 1));
  };
  return places
    .slice(1)
    .map((next, at) => [places[at] + 1, next - 1])
    .filter(isGap);
}

/**
 * What a chart over time draws, of the periods in its `span`. `strays` are the periods outside it.
 * `runs` are well-filled periods that follow one another, and get a line. `thin` periods stand alone.
 * `bridges` are pairs of points that a dotted line joins, across thin or empty periods. Nothing crosses `gaps`.
 */
export function timeSeries(comparison, topic) {
  const places = periodPlaces(comparison.groups);
  const placed = (periods) => periods.map((period, at) => ({ ...period, at: places[at] }));
  const points = placed(pointsOf(comparison, topic));
  const [first, last] = drawnSpan(placed(comparison.groups).filter(({ documents }) => documents));
  const span = points.filter(({ at }) => at >= first && at <= last);
  const known = span.filter(hasFigure);
  const step = usualStep(known.map(({ at }) => at));
  const gaps = gapsAmong(span, step);
  const filled = known.filter((point) => !isThin(point));
  const line = filled.length > 1 ? filled : known;
  const runs = [];
  const bridges = [];
  line.forEach((point, at) => {
    const before = line[at - 1];
    const isJoined = before && !gaps.some(([start]) => start > before.at && start < point.at);
    if (isJoined && point.at - before.at <= step && !isThin(before) && !isThin(point)) return runs.at(-1).push(point);
    if (isJoined) bridges.push([before, point]);
    if (!isThin(point)) runs.push([point]);
  });
  const strays = points.filter((point) => hasFigure(point) && (point.at < first || point.at > last));
  return { span, strays, runs, bridges, gaps, thin: known.filter(isThin), top: 1.08 * scaleTop(known) };
}

/** What a comparison allowed for, as sentences. */
export function allowances({ adjust: fixed, cluster, left_out: leftOut }) {
  return [
    fixed?.length > 0 && `Held fixed: ${fixed.join(", ")}.`,
    cluster && `Intervals and tests allow for documents that share their ${cluster}.`,
    leftOut > 0 && `Left out for a missing value: ${counted(leftOut, "document")}.`,
  ].filter(Boolean);
}

/** What to know about a topic that is newer than some documents' labels, or that has lost a part since. */
export function historyCaveats(comparison, topic) {
  const { documents, split_off: parts } = seriesOf(comparison, topic);
  return [
    documents && "Documents that were labelled before this topic existed are left out.",
    parts && `In documents with older labels, it includes what has since been split off as ${parts.join(", ")}.`,
  ].filter(Boolean);
}

/** The same for the page, with the cure. */
export function historyNote(comparison, topic) {
  const caveats = historyCaveats(comparison, topic);
  const aim = seriesOf(comparison, topic).documents ? "To fill the gaps" : "To label them alike";
  const cure = [` ${aim}, give the old inputs to `, h("code", "hartm update"), " again."];
  return caveats.length > 0 && h("p.detail.history", caveats.join(" "), cure);
}
