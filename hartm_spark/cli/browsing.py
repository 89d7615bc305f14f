"""The commands that show a model."""

import json
import logging
import sys
from collections.abc import Iterable
from typing import Annotated, Any

from rich.console import Console, RenderableType
from typer import Option

from hartm_spark.analysis import neighbours, typical
from hartm_spark.analysis.queries import DocumentTable, TopicAxis, as_records
from hartm_spark.cli import options as o
from hartm_spark.cli.places import (
    TOPIC_COLUMNS,
    VECTOR_COLUMNS,
    find_documents,
    locate,
    needed_documents,
    open_any_kind,
    open_model,
    writable,
    write_file,
)
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage import outputs as folders
from hartm_spark.views import details, exports, latent
from hartm_spark.views.graph import Graph, subject
from hartm_spark.views.report import REPORT, TYPICAL
from hartm_spark.views.report import report as report_page
from hartm_spark.views.tree import tree

log = logging.getLogger(__name__)

_FORMATS = (*exports.GRAPH_FORMATS, "pyldavis")
_ENDINGS = {
    ".svg": "svg", ".dot": "dot", ".gv": "dot", ".graphml": "graphml", ".json": "json", "topics.csv": "topics-csv",
    "edges.csv": "edges-csv",
}  # fmt: skip

Branch = Annotated[str | None, Option("--branch", metavar="TOPIC", help="Only this topic and those below it.")]
Table = Annotated[str | None, Option("--table", metavar="DIR", help="Documents from hartm transform, not the model's.")]
Top = Annotated[int, Option("--top", metavar="N", min=1, max=10_000, help="How many documents to list.")]


def show(
    model: o.ModelPath,
    branch: Branch = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="One topic, with its documents.")] = None,
    document: Annotated[str | None, Option("--document", metavar="ID", help="One document, with its path.")] = None,
    top: Top = TYPICAL,
    table: Table = None,
    as_json: o.AsJson = False,
    master: o.Master = None,
) -> None:
    """Print a model's tree, one branch, one topic or one document."""
    if sum(choice is not None for choice in (branch, topic, document)) > 1:
        raise InputError("choose one of --branch, --topic and --document")
    if isinstance(hierarchy := open_any_kind(model, master), Lsi):
        _refuse_for_lsi(branch=branch, topic=topic, document=document)
        _print(hierarchy.poles(), latent.component_lines(hierarchy.poles()), as_json)
        return
    graph = Graph.of(hierarchy, branch)
    if topic is not None:
        depth, column = hierarchy.find(topic)
        chosen, documents = hierarchy.levels[depth].topics[column], find_documents(model, table, master)
        found = typical.members(hierarchy, documents, top, chosen.id) if documents and chosen.role == "subject" else {}
        record = details.topic_record(graph, chosen, found.get(chosen.id))
        _print(record, details.topic_lines(graph, record), as_json)
    elif document is not None:
        row = _one_document(needed_documents(model, table, master), document)
        TopicAxis.of(hierarchy).mixtures(row)  # Refuses another model's table.
        record = details.document_record(graph, as_records(row)[0])
        _print(record, details.document_lines(graph, record), as_json)
    else:
        _print(graph.as_json(), [tree(hierarchy, branch)], as_json)


