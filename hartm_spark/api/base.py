"""What topic models and LSI have in common."""

import datetime
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.neighbours import DISTANCE
from hartm_spark.analysis.queries import all_rows
from hartm_spark.api.arguments import Path, as_uri, is_matrix, request_for
from hartm_spark.corpus.batch import Batch
from hartm_spark.engines.base import StoredTable
from hartm_spark.errors import InputError
from hartm_spark.inputs.objects import from_documents
from hartm_spark.inputs.rows import wanted_columns
from hartm_spark.runtime import in_threads
from hartm_spark.settings import Settings, parse_given, parse_settings
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.workflows import browse, models
from hartm_spark.workflows.forget import forget
from hartm_spark.workflows.request import Request, reading
from hartm_spark.workflows.training_run import Target

if TYPE_CHECKING:
    import pandas

_PIECE_ENTRIES = 200_000  # A batch is cut into pieces of this size, so that every thread gets work.


class BaseModel:
    def __init__(self, opened: models.OpenModel, index: Any = None) -> None:
        self._opened = opened
        self._index = index  # of the pandas object that its documents came from

    @property
    def kind(self) -> str:
        """The `model` setting that it was trained with."""
        return self._opened.model.kind

    @property
    def modalities(self) -> list[str]:
        """The main one first."""
        return [modality.name for modality in self._opened.model.pipeline.modalities]

    def tokens(self, modality: str | None = None) -> list[str]:
        """In the order of the rows of `phi` or `components`. None is the main modality."""
        pipeline = self._opened.model.pipeline
        return pipeline.tokens(pipeline.modality(modality)).to_pylist()

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the model folder, with the documents table if the model has one."""
        models.save(self._opened, models.model_output(Request(), as_uri(path), overwrite, own=self._opened.folder))

    def forget(self, ids: Iterable[object] | str = (), *, before: datetime.date | str | None = None) -> Self:
        """A new model without the documents that have these ids, or are dated before a day, or their rare words."""
        listed = [str(one) for one in ids] if isinstance(ids, Iterable) and not isinstance(ids, str) else [str(ids)]
        opened = forget(self._opened, Request(), listed, before, Target())
        if self._index is None:
            return type(self)(opened)
        old, new = (all_rows(one.needed_documents())["id"][: one.given_rows] for one in (self._opened, opened))
        stays = pc.is_in(old, new.combine_chunks()).to_numpy()
        return type(self)(opened, self._index[stays] if len(stays) == len(self._index) else self._index)

    def similar(self, text: str | None = None, document: str | None = None, top: int = 10) -> "pandas.DataFrame":
        """The model's documents that are nearest to a text, or to the document with an id. The nearest comes first.

        The columns are `id`, `distance`, those of `label`, and then those that the documents table carries.
        """
        if text is not None and not isinstance(text, str):
            raise InputError(f"text must be one string, not a {type(text).__name__}")
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}")
        self._own_documents()
        rows = browse.similar(self._opened, text, None if document is None else str(document), top)
        named = self._named(rows).add_column(1, "distance", rows[DISTANCE])
        for name in rows.column_names:
            if name not in ("id", "status", "path", "topics", "vector", DISTANCE):
                named = named.append_column(f"input_{name}" if name in named.column_names else name, rows[name])
        return named.to_pandas()

    def _own_documents(self, cure: str = "`transform` takes any documents, and `fit` makes one") -> StoredTable:
        """The workflows' own message advises a command, which is no cure in Python."""
        if not (table := self._opened.documents()):
            raise InputError("this model has no documents table", cure=cure)
        return table

    def _named(self, rows: pa.Table) -> pa.Table:
        return rows.select(["id", "status"])

    def _request(self, documents: Any, settings: dict[str, Any]) -> Request:
        """For new documents. A matrix's columns follow `tokens()`."""
        return request_for(documents, settings, self.tokens() if is_matrix(documents) else None)

    @cached_property
    def _reading(self) -> Settings:
        """Kept, since validating settings takes longer than labelling one text."""
        return self._reading_with({})

    def _reading_with(self, given: dict[str, Any]) -> Settings:
        """How `transform` reads documents: it wants the text and the model's other modalities, but no dates."""
        parse_given(given)
        stored = self._opened.model.reading
        columns = {"text_column": stored.get("text_column", self.modalities[0]), "date_column": None}
        return parse_settings(stored, columns, {"modalities": {name: {} for name in self.modalities[1:]}}, given)

    def _stacked(
        self, documents: Any, settings: dict[str, Any], work: Callable[[Batch], list[np.ndarray]], widths: list[int]
    ) -> list[np.ndarray]:
        """For each of `work`'s results, one array of documents x its width, in the documents' order."""
        batches = map(self._opened.model.pipeline.encode, self._tokenised(documents, settings))
        pieces = [piece for batch in batches for piece in (batch.cut(_PIECE_ENTRIES) if len(batch) > 1 else [batch])]
        return stacked(in_threads(lambda piece: work(piece.widened()), pieces), widths)

    def _tokenised(self, documents: Any, settings: dict[str, Any]) -> list[TokenBatch]:
        request = self._request(documents, settings | {"engine": "memory", "date_column": None})
        if request.inputs:
            with reading(request, self._opened.model) as read:
                return list(read.documents.stream(lambda batch: batch))
        used = self._reading_with(settings) if settings else self._reading
        return from_documents(request.documents, used, wanted_columns(used))


def stacked(found: list[list[np.ndarray]], widths: list[int]) -> list[np.ndarray]:
    if len(found) == 1:
        return found[0]
    empty = [np.zeros((0, width), np.float32) for width in widths]
    return [np.vstack(parts) for parts in zip(empty, *found, strict=True)]
