"""What the executors write: the documents table and a prepared corpus."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql.pandas.types import from_arrow_schema

from hartm_spark.analysis import labelling as documents
from hartm_spark.engines.spark.collection import SparkCollection
from hartm_spark.engines.spark.scanning import own_session
from hartm_spark.engines.spark.session import Slots, named, session
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.model import lsi
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.runtime import cores, in_threads
from hartm_spark.settings import Settings
from hartm_spark.storage.inputs import CORPUS_MANIFEST, CORPUS_VERSION
from hartm_spark.storage.model_folder import write_json
from hartm_spark.storage.outputs import FileSystem
from hartm_spark.text import tokenizer
from hartm_spark.text.tokens import TokenBatch


def write_documents(model: Hierarchy | Lsi, collection: SparkCollection, uri: str, predict: str | None = None) -> None:
    """Label every level in one scan, with one copy of the model per executor."""
    context, carried = collection.context, collection.census.columns
    schema, rows = (
        lsi.labeller(model, carried) if isinstance(model, Lsi) else documents.labeller(model, carried, predict)
    )
    slots, spark = Slots.of(context), own_session(session())
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 4)
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    spark.conf.set("spark.sql.files.maxRecordsPerFile", 1_000_000)
    with named(context, "label documents"), broadcast(context, rows) as shared:

        def labelled(batches: Iterable[TokenBatch]) -> Iterator[tuple[bytes]]:
            def label(batch: TokenBatch) -> tuple[bytes]:
                return (_serialized(shared.value(batch)),)

            threads, batches = min(slots.cores, cores()), iter(batches)
            while done := in_threads(
                label, (batch for _, batch in zip(range(8 * threads), batches, strict=False)), threads
            ):
                yield from done

        def unpacked(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for blob in (blob for batch in rows for blob in batch.column(0)):
                yield from pa.ipc.open_stream(blob.as_buffer())

        blobs = collection.merged(slots.executors).mapPartitions(labelled)
        frame = spark.createDataFrame(blobs, "labels binary", verifySchema=False)
        frame.mapInArrow(unpacked, from_arrow_schema(schema)).write.mode("append").parquet(uri)


def write_corpus(collection: SparkCollection, settings: Settings, files: FileSystem, folder: str, local: Path) -> None:
    with named(collection.context, "write the corpus"):
        blobs = collection.batches.map(lambda batch: (len(batch), bytearray(batch.to_bytes())))
        # Spark peeks at the first record before it writes, which would end a Python worker in mid-task.
        try:
            blobs.persist(StorageLevel.DISK_ONLY)._jrdd.count()
            blobs.saveAsSequenceFile(files.uri(f"{folder}/batches"))
        finally:
            blobs.unpersist()
    sizes = {path.rpartition("/")[2]: size for path, size in files.files(f"{folder}/batches")}
    manifest = {
        "format_version": CORPUS_VERSION,
        "tokenizer": tokenizer.VERSION,
        "reading": settings.reading(),
        "read": what_was_read(collection) | {"tokens": collection.census.named(settings.text_column[0])},
        "files": {name: size for name, size in sorted(sizes.items()) if name.startswith("part-")},
    }
    write_json(manifest, local / CORPUS_MANIFEST)


def write_rejects(collection: SparkCollection, local: Path, name: str = "rejects.jsonl") -> None:
    if collection.rejected:
        with (local / name).open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(json.dumps(asdict(reject), ensure_ascii=False) + "\n" for reject in collection.rejects())


def what_was_read(collection: SparkCollection) -> dict[str, Any]:
    counts = {"documents": collection.census.documents, "empty": collection.census.empty}
    return counts | {"rejected": collection.rejected, "repeated_ids": collection.repeated_ids}


def _serialized(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()
