// Which topics go with a number or a yes/no: each one's effect, as an interval around zero.

import { card, h, topicLink, topicText } from "../elements.js";
import { FEW_INTERVALS, intervalChart } from "../intervals.js";
import { TOPICS } from "../model.js";
import { allowances } from "../series.js";

const signedFigure = (value, digits) =>
  value.toLocaleString("en", { ...digits, signDisplay: "exceptZero" }).replace("-", "−");

/** The strongest effects in either direction are those that show at first. They run from the highest down. */
function effectsInOrder(effects) {
  const strongest = effects.toSorted((a, b) => b.is_finding - a.is_finding || Math.abs(b.effect) - Math.abs(a.effect));
  const parts = effects.length > FEW_INTERVALS + 2 ? [strongest.splice(0, FEW_INTERVALS), strongest] : [strongest];
  return parts.flatMap((part) => part.sort((a, b) => b.effect - a.effect));
}

/** How far the scale goes to either side. The wide interval of a rare topic does not stretch it, unless it is a finding. */
function effectsReach(effects) {
  const far = ({ low, high }) => Math.max(-low, high);
  const all = effects.map(far).sort((a, b) => a - b);
  const usual = Math.min(all.at(-1), 3 * all[all.length >> 1]);
  return Math.max(usual, ...effects.filter((entry) => entry.is_finding).map(far)) || 1;
}

export function outcomeEffects(answer, level) {
  const { outcome, is_binary: isBinary, meaning } = answer;
  const effects = answer.effects.filter((entry) => entry.level === level);
  const rows = effectsInOrder(effects).map((entry) => {
    const topic = TOPICS.get(entry.topic);
    const label = { label: topicLink(topic), text: topicText(topic), about: topic.id };
    return { ...entry, ...label, topic, value: entry.effect, isUncertain: !entry.is_finding };
  });
  const reach = effectsReach(effects);
  const unit = isBinary ? 100 : 1;
  const decimals = Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(unit * reach)))); // The largest has three digits.
  const title = `Effect on ${outcome}${isBinary ? ", in percentage points" : ""}`;
  const legend = [
    meaning,
    "Bars are 95% intervals. Hollow marks could be chance, among so many topics.",
    rows.length > FEW_INTERVALS + 2 && `The ${FEW_INTERVALS} strongest come first.`,
    effects.some(({ effect }) => Math.abs(effect) > reach) && "Arrowheads lie beyond the scale.",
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
      format: (effect) =>
        signedFigure(unit * effect, { minimumFractionDigits: decimals, maximumFractionDigits: decimals }),
      tick: (effect) => signedFigure(unit * effect, { maximumSignificantDigits: 6 }),
    },
    texts: {
      title: `Which topics go with ${outcome}`,
      subtitle: `Topics of level ${level}`,
      notes: [...legend, ...allowances(answer), answer.note],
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