def similar(
    model: o.ModelPath,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="Find documents like this text.")] = None,
    document: Annotated[str | None, Option("--document", metavar="ID", help="Find documents like this one.")] = None,
    word: Annotated[str | None, Option("--word", metavar="WORD", help="For LSI: find words like this one.")] = None,
    modality: Annotated[str | None, Option("--modality", metavar="NAME", help="That of --text or --word.")] = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="Only documents of this topic.")] = None,
    top: Top = 10,
    table: Table = None,
    as_json: o.AsJson = False,
    master: o.Master = None,
) -> None:
    """List the nearest documents, by Hellinger distance between topic mixtures, or by cosine for LSI."""
    if sum(choice is not None for choice in (text, document, word)) != 1:
        raise InputError("give either --text or --document, or --word for an LSI model")
    if isinstance(hierarchy := open_any_kind(model, master), Lsi):
        _refuse_for_lsi(topic=topic)
        if word is not None:
            words = [
                {"word": other, "cosine": cosine} for other, cosine in hierarchy.similar_words(word, top, modality)
            ]
            _print(words, latent.word_lines(words), as_json)
            return
    elif word is not None:
        raise InputError("--word goes with an LSI model; here, use --text")
    within = None if topic is None or isinstance(hierarchy, Lsi) else subject(hierarchy, topic).id
    documents = needed_documents(model, table, master, VECTOR_COLUMNS if isinstance(hierarchy, Lsi) else TOPIC_COLUMNS)
    if document is None:
        row = neighbours.label_text(hierarchy, _encodable(text or "", "--text"), modality)
    elif (status := (row := _one_document(documents, document))["status"][0].as_py()) != "ok":
        raise InputError(f"document {document!r} has no topics to compare: its status is {status}")
    found = neighbours.nearest(hierarchy, documents, row, top, within, document)
    if not found:
        log.warning("There are no other documents%s", f" in {within}" if within else "")
    graph = None if isinstance(hierarchy, Lsi) else Graph.of(hierarchy)
    records = [(details.document_record(graph, one) if graph else one) | {"distance": far} for far, one in found]
    _print(records, details.neighbour_lines(graph, records), as_json)


def report(
    model: o.ModelPath,
    out: Annotated[str | None, Option("--out", metavar="FILE", help=f"Default: MODEL/{REPORT}.")] = None,
    table: Table = None,
    master: o.Master = None,
) -> None:
    """Write the hierarchy browser: one HTML file that opens offline."""
    hierarchy = open_model(model, master)
    out = out or f"{folders.current(*locate(model, master))}/{REPORT}"
    target = writable(out, model, master)
    write_file(report_page(hierarchy, find_documents(model, table, master)), *target)
    log.info("Wrote the report to %s", out)


def export(
    model: o.ModelPath,
    out: Annotated[str | None, Option("--out", metavar="FILE", help="Default: standard output.")] = None,
    format: Annotated[
        str | None, Option("--format", metavar="F", help=f"{', '.join(_FORMATS)}. Default: by the name of --out.")
    ] = None,
    branch: Branch = None,
    level: Annotated[int | None, Option("--level", metavar="N", help="For pyldavis. Default: the lowest.")] = None,
) -> None:
    """Write the topic graph as a picture, a graph file or a spreadsheet, or a level for pyLDAvis."""
    format = format or next((name for end, name in _ENDINGS.items() if (out or "").lower().endswith(end)), None)
    if format not in _FORMATS:
        raise InputError(f"{f'no format {format!r}' if format else 'choose a --format'}; there are {listing(_FORMATS)}")
    if (branch if format == "pyldavis" else level) is not None:
        raise InputError("--level goes with --format pyldavis, and --branch with the other formats")
    hierarchy, target = open_model(model), writable(out, model) if out else None
    if format == "pyldavis":
        data = exports.for_pyldavis(hierarchy, len(hierarchy.levels) if level is None else level)
    else:
        data = exports.GRAPH_FORMATS[format](Graph.of(hierarchy, branch))
    if target:
        write_file(data, *target)
        log.info("Wrote %s", out)
    else:
        sys.stdout.buffer.write(data)


def print_model(model: Hierarchy | Lsi) -> None:
    _print(None, latent.component_lines(model.poles()) if isinstance(model, Lsi) else [tree(model)], as_json=False)


def _refuse_for_lsi(**flags: str | None) -> None:
    if given := [name for name, value in flags.items() if value is not None]:
        raise InputError(f"--{given[0]} needs a topic model; LSI has components, not topics")


def _one_document(table: DocumentTable, document_id: str) -> Any:
    rows = neighbours.find_document(table, _encodable(document_id, "--document"))
    if len(rows) > 1:
        log.warning("Several documents have the id %r; this is one of them", document_id)
    return rows[:1]


def _encodable(text: str, flag: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeError:
        raise InputError(f"{flag} is not valid UTF-8") from None


def _print(record: Any, lines: Iterable[RenderableType], as_json: bool) -> None:
    """Lines wrap on a terminal, and stay whole in a file or a pipe."""
    if as_json:
        print(json.dumps(record, indent=1))
        return
    console = Console(highlight=False)
    console = console if console.is_terminal else Console(highlight=False, width=10_000)
    for line in lines:
        console.print(line)


COMMANDS = (show, similar, report, export)
