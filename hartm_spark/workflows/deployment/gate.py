"""The gate: whether a model is much worse than the published one, on fixed documents."""

import math
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from hartm_spark.analysis.coverage import Coverage, coverage
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.training.growth import on_shared_words
from hartm_spark.workflows.evaluate import score
from hartm_spark.workflows.request import Request, reading

_USUAL_OF = 30  # the latest published updates, whose median share of unknown tokens is the usual one


@dataclass(frozen=True)
class Gate:
    max_perplexity_rise: float = 0.1  # as a share of the published model's
    max_npmi_drop: float = 0.05
    max_unknown_rise: float = 0.2  # in shares of the tokens, without stop words and the like

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """With those of its thresholds that are among the arguments, and not None."""
        return cls(**{one.name: given[one.name] for one in fields(cls) if given.get(one.name) is not None})

    def objections(self, scores: dict[str, Any], earlier_unknown: list[float], same_ids: bool = True) -> Iterator[str]:
        """`scores` are those of `assess`. `same_ids` is whether an id means one topic in both models."""
        if "published" not in scores:
            return
        published, candidate = scores["published"], scores["candidate"]
        pairs = [*zip(published["levels"], candidate["levels"], strict=False)]
        if not same_ids and len(published["levels"]) != len(candidate["levels"]):
            pairs = [(published["levels"][-1], candidate["levels"][-1])]
        for old, new in pairs:
            yield from (f"level {new['level']}: {one}" for one in self._to_level(old, new, same_ids))
        if (lost := candidate["unknown_share"] - published["unknown_share"]) > self.max_unknown_rise:
            yield f"it lacks words that the published model knows, which are {lost:.0%} of the reference set's tokens"
        usual = statistics.median(earlier_unknown[-_USUAL_OF:] or [published["unknown_share"]])
        if "interval" in scores and (unknown := _interval_share(scores)) > usual + self.max_unknown_rise:
            yield f"{unknown:.0%} of the new tokens are unknown to the published model; {usual:.0%} is usual"

    def _to_level(self, old: dict[str, Any], new: dict[str, Any], same_ids: bool) -> Iterator[str]:
        before, after = (next(iter(one["perplexity"].values()), None) or math.inf for one in (old, new))
        if after > before * (1 + self.max_perplexity_rise):
            yield f"perplexity on the reference set rose from {before:.1f} to {after:.1f}"
        npmi = [old["topic_npmi"], new["topic_npmi"]]
        # The reference set cannot judge a topic about a subject that is newer than itself.
        common = npmi[0].keys() & npmi[1].keys() if same_ids else None
        before, after = (statistics.fmean([one[id] for id in common or one] or [0]) for one in npmi)
        if after < before - self.max_npmi_drop:
            yield f"NPMI on the reference set fell from {before:.3f} to {after:.3f}"


def assess(candidate: Hierarchy, published: Hierarchy | None, reference: Request) -> dict[str, Any]:
    """Each model's scores, on one reading of the reference set and over the words that both know."""
    with reading(reference, candidate, name="assess") as read:
        if unknown_share(candidate, read.documents) == 1:
            cause = f"the model knows no word of the reference set {reference.inputs[0]}, so it cannot be judged"
            raise InputError(cause)
        if not published:
            return {"candidate": score(candidate, read.documents, None)}
        new = score(on_shared_words(candidate, published.pipeline), read.documents, None)
        old = score(on_shared_words(published, candidate.pipeline), read.documents, None)
        # Both shares go by the published model's stop words, so a word is lost too if the candidate makes it one.
        new["unknown_share"] = old["unknown_share"]
        old["unknown_share"] = unknown_share(published, read.documents)
        return {"candidate": new, "published": old}


def unknown_share(model: Hierarchy, documents: Documents) -> float:
    """Of the tokens of the main modality, as `evaluate` gives it."""
    return coverage(model, documents)[model.pipeline.main.name].unknown_share


def _interval_share(scores: dict[str, Any]) -> float:
    share = scores["interval"]["unknown_share"]
    return without_stop_words(share, scores) if scores["interval"].get("with_stop_words") else share


def without_stop_words(share: float, scores: dict[str, Any]) -> float:
    """A share that an earlier release stored, in which ignored tokens were unknown, as it would be measured now.

    Its documents are gone, so they are taken to have had as large a part of such tokens as the reference set.
    `scores` are those of `assess`.
    """
    main = Coverage(**next(iter(scores["candidate"]["tokens"].values())))
    counted = 1 - main.ignored / sum(main)
    return max(1 - (1 - share) / counted, 0.0) if counted else share
