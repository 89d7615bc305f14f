"""Each kind of input as an RDD of parsed chunks."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hartm_spark.engines.spark.hadoop import literal, plain_uri
from hartm_spark.engines.spark.reading.scanning import Piece, Scan, from_frame, is_unpacked_in_python, own_session
from hartm_spark.engines.spark.session import Slots
from hartm_spark.engines.spark.transport import dealt
from hartm_spark.errors import InputError
from hartm_spark.readers import files
from hartm_spark.readers.columns import top_column
from hartm_spark.readers.formats.columnar import SAMPLE_ROWS, chosen_columns
from hartm_spark.readers.records import Parsed, Record, Source, chunks, guarded
from hartm_spark.readers.registry import READERS
from hartm_spark.readers.rows import parse_rows
from hartm_spark.settings import Settings
from hartm_spark.storage.inputs import Inputs, is_local, uri_of
from hartm_spark.storage.prepared import BATCHES, Prepared
from hartm_spark.text.tokens import TokenBatch

_FILE, _ROW = "_hartm_file", "_hartm_row"
_ENCODER_RECORDS = 500  # Encoding is slow, so even a small file is dealt out to all cores, in chunks of this size.


def parsed_chunks(spark: SparkSession, inputs: Inputs, settings: Settings) -> RDD:
    parts = [_weighted(_prepared(spark, corpus), corpus.weight) for corpus in inputs.corpora]
    for table in inputs.tables:
        if not spark.catalog.tableExists(table.name):
            raise InputError(f"no table {table.name} in Spark's catalog")
        parts.append(parsed_frame(spark.table(table.name), table, settings))

    def kind(source: Source) -> tuple[str, bool, float, bool]:
        return source.format, is_unpacked_in_python(source), source.weight, is_local(source)

    for (format, is_packed, weight, _), group in groupby(sorted(inputs.sources, key=kind), key=kind):
        read = _parquet if format == "parquet" and not is_packed else _text_files
        parts.append(_weighted(read(spark, list(group), settings), weight))
    return parts[0] if len(parts) == 1 else spark.sparkContext.union(parts)


def parsed_frame(frame: DataFrame, source: Source, settings: Settings) -> RDD:
    """Rows have no lasting position, so without an id column a row's id is the SHA-256 of its text."""
    selected = _wanted(frame, source, settings)
    if not top_column(settings.id_column or "id", selected.columns):
        texts = [
            _column(column).cast("string")
            for name in (*settings.text_column, *settings.other_texts)
            if (column := top_column(name, frame.columns))
        ]
        selected = selected.withColumn("id", F.sha2(F.concat_ws("\n", *texts), 256))
    return _weighted(_rows(selected, {"": source}, set(frame.columns), settings), source.weight)


def _weighted(chunks: RDD, weight: float) -> RDD:
    return chunks if weight == 1 else chunks.map(partial(files.weighted, weight=weight))


def _text_files(spark: SparkSession, sources: list[Source], settings: Settings) -> RDD:
    cores, reader = Slots.of(spark.sparkContext).total, READERS[sources[0].format]
    scan = Scan(spark, sources, settings, cores)
    # Line numbers name records, in ids and in messages, so the pieces of a cut file count their lines first.
    before: dict[tuple[str, int], int] = {}
    counted = sorted(scan.run(_count_lines).collect()) if scan.is_cut else []
    for _, pieces in groupby(counted, key=lambda piece: piece[0]):
        total = 0
        for path, start, lines in pieces:
            before[path, start], total = total, total + lines

    def records(pieces: Iterator[Piece]) -> Iterator[Record]:
        for piece in pieces:
            found = guarded(reader, piece.open, piece.source, settings)
            if shift := before.get((piece.source.path, piece.start), 0):
                found = (Record(one.source, one.number + shift, one.text, one.value) for one in found)
            yield from found

    def cut(pieces: Iterator[Piece]) -> Iterator[Any]:
        found = records(pieces)
        return files.until_failure(chunks(found, _ENCODER_RECORDS) if settings.embedding_model else chunks(found))

    parse = partial(files.parsed, reader.parse, settings)
    if scan.lopsided or settings.embedding_model:  # One task can only read a large gzip, but all can tokenise it.
        return dealt(scan.run(cut), max(scan.partitions, cores)).mapPartitions(parse)
    return scan.run(lambda pieces: parse(cut(pieces)))


