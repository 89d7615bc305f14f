"""BibTeX, with the columns of the other bibliographies. Every field is also a column under its own name."""

import logging
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.opening.streams import as_input_error
from hartm_spark.inputs.records import BadRecord, Reader, Record, Source, limited_text
from hartm_spark.inputs.rows import parse_titled_rows
from hartm_spark.inputs.values.cells import as_tokens
from hartm_spark.settings import Settings

MAX_LATEX = 100_000  # characters of a field with commands, which are slow to decode

_COMMAND = re.compile(r"\\[^%&_#$]")
_BARE_SIGN = re.compile(r"(?<!\\)[%&#]")  # Databases leave these unescaped, and LaTeX would drop what follows a %.
_BRACE_OR_ESCAPE = re.compile(r"[{}]|\\(?=[%&_#$])")
_PREAMBLE = r"(?:(?:%.*|Scopus\s*|EXPORT DATE:.*|\r)?\n)*+"


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    text = limited_text(stream, source, settings)
    with as_input_error("it is not BibTeX"):
        entries = list(_entries(text))
    if not entries and re.search(r"^[^%\s]", text, re.MULTILINE) and not re.search(r"^@", text, re.MULTILINE):
        raise InputError("it is not BibTeX: it has no entry")
    for number, (block, entry) in enumerate(entries, 1):
        try:
            value: Any = _row(entry) if entry is not None else BadRecord("it is cut short, or its syntax is broken")
        except BadRecord as broken:
            value = broken
        yield Record(source, number, block.raw, value, block.start_line + 1)


BIBTEX = Reader(
    records,
    parse_titled_rows,
    names=r".*\.(bib|bibtex)",
    signature=_PREAMBLE + r"@(?:(?i:string|comment|preamble)\s*\{|[a-zA-Z]+\s*\{[^\n{}]*,\s*[\w-]+\s*=)",
)


def _entries(text: str) -> Iterator[tuple[Any, Any]]:
    """Each block that should be a paper, with its entry, or with None if it is broken."""
    import bibtexparser
    from bibtexparser import middlewares, model

    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)  # Broken entries are reported as records.
    library = bibtexparser.parse_string(text, parse_stack=[])
    unwrapping = middlewares.RemoveEnclosingMiddleware()
    strings = {string.key.lower(): string.value for string in library.strings}
    for block in library.blocks:
        # The library sets aside an entry whose key or field repeats, as they often do in Scopus's exports.
        entry: Any = block
        while isinstance(entry, model.DuplicateBlockKeyBlock | model.DuplicateFieldKeyBlock):
            entry = entry.ignore_error_block
        if isinstance(entry, model.Entry):
            for field in entry.fields:
                field.value = strings.get(field.value.lower(), field.value)
            yield block, unwrapping.transform_entry(entry, library)
        elif isinstance(entry, model.ParsingFailedBlock):
            yield block, None


def _row(entry: Any) -> dict[str, Any]:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    fields = {field.key.lower(): " ".join(field.value.split()) for field in entry.fields}

    def first(*names: str) -> str:
        return _plain(next(filter(None, map(fields.get, names)), ""))

    title, abstract = first("title"), first("abstract")
    year = re.search(r"\d{4}", first("year", "date"))
    authors = split_multiple_persons_names(fields.get("author", ""))
    others = {name: _BRACE_OR_ESCAPE.sub("", value) for name, value in fields.items()}
    return others | {
        "id": entry.key,
        "text": ".\n".join(filter(None, [title, abstract])),
        "title": title or None,
        "abstract": abstract or None,
        "year": year and year[0],
        "journal": first("journal", "journaltitle", "booktitle") or None,
        "doi": others.get("doi"),
        "authors": [_plain(name) for name in authors if name != "others"],
        "keywords": as_tokens(first("author_keywords", "keywords"), None, "keywords"),
    }


def _plain(latex: str) -> str:
    """Without the braces that guard capitals, and with accents and other commands spelled out."""
    if not _COMMAND.search(latex):
        return _BRACE_OR_ESCAPE.sub("", latex)
    if len(latex) > MAX_LATEX:
        raise BadRecord(f"a field with LaTeX in it is over the limit of {MAX_LATEX:,} characters")
    try:
        return " ".join(_decoder().latex_to_text(_BARE_SIGN.sub(r"\\\g<0>", latex)).split())
    except Exception:  # It raises errors of many types on a command without its arguments. The tokeniser copes.
        return _BRACE_OR_ESCAPE.sub("", latex)


@cache
def _decoder() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    logging.getLogger("pylatexenc").setLevel(logging.CRITICAL)  # Its warnings quote the text.
    return LatexNodes2Text()
