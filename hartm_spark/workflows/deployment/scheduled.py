"""The two steps of a scheduled run that no command covers: an interval that may be empty, and the gate's verdict."""

import logging
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from hartm_spark.errors import InputError, NoDocumentsError
from hartm_spark.settings import parse_settings
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.prepared import CORPUS_FOLDER
from hartm_spark.storage.schema import write_json
from hartm_spark.training.growth import on_shared_words
from hartm_spark.workflows.documents import prepare
from hartm_spark.workflows.embeddings import with_encoder
from hartm_spark.workflows.evaluate import evaluate, score
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.request import Request, reading

log = logging.getLogger(__name__)

_ASSESSMENT = FolderKind("verdict.json", ("objections",), "")


@dataclass(frozen=True)
class Gate:
    max_perplexity_rise: float  # as a share of the published model's
    max_npmi_drop: float
    max_unknown_rise: float  # in shares of the tokens

    def objections(self, scores: dict[str, Any], earlier_unknown: list[float]) -> Iterator[str]:
        """`scores` has each model's on the reference set, and the published model's on the interval."""
        if "published" not in scores:
            return
        for old, new in zip(scores["published"]["levels"], scores["candidate"]["levels"], strict=True):
            level = f"level {new['level']}"
            before, after = (next(iter(one["perplexity"].values()), None) or math.inf for one in (old, new))
            if after > before * (1 + self.max_perplexity_rise):
                yield f"{level}: perplexity on the reference set rose from {before:.1f} to {after:.1f}"
            # The reference set cannot judge a topic about a subject that is newer than itself.
            common = old["topic_npmi"].keys() & new["topic_npmi"].keys()
            before, after = (statistics.fmean([one["topic_npmi"][id] for id in common] or [0]) for one in (old, new))
            if after < before - self.max_npmi_drop:
                yield f"{level}: NPMI on the reference set fell from {before:.3f} to {after:.3f}"
        usual = statistics.median(earlier_unknown or [scores["published"]["unknown_share"]])
        if (unknown := scores["interval"]["unknown_share"]) > usual + self.max_unknown_rise:
            yield f"{unknown:.0%} of the interval's tokens are unknown to the published model; {usual:.0%} is usual"


def prepare_interval(request: Request, out: str, published: str | None) -> None:
    """Prepare a corpus. If the interval has no documents leave none, not even one of an earlier try."""
    if published:
        request = _for_model(request, open_model(published, request).model.reading)
    try:
        prepare(request, out, overwrite=True)
    except NoDocumentsError as error:
        log.warning("The interval has no documents: %s", error)
        request.output(out, CORPUS_FOLDER, overwrite=True).remove()


def _for_model(request: Request, model_reading: dict[str, Any]) -> Request:
    """A private model's corpus is private, whatever the settings say now. Its tokeniser and encoder are the model's."""
    request = replace(request, defaults={"tokenizer": model_reading["tokenizer"]})
    if not model_reading.get("keep_text", True):
        request = request.plus({"keep_text": False})
    settings = parse_settings({"embedding_model": model_reading.get("embedding_model")}, *request.layers)
    encoder = with_encoder(settings, [model_reading]).embedding_model
    return request.plus({"embedding_model": encoder}) if encoder else request


def assess(
    candidate: str,
    published: str | None,
    reference: Request,
    corpus: str,
    gate: Gate,
    earlier_unknown: list[float],
    out: str,
) -> None:
    """Score both models on one reading of the reference set, and write the verdict."""
    output = reference.output(out, _ASSESSMENT, overwrite=True)
    paths = {"candidate": candidate, "published": published}
    models = {role: open_model(path, reference).model.with_topics("the gate") for role, path in paths.items() if path}
    with reading(reference, models["candidate"], name="assess") as read:
        scores = {
            role: score(on_shared_words(model, other.pipeline), read.documents, None)
            for (role, model), other in zip(models.items(), reversed(models.values()), strict=True)
        }
    if scores["candidate"]["unknown_share"] == 1:
        raise InputError(f"the model knows no word of the reference set {reference.inputs[0]}, so it cannot be judged")
    if published:  # The candidate has learnt the interval's words, so only the published model can be surprised.
        scores["interval"] = evaluate(models["published"], replace(reference, inputs=[corpus], layers=()))
    with output.staged() as (_, local):
        write_json({"objections": list(gate.objections(scores, earlier_unknown)), **scores}, local / _ASSESSMENT.marker)
