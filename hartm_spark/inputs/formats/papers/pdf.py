"""PDF: the text of all its pages is one document."""

import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from types import ModuleType
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats import plain
from hartm_spark.inputs.formats.papers.document import Document, one_record
from hartm_spark.inputs.opening.compression import check_unpacked_size
from hartm_spark.inputs.opening.streams import as_input_error
from hartm_spark.inputs.records import MAX_RECORD, Reader, Record, Source, too_long
from hartm_spark.inputs.values.cells import Name
from hartm_spark.settings import Settings
from hartm_spark.text.extras import optional

MAX_PAGES = 10_000

_PDFIUM = threading.Lock()  # It is not safe in two threads, even for two files.
_TAIL = 2048  # bytes at the end of a file, among which is its last line
_STREAM = re.compile(rb">>\s{0,9}stream\r?\n")
_DICTIONARY = 400  # bytes before a stream that say what it is
_IMAGE = re.compile(rb"/Subtype\s*/Image")
_PACKED_BLOCK = 2**14
_DATE = re.compile(r"(?:D:)?([12]\d{3})(0[1-9]|1[0-2])([0-3]\d)")


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    return one_record(partial(_read, optional("pypdfium2", "documents")), stream, source)


PDF = Reader(
    records, plain.parse, names=r".*\.pdf", signature=r"%PDF-\d", one_document=True, binary=True, own_cells=plain.row_of
)


def _read(pdfium: ModuleType, data: bytes) -> Document:
    # PDFium would give the pages that are left, in silence.
    if b"%%EOF" not in data.rstrip(b"\0 \r\n")[-_TAIL:]:
        raise InputError("it is cut short, or is not a PDF file")
    _check_streams(data)
    with _PDFIUM, as_input_error("it is damaged or has a password"), closing(pdfium.PdfDocument(data)) as pdf:
        text = "\n".join(_pages(pdf))
        stated = pdf.get_metadata_dict()
    if not text.strip():
        raise InputError("it has no text; if it is a scan, run OCR on it first")
    date = _DATE.match(stated["CreationDate"])
    properties = {"title": stated["Title"], "author": Name(stated["Author"]), "date": date and "-".join(date.groups())}
    return Document(text, {name: cell or None for name, cell in properties.items()})


def _pages(pdf: Any) -> Iterator[str]:
    if len(pdf) > MAX_PAGES:
        raise InputError(f"it is over the limit of {MAX_PAGES:,} pages")
    size = 0
    for page in pdf:
        with closing(page):
            text = page.get_textpage().get_text_range()
        size += len(text)
        if size > MAX_RECORD:
            raise InputError(too_long().reason)
        # PDFium puts U+FFFE for a hyphen that ends a line. The tokeniser decides whether that joins a word.
        yield text.replace("\r\n", "\n").replace("\ufffe", "-\n")


def _check_streams(data: bytes) -> None:
    """PDFium unpacks a stream whole, however large. Pictures do not count: it never opens them for text."""
    size = 0
    for stream in _STREAM.finditer(data):
        dictionary = data[max(stream.start() - _DICTIONARY, 0) : stream.start()].rpartition(b"obj")[2]
        if _IMAGE.search(dictionary):
            continue
        unpacker = zlib.decompressobj()
        with suppress(zlib.error):  # The stream is packed in another way, or not at all.
            for start in range(stream.end(), len(data), _PACKED_BLOCK):
                size += len(unpacker.decompress(data[start : start + _PACKED_BLOCK]))
                check_unpacked_size(size, len(data))
                if unpacker.eof:
                    break
