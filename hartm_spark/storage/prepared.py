"""A prepared corpus: tokenised documents in Hadoop sequence files. docs/formats.md describes it."""

import struct
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

from hartm_spark.errors import InputError
from hartm_spark.inputs.finding.find import CORPUS_MANIFEST
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.storage.encoder_copy import read_encoder, write_encoder
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.schema import CorpusManifest, read_manifest, write_json
from hartm_spark.stores import open_file
from hartm_spark.text import tokenizer
from hartm_spark.text.tokens import TokenBatch

FORMAT_VERSION = 3
_EXPANSION = 3  # bytes of text for each byte of batches
BATCHES = "batches"
CORPUS_FOLDER = FolderKind(
    CORPUS_MANIFEST,
    ("format_version", "files"),
    r"_run\.json|rejects\.jsonl|batches/(part-\d+\S*|_SUCCESS)|parameters/encoder[\w.-]+",
    (BATCHES, "parameters"),
)

# What Spark writes: version 6, the classes of keys and values, no compression of either kind, and no metadata.
_HEADER = b"SEQ\x06\x20org.apache.hadoop.io.IntWritable\x22org.apache.hadoop.io.BytesWritable\0\0\0\0\0\0"
_SYNC = b"\xff\xff\xff\xff"  # in place of a record's length; 16 bytes follow, where a reader may split the file
_RECORD = struct.Struct(">iii")  # after its length: the key's length, the key, and the value's length


@dataclass(frozen=True)
class Prepared:
    folder: Location
    manifest: CorpusManifest
    weight: float

    @classmethod
    def at(cls, folder: Location, weight: float) -> Self:
        file = folder / CORPUS_MANIFEST
        manifest = read_manifest(CorpusManifest, file.read_bytes(), file, FORMAT_VERSION)
        if manifest.tokenizer > tokenizer.VERSION:
            raise InputError(f"{folder} uses tokeniser {manifest.tokenizer}", cure="upgrade hartm-spark")
        sizes = _part_sizes(folder)
        for name in sorted(sizes.keys() | manifest.files.keys()):
            if sizes.get(name) != manifest.files.get(name):
                raise InputError(f"{folder / BATCHES / name} is missing, or its size is not the one in {file.name}")
        reading = read_encoder(manifest.reading, lambda name: (folder / name).read_bytes(), folder)
        return cls(folder, manifest.model_copy(update={"reading": reading}), weight)

    @property
    def size(self) -> int:
        """About how many bytes of text it stands for."""
        return _EXPANSION * sum(self.manifest.files.values())

    def parts(self) -> list[Location]:
        return [self.folder / BATCHES / name for name in sorted(self.manifest.files)]

    def needs_hadoop(self) -> bool:
        """Whether a cluster's settings made Spark compress the files, which `batches` cannot read."""
        return any(part.read_bytes(len(_HEADER)) != _HEADER for part in self.parts())

    def batches(self) -> Iterator[bytes]:
        return (batch for part in self.parts() for batch in batches_in(part.path))


def batches_in(path: str) -> Iterator[bytes]:
    """Each TokenBatch's bytes in one sequence file, read without Hadoop."""
    with open_file(path) as file:
        file.seek(len(_HEADER) + 16)
        while length := file.read(4):
            if length == _SYNC:
                file.read(16)
            else:
                yield file.read(_RECORD.unpack(file.read(_RECORD.size))[2])


def write_batches(batches: Iterable[TokenBatch], stream: BinaryIO) -> int:
    """One sequence file, as Spark would write it: each batch's bytes, keyed by its documents. Gives their number."""
    marker = uuid.uuid4().bytes
    documents = 0
    stream.write(_HEADER + marker)
    for number, batch in enumerate(batches):
        data = batch.to_bytes()
        stream.write(_SYNC + marker if number else b"")
        stream.write(struct.pack(">i", 8 + len(data)) + _RECORD.pack(4, len(batch), len(data)))
        stream.write(data)
        documents += len(batch)
    return documents


def write_manifest(folder: Location, settings: Settings, read: dict[str, Any], local: Path) -> None:
    """For the batches that are now in `folder`."""
    manifest = CorpusManifest(
        format_version=FORMAT_VERSION,
        tokenizer=settings.tokenizer,
        reading=write_encoder(settings.reading(), local),
        read=read,
        files=_part_sizes(folder),
    )
    write_json(manifest.model_dump(mode="json"), local / CORPUS_MANIFEST)


def _part_sizes(folder: Location) -> dict[str, int]:
    files = (folder / BATCHES).files() if (folder / BATCHES).exists() else {}
    sizes = {path.rpartition("/")[2]: size for path, size in sorted(files.items())}
    return {name: size for name, size in sizes.items() if name.startswith("part-")}
