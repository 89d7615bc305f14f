"""Which topics go with a number or a yes/no: it is regressed on all topics of a level, and on the held columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.analysis.comparison.columns import Column, are_numbers, as_number, find_column, is_blank, tally
from hartm_spark.analysis.comparison.controls import Controls
from hartm_spark.analysis.comparison.effects import Effect, Outcome
from hartm_spark.analysis.comparison.regression import Estimates, invert, products, residual_sums
from hartm_spark.analysis.comparison.sample import Sample, shown_places, take_sample
from hartm_spark.analysis.comparison.statistics import FALSE_ALARMS, shuffle_test
from hartm_spark.analysis.queries import DocumentTable, TopicAxis
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy

_YES = {"yes", "y", "true", "t", "positive", "pos"}
_NO = {"no", "n", "false", "f", "negative", "neg", "none"}
_MOST_TOPICS = 3000  # of a level. The driver inverts a matrix with a row for each.


def explain(
    model: Hierarchy,
    table: DocumentTable,
    outcome: str,
    level: int | None = None,
    adjust: Sequence[str] = (),
    cluster: str | None = None,
) -> Outcome:
    """Each topic's effect on a kept column. `level` None means all levels."""
    shown = shown_places(model, level)
    column = find_column(model, table, outcome, "to take as the outcome")
    values = _Values.of(table, column)
    controls = Controls.of(model, table, column, adjust, cluster)
    sample, census = take_sample(model, table, column, controls, values)
    figures = _figures(model, table, sample, values, shown)
    if np.isnan(figures[0]).all():
        raise InputError(
            f"the topics' effects on {column.name!r} cannot be told apart in these {census.rows:,} documents",
            cure="it takes more documents than topics, two topics on a level, and an outcome that is not held fixed",
        )
    limit = FALSE_ALARMS / len(model.subjects)
    passed = holds = figures[3] < limit
    if passed.any() and census.has_copies:
        originals = _figures(model, table, replace(sample, with_copies=False), values, shown)
        holds = passed & (originals[3] < limit) & (originals[0] * figures[0] > 0)
    if values.yes is not None:
        figures[:3] = np.clip(figures[:3], -1, 1)
    effects = []
    for at in np.flatnonzero(~np.isnan(figures[0])):
        topic = model.subjects[at]
        effect, low, high, p_value = figures[:, at].tolist()
        own = Effect(
            topic.id, topic.name, topic.level, effect, low, high, p_value, bool(holds[at]), {"topic": topic.id}
        )
        effects.append(own)
    total = sample.ask(table, _Total(values))
    return Outcome(
        outcome=column.name,
        yes=values.yes,
        mean=values.centre + total / census.rows,
        documents=census.rows,
        missing=census.missing,
        adjust=controls.adjusted_for,
        cluster=controls.clustered_by,
        cluster_count=controls.cluster_count,
        left_out=census.left_out,
        effects=sorted(effects, key=lambda one: (not one.is_finding, -float(f"{abs(one.effect):.6g}"), -one.effect)),
        unknown=[model.subjects[at].id for at in shown if np.isnan(figures[0, at])],
        due_to_copies=int(passed.sum() - holds.sum()),
    )


def can_be_outcome(values: Collection[str]) -> bool:
    """Whether a column with these values is a number or a yes/no."""
    return len(_answers(Counter(values))) == 2 or (are_numbers(values) and len(_answers(Counter(values))) > 2)


@dataclass(frozen=True)
class _Values:
    """How the outcome is read."""

    column: Column
    low: float
    high: float
    yes: str | None = None
    codes: dict[str, float] | None = None  # for a yes/no, 1 or 0 by each spelling

    @classmethod
    def of(cls, table: DocumentTable, column: Column) -> "_Values":
        if not column.field:
            raise InputError("the date cannot be an outcome", cure=Message("for trends, leave out ", Option("outcome")))
        found = tally(table, column)
        answers = _answers(found.counts)
        if found.has_lists:
            raise InputError(f"{column.name!r} cannot be an outcome: some documents have several values of it")
        if len(answers) < 2 or (found.is_numeric and found.low == found.high):
            raise InputError(f"{column.name!r} cannot be an outcome: it has only one value")
        if len(answers) == 2:
            yes = answers[_yes_of(answers)]
            codes = {value: float(value in yes) for spellings in answers.values() for value in spellings}
            return cls(column, 0, 1, min(yes, key=lambda value: (-yes[value], value)), codes)
        if not found.is_numeric:
            raise InputError(
                f"{column.name!r} is no number and no yes/no: it has over two values, such as {found.word!r}",
                cure=Message("to compare its groups, use ", Option("by", column.name)),
            )
        return cls(column, found.low, found.high)

    @property
    def centre(self) -> float:
        """It is taken off every value, or sums of squares would lose the digits that matter."""
        return float(np.clip(0, self.low, self.high))

    def read(self, rows: pa.Table) -> np.ndarray:
        codes = self.codes
        return self.column.read(rows, (lambda value: codes.get(value, np.nan)) if codes else as_number) - self.centre

    def is_given(self, rows: pa.Table) -> np.ndarray:
        return ~np.isnan(self.read(rows))


