"""The memory engine: this process and its threads, with no JVM."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import reduce
from itertools import groupby, islice, takewhile
from pathlib import Path
from typing import Any

from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.survey import Survey, repeats, warn_of_repeats
from hartm_spark.engines.base import Documents, StoredTable, T
from hartm_spark.engines.tables import LocalTable
from hartm_spark.inputs import files
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.objects import parse_objects
from hartm_spark.inputs.records import Parsed, Reject, Source
from hartm_spark.paths import Location
from hartm_spark.runtime import cores, in_threads
from hartm_spark.settings import Settings
from hartm_spark.storage import prepared
from hartm_spark.storage.documents import table_parts, write_parquet
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch


class MemoryEngine:
    name = "memory"

    def check_output(self, folder: Location) -> None:
        pass  # This process writes it.

    def read(
        self, inputs: Inputs, corpora: list[Prepared], settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        chunks = []
        for corpus in corpora:
            batches = in_threads(TokenBatch.from_bytes, corpus.batches())
            chunks += [files.weighted(Parsed(batch), corpus.weight) for batch in batches]
        for (_, weight), sources in groupby(inputs.sources, key=lambda source: (source.format, source.weight)):
            chunks += [files.weighted(chunk, weight) for chunk in _parsed_files(list(sources), settings)]
        return nullcontext(MemoryDocuments(chunks, settings, optional))

    def read_object(
        self, documents: Any, weight: float, vocabulary: bytes, settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        chunks = [files.weighted(chunk, weight) for chunk in parse_objects(documents, settings, vocabulary)]
        return nullcontext(MemoryDocuments(chunks, settings, optional))

    def open_table(self, folder: Location) -> StoredTable:
        return LocalTable(list(table_parts(folder)))

    def phase(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def describe(self) -> dict[str, Any]:
        return {"version": None, "master": None, "application": None, "executors": 1, "cores": cores()}


class MemoryDocuments(MemoryCollection):
    """The batches keep the order of the input."""

    def __init__(self, chunks: list[Parsed], settings: Settings, optional: Iterable[str]) -> None:
        self.survey = Survey.of(chunks)
        self.survey.check(settings, optional)
        to_swap = self.survey.date_orders.to_swap()
        chunks = [chunk.with_dates_settled(to_swap) for chunk in chunks]
        super().__init__([chunk.batch for chunk in chunks if chunk.batch])
        self._rejects = [reject for chunk in chunks for reject in chunk.rejects]
        self.repeated_ids = warn_of_repeats([repeats(batch.columns["id"].combine_chunks() for batch in self._batches)])

    def stream(self, work: Callable[[TokenBatch], T]) -> Iterator[T]:
        batches = iter(self._batches)
        while results := in_threads(work, islice(batches, 4 * cores())):
            yield from results

    def reduce(self, work: Callable[[TokenBatch], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, self.stream(work))

    def mapped(self, change: Callable[[TokenBatch], TokenBatch]) -> Documents:
        changed = copy(self)
        changed._batches = in_threads(change, self._batches)
        changed.survey = Survey.of([Parsed(batch) for batch in changed._batches])
        changed.census = changed.survey.census
        return changed

    def rejects(self) -> Iterator[Reject]:
        return iter(self._rejects)

    def write_table(self, labeller: Labeller, folder: Location) -> None:
        write_parquet(self.stream(labeller.label), labeller.schema, folder)

    def write_batches(self, folder: Location) -> None:
        folder.make_folder()
        prepared.write_batches(self._batches, Path(folder.path, "part-00000"))
        Path(folder.path, "_SUCCESS").touch()


def _parsed_files(sources: list[Source], settings: Settings) -> list[Parsed]:
    """The threads take turns to read a chunk of records, and parse their chunks side by side."""
    chunks, parse = files.local_chunks(sources, settings)
    faults: list[Parsed] = []

    def work(chunk: Any) -> Parsed:
        parsed = next(files.parsed(parse, settings, [chunk]))
        if files.ends_the_run(parsed, settings):
            faults.append(parsed)
        return parsed

    return in_threads(work, takewhile(lambda _: not faults, files.until_failure(chunks)))
