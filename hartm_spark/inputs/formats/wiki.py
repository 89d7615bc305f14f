"""WikiExtractor's output: each article stands between ``<doc id="..." title="...">`` and ``</doc>``."""

import html
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from hartm_spark.inputs.records import MAX_RECORD, BadRecord, Reader, Record, Source, lines
from hartm_spark.inputs.rows import parse_titled_rows
from hartm_spark.settings import Settings

_ATTRIBUTE = re.compile(r' (id|url|revid)="([^"]*)"')


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    for number, (line, article) in enumerate(_articles(stream, source, settings), 1):
        yield Record(source, number, "\n".join(article), _row(article), line)


WIKIEXTRACTOR = Reader(records, parse_titled_rows, names=r"wiki_\d+", signature=r'<doc id="[^"]*" .*title="')


def _articles(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[tuple[int, list[str]]]:
    """The line where each article starts, and its lines. The files are not XML: titles may hold quotes and &."""
    article: list[str] = []
    start = size = 0
    for line in lines(stream, source, settings):
        if article and (line.text.startswith("<doc ") or article[-1].strip() == "</doc>"):
            yield start, article
            article = []
        if not article:
            start, size = line.number, 0
        if size <= MAX_RECORD:
            article.append(line.text)
            size += len(line.text) + 1
    if article:
        yield start, article


def _row(article: list[str]) -> dict[str, Any] | BadRecord:
    if not article[0].startswith("<doc "):
        return BadRecord("it does not start with <doc")
    if article[-1].strip() != "</doc>":
        return BadRecord("it is cut short: it has no </doc>")
    attributes, _, title = article[0].rstrip().removesuffix('">').partition(' title="')
    return dict(_ATTRIBUTE.findall(attributes)) | {"title": html.unescape(title), "text": "\n".join(article[1:-1])}
