"""Word's .docx: its body, tables, text boxes and notes are one document, with tracked changes accepted.

The XML is streamed. python-docx would load it whole, and its text lacks tracked insertions, text boxes and notes.
"""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.etree import ElementTree

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats import plain
from hartm_spark.inputs.formats.papers.document import Document, one_record
from hartm_spark.inputs.opening.archives import Archive
from hartm_spark.inputs.opening.compression import MAX_RATIO
from hartm_spark.inputs.opening.streams import as_input_error
from hartm_spark.inputs.records import MAX_FILE, Reader, Record, Source
from hartm_spark.inputs.values.cells import Name
from hartm_spark.settings import Settings

_FREE_XML = 8 * 2**20  # bytes that any file may unpack to. XML is slow, so it is less than an archive's.
_BODY = re.compile(r"word/document\d*\.xml")
_NOTES = ("word/footnotes.xml", "word/endnotes.xml")
_PROPERTIES = "docProps/core.xml"
# Tags are named without their namespace, which differs in Strict Open XML.
_CHARACTERS = {"p": "\n", "br": "\n", "cr": "\n", "tab": " ", "ptab": " ", "noBreakHyphen": "-"}
_UNSEEN = {"del", "moveFrom", "Fallback", "rt", "pPr"}  # Fallback repeats a text box, for old programs.


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    return one_record(_read, stream, source)


WORD = Reader(
    records, plain.parse, names=r".*\.doc[xm]", one_document=True, binary=True, compressed=True, own_cells=plain.row_of
)


def _read(data: bytes) -> Document:
    if not data.startswith(b"PK"):
        raise InputError("it is not a .docx file, or it has a password")
    archive = Archive("", data)
    sizes = archive.sizes()
    if not (body := next(filter(_BODY.fullmatch, sizes), None)):
        raise InputError("it is a zip archive, but not a Word file")
    parts = [part for part in (body, *_NOTES) if part in sizes]
    most = min(MAX_FILE, max(_FREE_XML, MAX_RATIO * len(data)))
    if sum(sizes.get(part, 0) for part in (*parts, _PROPERTIES)) > most:
        raise InputError(f"its XML unpacks to over {most / 2**20:,.0f} MiB, the limit for a file of its size")
    with as_input_error("it is damaged"):
        text = "".join(piece for part in parts for piece in _pieces(archive.open(part)))
        stated = list(ElementTree.parse(archive.open(_PROPERTIES)).getroot()) if _PROPERTIES in sizes else []
    return Document(text.strip(), _properties({_name(element): element.text for element in stated}))


def _pieces(xml: BinaryIO) -> Iterator[str]:
    unseen = 0  # how many such elements are open
    for event, element in ElementTree.iterparse(xml, ("start", "end")):
        name = _name(element)
        if name in _UNSEEN:
            unseen += 1 if event == "start" else -1
        elif event == "start" and name == "txbxContent":  # A box's first word would join the word before it.
            yield "\n"
        elif event == "end":
            if not unseen:
                yield (element.text or "") if name == "t" else _CHARACTERS.get(name, "")
            element.clear()


def _properties(stated: dict[str, str | None]) -> dict[str, Any]:
    author, created = stated.get("creator"), stated.get("created")
    return {"title": stated.get("title"), "author": author and Name(author), "date": created and created[:10]}


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
