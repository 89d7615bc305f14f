"""The readers by name, and which one a file's name asks for."""

import posixpath
import re

from hartm_spark.readers.formats import delimited, json_rows, matrices, plain, protobufs, vw
from hartm_spark.readers.records import Reader, lines
from hartm_spark.readers.rows import parse_rows

READERS = {
    "jsonl": Reader(lines, json_rows.parse, by_line=True),
    "json": Reader(json_rows.json_records, json_rows.parse),
    "csv": Reader(delimited.records, parse_rows),
    "tsv": Reader(delimited.records, parse_rows),
    "vw": Reader(lines, vw.parse, by_line=True),
    "lines": Reader(lines, plain.parse, by_line=True),
    "text": Reader(plain.whole_file, plain.parse),
    "uci": Reader(matrices.uci_records, matrices.parse_bags),
    "mm": Reader(matrices.mm_records, matrices.parse_bags),
    "bigartm": Reader(protobufs.batch_records, matrices.parse_bags, binary=True),
}
"""Parquet files and tables are not here: Spark reads them into rows."""

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PATTERNS = {
    "jsonl": r".*\.(jsonl|ndjson)",
    "json": r".*\.json",
    "csv": r".*\.csv",
    "tsv": r".*\.(tsv|tab)",
    "parquet": r".*\.(parquet|pq)",
    "vw": r".*\.vw(\.txt)?|vw\..*txt",
    "uci": r"docword\..*|.*\.uci",
    "mm": r".*\.(mm|mtx)",
    "bigartm": r".*\.batch",
    "text": r".*\.txt",
}


def compression_of(path: str) -> str | None:
    return _COMPRESSIONS.get(posixpath.splitext(path)[1].lower())


def uncompressed(path: str) -> str:
    return posixpath.splitext(path)[0] if compression_of(path) else path


def format_of(path: str) -> str | None:
    name = posixpath.basename(uncompressed(path)).lower()
    return next((format for format, pattern in _PATTERNS.items() if re.fullmatch(pattern, name, re.DOTALL)), None)


def vocabulary_names(path: str) -> list[str]:
    """Where UCI and gensim keep the words of a matrix."""
    folder, name = posixpath.split(uncompressed(path))
    stem = posixpath.splitext(name)[0]
    names = [f"{name}.vocab", f"{stem}.vocab", f"{stem}.vocab.txt", f"{stem}_wordids.txt"]
    names += [name.replace("docword.", "vocab.", 1)] if name.startswith("docword.") else []
    return [f"{folder}/{name}{suffix}" for name in names for suffix in ("", *_COMPRESSIONS)]
