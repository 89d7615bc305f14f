"""Train latent semantic indexing."""

from typing import Any

from threadpoolctl import threadpool_limits

from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Layout
from hartm_spark.corpus.weighting import with_term_weights
from hartm_spark.em import svd
from hartm_spark.errors import InputError
from hartm_spark.model.lsi import Lsi
from hartm_spark.model.record import ReadCounts, TrainingRecord
from hartm_spark.settings import Settings
from hartm_spark.training.progress import Progress

_RANK = 100  # when `levels` gives none; the customary size in the literature on LSI


def train(collection: Collection, settings: Settings, progress: Progress, pipeline: Pipeline) -> Lsi:
    pipeline = with_term_weights(collection, pipeline, settings)
    read = ReadCounts(**what_was_read(collection.census, pipeline))
    rank = settings.levels[0].topics if settings.levels else _RANK
    passes = (settings.resolve(settings.levels[0]) if settings.levels else settings).passes or svd.PASSES
    width = 2 * svd.basis_width(rank, len(pipeline))  # The basis is float64.
    collection.check_memory(MemoryEstimate(len(pipeline), [width]))
    history = []

    def on_pass(record: dict[str, Any]) -> None:
        history.append(record)
        progress.pass_done(record)

    corpus = collection.encode(pipeline, Layout(settings.seed))
    with progress.level(1, 1, rank, passes), threadpool_limits(1):
        components, values = svd.truncated_svd(corpus, pipeline.kappa, rank, passes, settings.seed, on_pass)
    if not len(values):
        raise InputError("no document has both a known word and a weight above 0")
    warnings = [f"the documents span only {len(values)} components"] if settings.levels and len(values) < rank else []
    local, overall = settings.term_weights
    resolved = settings.model_dump(mode="json") | {"local_weight": local, "global_weight": overall}
    record = TrainingRecord(settings=resolved, read=read, warnings=warnings)
    return Lsi(pipeline, components, values, history, settings.reading(), record)