def _answers(counts: Counter) -> dict[float | str, Counter]:
    """The counts of each answer's spellings, such as Yes and yes, or 1 and 1.0. A blank is none, if two are left."""
    found: dict[float | str, Counter] = {}
    for value, count in counts.items():
        number = as_number(value)
        found.setdefault(value.strip().casefold() if np.isnan(number) else number, Counter())[value] = count
    given = {answer: own for answer, own in found.items() if not is_blank(str(answer))}
    return found if len(given) < 2 and "none" in found else given


def _yes_of(answers: dict[float | str, Counter]) -> float | str:
    """The larger number, or the word that means yes, or else the rarer value."""
    if all(isinstance(answer, float) for answer in answers):
        return max(answers)
    return max(answers, key=lambda one: ((one in _YES) - (one in _NO), -answers[one].total(), str(one)))


@dataclass(frozen=True)
class _Total:
    values: _Values

    def part(self, rows: pa.Table) -> float:
        return float(self.values.read(rows).sum())

    def merge(self, one: float, other: float) -> float:
        return one + other


@dataclass(frozen=True)
class _Design:
    """The terms are the topics of a level, the constant and the held columns."""

    axis: TopicAxis
    topics: np.ndarray
    controls: Controls
    values: _Values

    def matrices(self, rows: pa.Table) -> tuple[sp.csr_array, sp.csr_array, sp.csr_array]:
        terms = sp.hstack([self.axis.mixtures(rows)[:, self.topics], self.controls.terms(rows)], format="csr")
        return sp.csr_array(terms), sp.csr_array(self.values.read(rows)[:, None]), sp.csr_array((len(rows), 1))


def _figures(model: Hierarchy, table: DocumentTable, sample: Sample, values: _Values, shown: np.ndarray) -> np.ndarray:
    """4 x topics: the effect, the ends of its interval, and its p-value. NaN where there is none."""
    axis = TopicAxis.of(model)
    settled = sample.eras.settled
    found = np.full((4, len(axis.ids)), np.nan)
    for depth in np.unique(axis.depths[shown]):
        topics = np.flatnonzero(axis.depths == depth)
        if len(topics) > _MOST_TOPICS:
            raise InputError(
                f"level {depth + 1} has {len(topics):,} topics, and the limit for an outcome is {_MOST_TOPICS:,}",
                cure=Message("choose another ", Option("level")),
            )
        for era in np.unique(settled[topics]).tolist():
            own = settled[topics] == era
            design = _Design(axis, topics, sample.controls, values)
            found[:, topics[own]] = _of_level(table, replace(sample, era=era), design)[:, own]
    return found


def _of_level(table: DocumentTable, sample: Sample, design: _Design) -> np.ndarray:
    """As `_figures`, for the design's topics."""
    sums = products(table, sample, design)
    gram, count = sums.gram.toarray(), len(design.topics)
    inverse, unknown = invert(gram)
    documents, masses = gram[count, count], gram[count, :count]
    if documents <= len(gram) - unknown.shape[1]:
        return np.full((4, count), np.nan)
    # Each topic's coefficient less the mean of the others', by their shares.
    contrasts = np.zeros((len(gram), count))
    contrasts[:count] = -masses[:, None] / np.maximum(masses.sum() - masses, 1e-12)
    np.fill_diagonal(contrasts, 1)
    is_known = np.abs(unknown.T @ contrasts).max(0, initial=0) < 1e-6 / np.sqrt(documents)

    estimates = Estimates(inverse @ contrasts, inverse @ sums.cross)
    effects = contrasts.T @ estimates.coefficients
    residuals = residual_sums(table, sample, design, inverse, estimates)
    # The usual mix of the other topics is itself that of a sample.
    own = estimates.coefficients[:count]
    others = np.zeros(contrasts.shape)
    others[:count] = (own - (own - effects).T) / np.maximum(masses.sum() - masses, 1e-12)
    np.fill_diagonal(others, 0)
    spread = residuals.spread(inverse).plus(residuals.variance_of_total(gram, others)[:, None])
    # The outcome's variance is what the held columns leave of it, which is all that shuffling the topics could move.
    held = slice(count, None)
    left = sums.squares[0] - (sums.cross[held] * (invert(gram[held, held])[0] @ sums.cross[held])).sum()
    is_known &= left > 1e-10 * sums.squares[0]
    mean = sums.cross[count, 0] / documents + design.values.centre
    jump = residuals.largest * max(design.values.high - mean, mean - design.values.low)
    variance = (contrasts * estimates.by_term).sum(0) * left / (documents - len(gram) + unknown.shape[1])
    p_values = np.maximum(spread.p_values(effects)[:, 0], shuffle_test(effects[:, 0], variance, jump))
    figures = np.hstack([effects, effects - spread.margins(), effects + spread.margins(), p_values[:, None]])
    return np.where(is_known, figures.T, np.nan)
