"""Term weights: a token counts l_dw g_w times, where l is its local weight and g its global one."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.census import Tallies, everything, tally_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import with_shares
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import TokenBatch

_SUMS = ("tf", "squares", "entropy", "local")
_UNIT = 2.0**-16  # Terms are rounded to it, so that their sums do not depend on their order.


def with_term_weights(collection: Tallies, pipeline: Pipeline, settings: Settings) -> Pipeline:
    """The pipeline with the term weights of the settings, and each κ_m worked out from the weighted counts."""
    local, overall = settings.term_weights
    if (local, overall) == ("frequency", "none"):
        return pipeline
    pipeline = replace(pipeline, local_weight=local, global_weight=overall)
    weights, totals = global_weights(collection, pipeline, overall)
    if settings.model != "lsi":
        weights = np.maximum(weights, 0)
    if not weights[pipeline.main.rows].any():
        raise InputError(
            Message(Option("global_weight", overall), " gives every word a weight of 0 in these documents"),
            cure="choose another",
        )
    return with_shares(replace(pipeline, global_weights=weights), settings, np.abs(weights) * totals)


def global_weights(collection: Tallies, pipeline: Pipeline, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """g_w and Σ_d l_dw, each with one entry per row of Φ. A word that no document has gets the weight 0."""
    tally = collection.tally(partial(_sums, pipeline=pipeline), everything)
    sums = {}
    df = np.zeros(len(pipeline))
    for name in _SUMS:
        part = tally.filter(pc.field("modality") == name)
        rows = part["token"].cast(pa.int64()).to_numpy()
        sums[name] = np.bincount(rows, part["count"].to_numpy(), len(pipeline))
        df[rows] = part["documents"].to_numpy()
    n = collection.census.documents
    gf = np.maximum(sums["tf"], _UNIT)  # global frequency
    weights = {
        "none": np.ones(len(df)),
        "l2": np.maximum(sums["squares"], _UNIT) ** -0.5,
        "gfidf": gf / np.maximum(df, 1),
        "idf": np.log2(n / (1 + df)),
        "entropy": np.round(1 + (sums["entropy"] / gf - np.log(gf)) / np.log(max(n, 2)), 5),
    }[kind]
    return (weights * (df > 0)).astype(np.float32), sums["local"]


def _sums(batch: TokenBatch, pipeline: Pipeline) -> Iterable[pa.Table]:
    """Tally each of the sums under its name, and each word under the number of its row."""
    matrix = pipeline.limited(batch)
    tf = matrix.data.astype(np.float64)
    documents = np.bincount(matrix.indices, minlength=len(pipeline))
    rows = np.flatnonzero(documents)
    for name, terms in zip(_SUMS, (tf, tf**2, tf * np.log(tf), pipeline.locally_weighted(matrix)), strict=True):
        count = np.bincount(matrix.indices, np.rint(terms / _UNIT), len(pipeline)) * _UNIT
        yield tally_of(name, pa.table({"token": rows, "count": count[rows], "documents": documents[rows]}))
