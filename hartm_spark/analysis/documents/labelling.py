"""The documents table: each document's topics on every level, and its path down the hierarchy."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.documents import fields, prediction
from hartm_spark.analysis.documents.judging import Judged, judged
from hartm_spark.analysis.queries import OK, UNCLEAR
from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.model.record import TrainingRecord
from hartm_spark.text.identifying import identified
from hartm_spark.text.tokens import KEY, LABELLED_BY, LANGUAGE, TokenBatch
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.flat import FlatTree, flat_tree
from hartm_spark.tree.paths import Choice
from hartm_spark.tree.sorting import encoded

_TOPIC = pa.struct({"level": pa.int32(), "topic": pa.string(), "probability": pa.float32()})
_LABELS = {"id": pa.string(), "status": pa.string(), "path": pa.list_(pa.string()), "topics": pa.list_(_TOPIC)}
_VECTORS = {"id": pa.string(), "status": pa.string(), "vector": pa.list_(pa.float32())}
HISTORY = pa.schema({LABELLED_BY: pa.string(), KEY: pa.int64()})
"""The last columns of a table, by which later versions of the model carry it on."""
_STATUSES = pa.array(["empty", "no_known_words", OK, UNCLEAR])


class Labeller(NamedTuple):
    """What the executors need to write a documents table."""

    schema: pa.Schema
    label: Callable[[TokenBatch], pa.Table]


def schema(carried: pa.Schema, own: dict[str, pa.DataType] = _LABELS) -> pa.Schema:
    return pa.schema([*pa.schema(own), *sorted((one for one in carried if one.name != "id"), key=lambda f: f.name)])


def labeller(model: Hierarchy | Lsi, carried: pa.Schema, predict: str | None = None, private: bool = False) -> Labeller:
    """How a model labels documents. `carried` has the input's columns that the table keeps; `private`, no tags."""
    if isinstance(model, Lsi):
        columns = schema(carried, _VECTORS)
        return Labeller(columns, partial(_vectors, model, columns))
    modality = None if predict is None else model.pipeline.modality(predict)
    # A corpus that was prepared before there was a `fit` column may carry a user's column of that name.
    own = _LABELS | ({} if "fit" in carried.names else {"fit": pa.float32()})
    own |= {"predicted": prediction.COLUMN} if modality else {}
    if model.pipeline.spoken.languages and model.pipeline.running_text and model.pipeline.tokenizer > 2:
        own |= {} if LANGUAGE in map(str.lower, carried.names) else {LANGUAGE: pa.string()}  # A user's own is kept.
    tags = [] if private else fields.tag_modalities(model)
    columns = schema(carried, own | ({fields.TAGS: fields.TAGS_TYPE} if tags else {}))
    plain = partial(label, for_inference(model), columns=columns, predict=modality, tags=tags)
    return Labeller(pa.schema([*columns, *HISTORY]), partial(_with_history, plain, model.version))


def _with_history(plain: Callable[[TokenBatch], pa.Table], version: str, batch: TokenBatch) -> pa.Table:
    rows = plain(batch).append_column(HISTORY.field(LABELLED_BY), pa.repeat(version, len(batch)))
    return rows.append_column(HISTORY.field(KEY), pa.array(batch.document_keys.view(np.int64)))


def _vectors(model: Lsi, columns: pa.Schema, batch: TokenBatch) -> pa.Table:
    vectors = model.project(model.pipeline.encode(batch))
    known = np.count_nonzero(vectors, 1) > 0
    column = pa.ListArray.from_arrays(_offsets(known * vectors.shape[1]), vectors[known].ravel())
    return rows_of(batch, {"status": statuses(batch, known), "vector": column}, columns)


@cached_on_argument
def for_inference(model: Hierarchy) -> Hierarchy:
    """The model without what labelling does not need, to be sent to the executors. Its tree is built once."""
    bare = model.with_levels(lambda one: replace(one, n_wt=np.zeros((0, len(one.topics)), np.float32), history=[]))
    record = TrainingRecord(calibration=model.record.calibration)
    return Hierarchy(
        model.pipeline, bare.levels, record=record, unedited_levels=bare.unedited_levels, steps=model.steps
    )


def label(
    model: Hierarchy, batch: TokenBatch, columns: pa.Schema, predict: Modality | None = None, tags: Sequence[str] = ()
) -> pa.Table:
    """One row for each document of the batch, in its order. `tags` are the modalities whose tokens are kept."""
    counts = encoded(model, batch)
    labelled = (_label(model, piece) for piece in judged(model, batch, counts))
    known, unclear, paths, topics, fits = zip(*labelled, strict=True)
    found = {"path": pa.chunked_array(paths), "topics": pa.chunked_array(topics), "fit": pa.chunked_array(fits)}
    found["status"] = statuses(batch, np.concatenate(known), np.concatenate(unclear))
    if LANGUAGE in columns.names and LANGUAGE not in batch.columns.column_names:
        found[LANGUAGE] = languages_of(model.pipeline, batch)
    if tags:
        found[fields.TAGS] = fields.tags_column(model.pipeline.with_tags_respelled(batch), tags)
    if predict:
        found["predicted"] = prediction.likeliest(model, counts, predict)
    return rows_of(batch, found, columns)


def languages_of(pipeline: Pipeline, batch: TokenBatch) -> pa.Array:
    text = batch.named(pipeline.main.name).fields.get(pipeline.main.name)
    if text is None or text.joined is None:
        return pa.nulls(len(batch), pa.string())
    return pa.array(identified(text, pipeline.spoken.languages).languages, pa.string())


def statuses(batch: TokenBatch, known: np.ndarray, unclear: np.ndarray | bool = False) -> pa.Array:
    return _STATUSES.take(np.where(known, 2 + unclear, batch.lengths() > 0))


def rows_of(batch: TokenBatch, found: dict[str, Any], columns: pa.Schema) -> pa.Table:
    """What was found for each document, with its carried columns."""
    found = found | {name: batch.columns[name] for name in batch.columns.column_names}
    return pa.table([found.get(one.name, pa.nulls(len(batch), one.type)) for one in columns], schema=columns)


def _label(model: Hierarchy, piece: Judged) -> tuple[np.ndarray, np.ndarray, pa.Array, pa.Array, pa.Array]:
    """Which documents the model knows, which are unclear, and their `path`, `topics` and `fit`."""
    columns = topic_columns(model.subject_ids, flat_tree(model), piece.choice, piece.known)
    return piece.known, piece.unclear, *columns, pa.array(piece.fits, mask=~piece.known)


def topic_columns(ids: pa.Array, tree: FlatTree, choice: Choice, known: np.ndarray) -> tuple[pa.Array, pa.Array]:
    """The table's `path` and `topics`. Documents that are not `known` get empty lists."""
    paths, listed = choice
    path = pa.ListArray.from_arrays(_offsets(known * paths.shape[1]), ids.take(paths[known].ravel()))
    levels = np.arange(1, paths.shape[1] + 1, dtype=np.int32).repeat(np.diff(tree.level_starts))
    parts = [levels[listed.indices], ids.take(listed.indices), listed.values]
    entries = pa.StructArray.from_arrays(parts, fields=list(_TOPIC))
    return path, pa.ListArray.from_arrays(listed.starts.astype(np.int32), entries)


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