def _count_lines(pieces: Iterator[Piece]) -> Iterator[tuple[str, int, int]]:
    for piece in pieces:
        try:
            with piece.open() as stream:
                lines = sum(block.count(b"\n") for block in iter(partial(stream.read, 2**20), b""))
        except (OSError, InputError):
            lines = 0  # Reading it for its records will meet the same fault, and name it.
        yield piece.source.path, piece.start, lines


def _parquet(spark: SparkSession, sources: list[Source], settings: Settings) -> RDD:
    spark = own_session(spark)
    spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 2000)
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    reader = spark.read.option("mergeSchema", "true")
    for source in sources:
        if source.path.rpartition("/")[2].startswith(("_", ".")):
            raise InputError(f"Spark skips Parquet files whose names start with _ or a dot; rename {source.path}")
    try:
        frame = reader.parquet(*(literal(uri_of(source)) for source in sources))
    except Exception as error:
        raise InputError(f"cannot read {sources[0].path} as Parquet: {_first_cause(error)}") from None
    places = [F.col("_metadata.file_path").alias(_FILE), F.col("_metadata.row_index").alias(_ROW)]
    by_path = {plain_uri(uri_of(source)): source for source in sources}
    return _rows(_wanted(frame, sources[0], settings, *places), by_path, set(frame.columns), settings)


def _first_cause(error: Exception) -> str:
    said = [line for line in str(error).splitlines() if line.strip() and not line.startswith("\t")]
    return said[-1].strip()[:400]


def _column(name: str) -> Any:
    return F.col(f"`{name.replace('`', '``')}`")


def _wanted(frame: DataFrame, source: Source, settings: Settings, *more: Any) -> DataFrame:
    def sample() -> list[dict[str, Any]]:
        return [row.asDict(recursive=True) for row in frame.take(SAMPLE_ROWS)]

    return frame.select(*map(_column, chosen_columns(frame.columns, source, settings, sample)), *more)


def _rows(frame: DataFrame, sources: dict[str, Source], columns: set[str], settings: Settings) -> RDD:
    names = frame.columns
    if settings.embedding_model:  # Encoding is slow, so even a table of one partition is shared among all cores.
        frame = frame.repartition(Slots.of(frame.sparkSession.sparkContext).total)

    def records(batch: pa.RecordBatch) -> Iterator[Record]:
        try:
            rows = batch.rename_columns(names).to_pylist()
        except UnicodeDecodeError:
            raise InputError(f"{next(iter(sources.values())).path} holds a string that is not UTF-8") from None
        for row in rows:
            source = sources[plain_uri(unquote(row.pop(_FILE, "")))]
            number = row.pop(_ROW, -1) + 1
            yield Record(source, number, "", {**source.cells, **row} if source.cells else row)

    def parse(batches: Iterator[pa.RecordBatch]) -> Iterator[Parsed]:
        for parsed in files.parsed(parse_rows, settings, chunks(chain.from_iterable(map(records, batches)))):
            parsed.columns = {path: seen | columns for path, seen in parsed.columns.items()}
            yield parsed

    # mapInArrow cannot take a name with a dot in it.
    return from_frame(frame.toDF(*(f"c{number}" for number in range(len(names)))), parse)


def _prepared(spark: SparkSession, corpus: Prepared) -> RDD:
    # Hadoop takes a comma in a path as the start of another path.
    pattern = literal((corpus.folder / BATCHES).uri).replace(",", "{\\,}") + "/part-*"
    blobs: RDD = spark.sparkContext.sequenceFile(pattern, minSplits=Slots.of(spark.sparkContext).total, batchSize=1)
    return blobs.map(lambda pair: Parsed(TokenBatch.from_bytes(bytes(pair[1]))))
