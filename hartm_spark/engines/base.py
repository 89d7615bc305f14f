"""The engine seam: what a workflow may ask of wherever the documents are held."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.survey import Survey
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.records import Reject
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch

T = TypeVar("T")


class Documents(Collection, Protocol):
    """Inputs that have been read and tokenised. A function that is passed in is pickled once for each executor."""

    survey: Survey
    repeated_ids: int

    def stream(self, work: Callable[[TokenBatch], T]) -> Iterator[T]:
        """Each batch's result, brought to this process a few at a time."""

    def reduce(self, work: Callable[[TokenBatch], T], merge: Callable[[T, T], T]) -> T:
        """The batches' results, merged in no set order."""

    def mapped(self, change: Callable[[TokenBatch], TokenBatch]) -> "Documents":
        """The changed batches, with a census of their own. They last as long as these."""

    def rejects(self) -> Iterator[Reject]:
        """The records that were skipped."""

    def write_table(self, labeller: Labeller, folder: Location) -> None:
        """Write the documents table."""

    def write_batches(self, folder: Location) -> None:
        """Write a prepared corpus's sequence files."""


class StoredTable(DocumentTable, Protocol):
    """A documents table that can be written again."""

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        """Write what `change` makes of each part of the rows. It is first shown no rows, to learn its columns."""


class Engine(Protocol):
    name: str

    def check_output(self, folder: Location) -> None:
        """Refuse, before any work, a folder that the engine's workers cannot write to."""

    def read(
        self, inputs: Inputs, corpora: list[Prepared], settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        """Read files, tables and prepared corpora. The `optional` columns may be absent."""

    def read_object(
        self, documents: Any, weight: float, vocabulary: bytes, settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        """Read a Python object, such as a list or a DataFrame. `vocabulary` has the words of its count vectors."""

    def open_table(self, folder: Location) -> StoredTable: ...

    def phase(self, name: str) -> AbstractContextManager[object]:
        """Name the work that is done inside, for whoever monitors the engine."""

    def describe(self) -> dict[str, Any]:
        """The `spark` entry of _run.json."""
