"""What a workflow may ask of an engine, and the documents that any engine gives it.

An engine reads inputs into a `Bag` (corpus/bag.py), and writes bags out. All that lies between is written once.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import pyarrow as pa

from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.bag import Bag, Task
from hartm_spark.corpus.collection import EXAMPLES, ParsedCollection, surveyed
from hartm_spark.corpus.doubles import Doubles
from hartm_spark.corpus.survey import Survey
from hartm_spark.errors import listing
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.records import Parsed, Reject
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch

log = logging.getLogger(__name__)

# From kept chunks, and those of them that end a piece, the chunks that one reader of each file would have made.
Join = Callable[[Bag[Parsed], list[Parsed], Settings], Bag[Parsed]]


class Text(NamedTuple):
    """A format of lines. `chunks` makes one file of some tables; each chunk is whole lines, and the first a header."""

    ending: str
    chunks: Callable[[Iterable[pa.Table]], Iterator[bytes]]


class CatalogueTable(Protocol):
    """A table in Spark's catalogue that may be written."""

    def staged(
        self, model_version: str, rows: int
    ) -> AbstractContextManager[Callable[[Bag[pa.Table], pa.Schema], None]]:
        """A function that writes the `rows` rows. They become the table on exit."""


class StoredTable(DocumentTable, Protocol):
    """A documents table that can be written again."""

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        """Write what `change` makes of each part of the rows. It is first shown no rows, to learn its columns."""

    def write_text(self, columns: Sequence[str], text: Text, folder: Location) -> None:
        """Write these columns into a folder of files, from wherever the rows are read."""


class Engine(Protocol):
    name: str

    def check_output(self, folder: Location) -> None:
        """Refuse, before any work, a folder that the engine's workers cannot write to."""

    def read(
        self, inputs: Inputs, corpora: list[Prepared], settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager["Documents"]:
        """Read files, tables and prepared corpora. The `optional` columns may be absent."""

    def read_object(
        self, documents: Any, weight: float, vocabulary: bytes, settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager["Documents"]:
        """Read a Python object, such as a list or a DataFrame. `vocabulary` has the words of its count vectors."""

    def write_table(self, parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
        """Write a table's Parquet files."""

    def write_batches(self, batches: Bag[TokenBatch], folder: Location) -> None:
        """Write a prepared corpus's sequence files."""

    def open_table(self, folder: Location, only: Sequence[str] = ()) -> StoredTable:
        """A stored table, or `only` some of its files."""

    def catalogue_table(self, name: str, overwrite: bool) -> CatalogueTable:
        """Refuses, before any work, a name that may not be written."""

    def phase(self, name: str) -> AbstractContextManager[object]:
        """Name the work that is done inside, for whoever monitors the engine."""

    def describe(self) -> dict[str, Any]:
        """The `spark` entry of _run.json."""


class Documents(ParsedCollection):
    """Inputs that an engine has read and tokenised."""

    def __init__(self, engine: Engine, chunks: Bag[Parsed], survey: Survey) -> None:
        super().__init__(chunks, survey)
        self._engine = engine
        self._rejects = chunks.map(_rejects) if survey.rejected else None
        self.repeated_ids, self._repeated = self.find_repeated_ids()

    @classmethod
    @contextmanager
    def read(
        cls, engine: Engine, chunks: Bag[Parsed], settings: Settings, optional: Iterable[str], join: Join | None = None
    ) -> Iterator[Self]:
        """Go through the input once, and refuse it if it is unfit. On exit, all that was kept of it is freed.

        An engine that cuts files into pieces gives `join`.
        """
        with chunks.host as host:
            with host.phase("read and tokenise"):
                chunks = chunks.keep()
                survey = surveyed(chunks)
                if join and survey.pieces:
                    chunks = join(chunks, survey.pieces, settings)
                    survey = surveyed(chunks)
            survey.check(settings, optional)
            if to_swap := survey.date_orders.to_swap():
                chunks = _derived(chunks.each(partial(Parsed.with_dates_settled, to_swap=to_swap)))
            yield cls(engine, chunks, survey)

    def mapped(self, change: Callable[[TokenBatch], TokenBatch]) -> Self:
        """The changed batches, with a census of their own. They last as long as these."""
        return self._with_batches(self.batches.each(change))

    def mapped_once(self, change: Callable[[TokenBatch], TokenBatch]) -> Self:
        """`mapped`, for a change that is slow and holds a model. Its results are kept."""
        sent = self._host.enter_context(self._host.send(change))  # A lost partition is changed again with it.
        return self._with_batches(self.batches.each(lambda batch: sent.value(batch)).keep())

    def without_doubles(self) -> Self:
        """With one copy of each document that is there several times under its own id."""
        if not self.repeated_ids:
            return self
        with self._host.phase("check ids"):
            doubles = Doubles.of(self.batches, self.census.documents)
        if not len(doubles.chosen):
            return self
        log.info("%s documents are given again with the same id and text, and count once", f"{len(doubles.chosen):,}")
        once_each = self._with_batches(self.batches.map(doubles.removed))
        once_each.repeated_ids, once_each._repeated = once_each.find_repeated_ids()
        return once_each

    def warn_of_repeated_ids(self) -> None:
        if self.repeated_ids:
            examples = listing(self._repeated, EXAMPLES)
            log.warning("%s ids are repeated (%s). Every document is kept.", f"{self.repeated_ids:,}", examples)

    def _with_batches(self, batches: Bag[TokenBatch]) -> Self:
        changed = copy(self)
        vars(changed).pop("_pool", None)
        changed.chunks = _derived(batches.each(Parsed))
        changed.survey = replace(surveyed(changed.chunks), rejected=self.survey.rejected)
        changed.census = changed.survey.census
        return changed

    def rejects(self) -> Iterator[Reject]:
        """The records that were skipped."""
        return self._rejects.collect(math.inf) if self._rejects else iter(())

    @contextmanager
    def labelled(self, labeller: Labeller) -> Iterator[Bag[pa.Table]]:
        """The rows of the documents table, for one scan that labels every level."""
        tasks = self._host.labelling_tasks()
        labelled = self._applied(labeller.label, "labelling", self.chunks.coalesce(tasks.partitions), tasks.threads)
        with self._host.phase("label documents"), labelled as parts:
            yield parts

    def write_table(self, labeller: Labeller, folder: Location) -> None:
        with self.labelled(labeller) as parts:
            self._engine.write_table(parts, labeller.schema, folder)

    def write_batches(self, folder: Location) -> None:
        checked = self._host.checked(self.batches, self.survey.contents, "writing the corpus")
        with self._host.phase("write the corpus"), checked as batches:
            self._engine.write_batches(batches, folder)


def _rejects(_: Task, chunks: Iterator[Parsed]) -> Iterator[Reject]:
    return (reject for chunk in chunks for reject in chunk.rejects)


def _derived(chunks: Bag[Parsed]) -> Bag[Parsed]:
    """Here they share most arrays with their originals. Elsewhere a second copy costs more than making them again."""
    return chunks.keep() if chunks.host.in_process else chunks
