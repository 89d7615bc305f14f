"""The readers by name, and which one a file asks for."""

import posixpath
import re
from collections.abc import Callable

from hartm_spark.inputs.formats import (
    bibtex,
    citations,
    columnar,
    json_rows,
    matrices,
    parquet,
    plain,
    protobufs,
    vw,
    wiki,
)
from hartm_spark.inputs.formats.messages import mail, slack, telegram, whatsapp
from hartm_spark.inputs.formats.papers import pdf, subtitles, word
from hartm_spark.inputs.formats.spreadsheets import delimited, excel
from hartm_spark.inputs.opening.compression import uncompressed

# One for each `settings.Format` but `table`, whose rows Spark's catalog gives. A file goes to the first that fits it.
READERS = {
    "jsonl": json_rows.JSON_LINES,
    "json": json_rows.JSON,
    "csv": delimited.CSV,
    "tsv": delimited.TSV,
    "parquet": parquet.PARQUET,
    "arrow": columnar.ARROW,
    "vw": vw.VW,
    "uci": matrices.UCI,
    "mm": matrices.MATRIX_MARKET,
    "bigartm": protobufs.BIGARTM,
    "excel": excel.EXCEL,
    "wos": citations.WEB_OF_SCIENCE,
    "pubmed": citations.PUBMED,
    "ris": citations.RIS,
    "bibtex": bibtex.BIBTEX,
    "wikiextractor": wiki.WIKIEXTRACTOR,
    "mail": mail.MAIL,
    "slack": slack.SLACK,
    "telegram": telegram.TELEGRAM,
    "whatsapp": whatsapp.WHATSAPP,
    "pdf": pdf.PDF,
    "docx": word.WORD,
    "subtitles": subtitles.SUBTITLES,
    "text": plain.TEXT,
    "lines": plain.LINES,
    "mallet": plain.MALLET,
}


def format_of(path: str) -> str | None:
    """The format that a file's name gives."""
    name = posixpath.basename(uncompressed(path)).lower()
    for format, reader in READERS.items():
        if reader.names and re.fullmatch(reader.names, name, re.DOTALL):
            return format
    return None


def is_one_document(format: str | None) -> bool:
    """Whether each file of a format is a document."""
    return format in READERS and READERS[format].one_document


def format_by_content(named: str | None, start: Callable[[], str]) -> str | None:
    """The format that a file's start declares, or else the one that its name gave."""
    signatures = {format: one.signature for format, one in READERS.items() if one.signature and named in one.named_as}
    text = start().lstrip(" \r\n") if signatures else ""
    return next((format for format, signature in signatures.items() if re.match(signature, text)), named)
