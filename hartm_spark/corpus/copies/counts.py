"""Count a vocabulary's tokens as training does, in which copies weigh little.

Otherwise the words of a much-copied post would pass for common ones, and no topic would seem to explain them.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.census import MUCH_COPIED, Tallies, everything, tally_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.text.tokens import COPY_WEIGHT, TokenBatch


def with_copies_discounted(pipeline: Pipeline, collection: Tallies) -> Pipeline:
    """The pipeline's counts are those of this collection. Its `documents` stay as they are."""
    if not collection.census.much_copied:
        return pipeline
    tally = collection.tally(partial(_surplus, pipeline), everything)
    counts = pipeline.vocabulary["count"].to_numpy().copy()
    counts[tally["token"].cast(pa.int64()).to_numpy()] -= np.floor(tally["count"].to_numpy())
    place = pipeline.vocabulary.column_names.index("count")
    return replace(pipeline, vocabulary=pipeline.vocabulary.set_column(place, "count", [np.maximum(counts, 0)]))


def _surplus(pipeline: Pipeline, batch: TokenBatch) -> Iterable[pa.Table]:
    """By row of Φ, the part of much-copied texts' counts that training leaves out."""
    if copies := batch.take(batch.factors(COPY_WEIGHT) < MUCH_COPIED):
        surplus = (1 - copies.factors(COPY_WEIGHT).astype(np.float64)) @ pipeline.count(copies)
        rows = np.flatnonzero(surplus)
        yield tally_of("", pa.table({"token": rows, "count": surplus[rows], "documents": np.zeros_like(rows)}))
