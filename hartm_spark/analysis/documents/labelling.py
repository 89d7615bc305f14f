"""The documents table: each document's topics on every level, and its path down the hierarchy."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents import fields, fit, prediction
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.pipeline import Modality
from hartm_spark.model.hierarchy import LIKELY, Hierarchy, LevelState
from hartm_spark.model.lsi import Lsi
from hartm_spark.text.tokens import TokenBatch

_TOPIC = pa.struct({"level": pa.int32(), "topic": pa.string(), "probability": pa.float32()})
_LABELS = {"id": pa.string(), "status": pa.string(), "path": pa.list_(pa.string()), "topics": pa.list_(_TOPIC)}
_VECTORS = {"id": pa.string(), "status": pa.string(), "vector": pa.list_(pa.float32())}
_CELLS = 4_000_000  # documents x topics at a time


class Labeller(NamedTuple):
    """What the executors need to write a documents table."""

    schema: pa.Schema
    label: Callable[[TokenBatch], pa.Table]


def schema(carried: pa.Schema, own: dict[str, pa.DataType] = _LABELS) -> pa.Schema:
    return pa.schema([*pa.schema(own), *sorted((one for one in carried if one.name != "id"), key=lambda f: f.name)])


@singledispatch
def labeller(model: Any, carried: pa.Schema, predict: str | None = None) -> Labeller:
    """How a model labels documents. `carried` has the input's columns that the table keeps."""
    modality = None if predict is None else model.pipeline.modality(predict)
    # A corpus that was prepared before there was a `fit` column may carry a user's column of that name.
    own = _LABELS | ({} if "fit" in carried.names else {"fit": pa.float32()})
    own |= {"predicted": prediction.COLUMN} if modality else {}
    # Running text has no snippet only under keep_text=false, which keeps a document's tags private too.
    private = "snippet" not in carried.names and (
        model.pipeline.running_text or not model.reading.get("keep_text", True)
    )
    tags = [] if private else fields.tag_modalities(model)
    columns = schema(carried, own | ({fields.TAGS: fields.TAGS_TYPE} if tags else {}))
    return Labeller(columns, partial(label, for_inference(model), columns=columns, predict=modality, tags=tags))


@labeller.register
def _lsi_labeller(model: Lsi, carried: pa.Schema, predict: str | None = None) -> Labeller:
    columns = schema(carried, _VECTORS)
    return Labeller(columns, partial(_vectors, model, columns))


def _vectors(model: Lsi, columns: pa.Schema, batch: TokenBatch) -> pa.Table:
    vectors = model.project(model.pipeline.encode(batch))
    known = np.count_nonzero(vectors, 1) > 0
    column = pa.ListArray.from_arrays(_offsets(known * vectors.shape[1]), vectors[known].ravel())
    return rows_of(batch, known, {"vector": column}, columns)


def for_inference(model: Hierarchy) -> Hierarchy:
    """The model without what labelling does not need, to be sent to the executors."""
    return Hierarchy(model.pipeline, [replace(level, n_wt=level.n_wt[:0], history=[]) for level in model.levels])


def label(
    model: Hierarchy, batch: TokenBatch, columns: pa.Schema, predict: Modality | None = None, tags: Sequence[str] = ()
) -> pa.Table:
    """One row for each document of the batch, in its order. `tags` are the modalities whose tokens are kept."""
    counts, step = model.pipeline.encode(batch), max(1, _CELLS // sum(len(level.topics) for level in model.levels))
    known_shares = fit.known_share(model.pipeline, batch)
    pieces = [np.arange(at, min(at + step, len(counts))) for at in range(0, len(counts), step)]
    labelled = (_label(model, counts.take(piece), known_shares[piece]) for piece in pieces)
    known, paths, topics, fits = zip(*labelled, strict=True)
    found = {"path": pa.chunked_array(paths), "topics": pa.chunked_array(topics), "fit": pa.chunked_array(fits)}
    if tags:
        found[fields.TAGS] = fields.tags_column(batch, tags)
    if predict:
        found["predicted"] = prediction.likeliest(model, counts, predict)
    return rows_of(batch, np.concatenate(known), found, columns)


def rows_of(batch: TokenBatch, known: np.ndarray, found: dict[str, Any], columns: pa.Schema) -> pa.Table:
    """What was found for each document, with its status and its carried columns."""
    has_tokens = sum((np.diff(field.offsets) for field in batch.fields.values()), np.zeros(len(batch))) > 0
    found = found | {"status": pa.array(np.where(known, "ok", np.where(has_tokens, "no_known_words", "empty")))}
    found |= {name: batch.columns[name] for name in batch.columns.column_names}
    return pa.table([found.get(one.name, pa.nulls(len(batch), one.type)) for one in columns], schema=columns)


def best_paths(levels: list[LevelState], mixtures: list[np.ndarray]) -> np.ndarray:
    """Documents x levels: the chain of topics, along edges, with the largest product of probabilities."""
    scores = [np.log(mixtures[0] + np.float32(1e-6))]
    for level, theta in zip(levels[1:], mixtures[1:], strict=True):
        children, parents = np.nonzero(level.edges)
        above = np.maximum.reduceat(
            scores[-1][:, parents], np.searchsorted(children, np.arange(len(level.psi))), axis=1
        )
        scores.append(above + np.log(theta + np.float32(1e-6)))
    path = [scores[-1].argmax(1)]
    for level, score in zip(levels[:0:-1], scores[-2::-1], strict=True):
        path.append(np.where(level.edges[path[-1]], score, -np.inf).argmax(1))
    return np.stack(path[::-1], axis=1)


def _label(model: Hierarchy, batch: Batch, known_shares: np.ndarray) -> tuple[np.ndarray, pa.Array, pa.Array, pa.Array]:
    """Which documents the model knows, and their `path`, `topics` and `fit`."""
    mixtures, known = model.mixtures(batch)
    paths = best_paths(model.levels, mixtures)
    fits = pa.array(fit.fit_of(model, batch, paths, known_shares), mask=~known)
    return known, *topic_columns(model.levels, mixtures, known, paths), fits


def topic_columns(
    levels: list[LevelState], mixtures: list[np.ndarray], known: np.ndarray, chosen: np.ndarray | None = None
) -> tuple[pa.Array, pa.Array]:
    """The table's `path` and `topics`, from each level's documents x topics. Documents not `known` get empty lists.

    `chosen` are their `best_paths`, if those are at hand.
    """
    ids = pa.array([topic.id for level in levels for topic in level.subjects])
    sizes = [len(level.psi) for level in levels]
    chosen = best_paths(levels, mixtures) if chosen is None else chosen
    path = chosen[known] + np.cumsum([0, *sizes[:-1]])
    paths = pa.ListArray.from_arrays(_offsets(known * len(sizes)), ids.take(path.ravel()))

    theta = np.hstack(mixtures)[known]
    shown = theta >= LIKELY
    np.put_along_axis(shown, path, True, axis=1)
    rows, columns = np.nonzero(shown)
    probability, depth = theta[rows, columns], np.repeat(np.arange(1, len(sizes) + 1, dtype=np.int32), sizes)[columns]
    order = np.lexsort((-probability, depth, rows))
    entries = pa.StructArray.from_arrays([depth, ids.take(columns), probability], fields=list(_TOPIC))
    lengths = np.zeros(len(known), int)
    lengths[known] = shown.sum(1)
    return paths, pa.ListArray.from_arrays(_offsets(lengths), pc.take(entries, order))


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
