"""The readers by name, and which one a file's name asks for."""

import posixpath
import re
from collections.abc import Callable

from hartm_spark.inputs.compression import SUFFIXES, uncompressed
from hartm_spark.inputs.formats import (
    citations,
    columnar,
    delimited,
    excel,
    json_rows,
    matrices,
    parquet,
    plain,
    protobufs,
    vw,
    wiki,
)
from hartm_spark.inputs.records import Reader, lines
from hartm_spark.inputs.rows import parse_rows

READERS = {
    "jsonl": Reader(lines, json_rows.parse, by_line=True),
    "json": Reader(json_rows.json_records, json_rows.parse),
    "csv": Reader(delimited.records, parse_rows),
    "tsv": Reader(delimited.records, parse_rows),
    "vw": Reader(vw.records, vw.parse, by_line=True),
    "lines": Reader(lines, plain.parse, by_line=True),
    "mallet": Reader(lines, plain.parse_mallet, by_line=True),
    "excel": Reader(excel.records, parse_rows, binary=True),
    "parquet": Reader(parquet.records, parse_rows, binary=True),
    "arrow": Reader(columnar.arrow_records, parse_rows, binary=True),
    "wos": Reader(citations.records, citations.parse),
    "pubmed": Reader(citations.records, citations.parse),
    "ris": Reader(citations.records, citations.parse),
    "wikiextractor": Reader(wiki.records, wiki.parse),
    "text": Reader(plain.whole_file, plain.parse),
    "uci": Reader(matrices.uci_records, matrices.parse_bags),
    "mm": Reader(matrices.mm_records, matrices.parse_bags),
    "bigartm": Reader(protobufs.batch_records, matrices.parse_bags, binary=True),
}
"""Only the format `table` is not here: Spark's catalog gives its rows."""

_PATTERNS = {
    "jsonl": r".*\.(jsonl|ndjson)",
    "json": r".*\.json",
    "csv": r".*\.csv",
    "tsv": r".*\.(tsv|tab)",
    "parquet": r".*\.(parquet|pq)",
    "arrow": r".*\.(arrow|feather)",
    "vw": r".*\.vw(\.txt)?|vw\..*txt",
    "uci": r"docword\..*|.*\.uci",
    "mm": r".*\.(mm|mtx)",
    "bigartm": r".*\.batch",
    "excel": r".*\.(xlsx|xlsm|xls|xlsb|ods)",
    "wos": r".*\.(ciw|isi)",
    "pubmed": r".*\.(nbib|medline)",
    "ris": r".*\.ris",
    "wikiextractor": r"wiki_\d+",
    "text": r".*\.txt",
}

# Exports come under any name, mostly .txt. Each entry: what a name may have suggested, the file's start, its format.
_SIGNATURES = [
    ((None, "text"), r"FN .*\nVR |PT [A-Z]\s*\n[A-Z]{2} |PT\tAU\t", "wos"),
    ((None, "text"), r"PMID- ?\d", "pubmed"),
    ((None, "text"), r"(?:.*\n){0,6}TY  - [A-Za-z]+\s*\n[A-Z][A-Z0-9]  - ", "ris"),
    ((None, "text"), r'<doc id="[^"]*" .*title="', "wikiextractor"),
    (("wikiextractor",), r"\{", "jsonl"),
    (("jsonl",), r"\[\s*\{|\{\s*\n", "json"),
]


def format_by_content(named: str | None, head: Callable[[], str]) -> str | None:
    """The format that a file's start declares, or else the one that its name gave. `head` reads that start."""
    candidates = [(pattern, format) for names, pattern, format in _SIGNATURES if named in names]
    start = head().lstrip("\ufeff \r\n") if candidates else ""
    return next((format for pattern, format in candidates if re.match(pattern, start)), named)


def format_of(path: str) -> str | None:
    name = posixpath.basename(uncompressed(path)).lower()
    return next((format for format, pattern in _PATTERNS.items() if re.fullmatch(pattern, name, re.DOTALL)), None)


def vocabulary_names(path: str) -> list[str]:
    """Where UCI and gensim keep the words of a matrix."""
    folder, name = posixpath.split(uncompressed(path))
    stem = posixpath.splitext(name)[0]
    names = [f"{name}.vocab", f"{stem}.vocab", f"{stem}.vocab.txt", f"{stem}_wordids.txt"]
    names += [name.replace("docword.", "vocab.", 1)] if name.startswith("docword.") else []
    return [f"{folder}/{name}{suffix}" for name in names for suffix in ("", *SUFFIXES)]
