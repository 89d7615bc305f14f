// Which topics go with a number or a yes/no: each one's effect, as an interval around zero.

import { card, h, topicLink, topicText } from "../elements.js";
import { FEW_INTERVALS, intervalChart } from "../intervals.js";
import { TOPICS } from "../model.js";
import { allowances } from "../series.js";

function signedFigure(value, digits) {
  const options = { maximumSignificantDigits: digits, signDisplay: "exceptZero" };
  return value.toLocaleString("en", options).replace("-", "−");
}

/** The strongest effects in either direction are those that show at first. They run from the highest down. */
function effectsInOrder(effects) {
  const strongest = effects.toSorted((a, b) => b.is_finding - a.is_finding || Math.abs(b.effect) - Math.abs(a.effect));
  const parts = effects.length > FEW_INTERVALS + 2 ? [strongest.splice(0, FEW_INTERVALS), strongest] : [strongest];
  return parts.flatMap((part) => part.sort((a, b) => b.effect - a.effect));
}

export function outcomeEffects(answer, level) {
  const { outcome, is_binary: isBinary, meaning } = answer;
  const effects = answer.effects.filter((entry) => entry.level === level);
  const known = effects.filter(({ effect, low, high }) => [effect, low, high].every(Number.isFinite));
  const rows = effectsInOrder(known).map((entry) => {
    const topic = TOPICS.get(entry.topic);
    const label = { label: topicLink(topic), text: topicText(topic), about: topic.id };
    return { ...entry, ...label, topic, value: entry.effect, isUncertain: !entry.is_finding };
  });
  const reach = Math.max(0, ...known.flatMap(({ low, high }) => [-low, high])) || 1;
  const unit = isBinary ? 100 : 1;
  const title = `Effect on ${outcome}${isBinary ? ", in percentage points" : ""}`;
  const unknown = effects.filter((entry) => !known.includes(entry)).map(({ topic }) => topic);
  const legend = [
    meaning,
    "Bars are 95% intervals. Hollow marks could be chance, among so many topics.",
    rows.length > FEW_INTERVALS + 2 && `The ${FEW_INTERVALS} strongest come first.`,
    unknown.length > 0 && `No effect could be measured for ${unknown.join(", ")}.`,
  ].filter(Boolean);
  const { list, buttons } = intervalChart({
    name: "effects",
    noun: "topics",
    rows,
    few: FEW_INTERVALS,
    scale: {
      least: -reach,
      most: reach,
      title,
      format: (effect) => signedFigure(unit * effect, 3),
      tick: (effect) => signedFigure(unit * effect, 6),
    },
    texts: {
      title: `Which topics go with ${outcome}`,
      subtitle: `Topics of level ${level}`,
      notes: [...legend, ...allowances(answer)],
    },
    fileName: `Level ${level} topics and ${outcome}`,
  });
  return card(
    "effects",
    h("bdi", title),
    "lower ← 0 → higher",
    list,
    h("p.detail", [...legend, "Choose a bar or a figure to list the topic's documents."].join(" ")),
    rows.length > 0 && buttons,
  );
}
