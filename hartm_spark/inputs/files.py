"""Open a file, and parse chunks of its records. All engines read through these."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.opening.archives import archive_at
from hartm_spark.inputs.opening.compression import decompressed
from hartm_spark.inputs.records import Parsed, Record, Source, chunks
from hartm_spark.inputs.registry import READERS
from hartm_spark.runtime import in_threads
from hartm_spark.settings import Settings
from hartm_spark.stores import open_file

Parse = Callable[[list[Record], Settings], Parsed]


def parse_local(sources: list[Source], settings: Settings) -> list[Parsed]:
    """Local files of one format. The threads take turns to read a chunk of records, and parse theirs side by side."""
    reader = READERS[sources[0].format]
    records = (record for source in sources for record in reader.read(partial(open_source, source), source, settings))
    faults: list[Parsed] = []

    def work(chunk: Any) -> Parsed:
        one = next(parsed(reader.parse, settings, [chunk]))
        if ends_the_run(one, settings):
            faults.append(one)
        return one

    return in_threads(work, takewhile(lambda _: not faults, until_failure(chunks(records))))


def open_source(source: Source) -> BinaryIO:
    """A file's contents, unpacked."""
    if source.archive:
        return decompressed(archive_at(source.archive).open(source.member), source.path)
    return decompressed(open_file(source.path), source.path)


def until_failure(items: Iterator[Any]) -> Iterator[Any]:
    """Spark retries a task that raises and buries the error in a Java trace, so bad input travels as a result."""
    try:
        yield from items
    except InputError as error:
        yield Parsed(failure=error.with_traceback(None))


def parsed(parse: Parse, settings: Settings, items: Iterable[Any]) -> Iterator[Parsed]:
    """Parse each chunk, up to the first fault that ends the run."""
    for one in until_failure(item if isinstance(item, Parsed) else parse(item, settings) for item in items):
        yield one
        if ends_the_run(one, settings):
            return


def weighted(chunk: Parsed, weight: float) -> Parsed:
    return replace(chunk, batch=chunk.batch.times(weight)) if chunk.batch and weight != 1 else chunk


def ends_the_run(chunk: Parsed, settings: Settings) -> bool:
    return bool(chunk.failure or (chunk.rejects and settings.bad_records == "stop"))
