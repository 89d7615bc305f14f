"""The commands that show a model."""

import sys
from typing import Annotated

from typer import Context, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.printing import show_model, show_result
from hartm_spark.errors import InputError

Branch = Annotated[str | None, Option("--branch", metavar="TOPIC", help="Only this topic and those below it.")]
Depth = Annotated[int | None, Option("--depth", metavar="N", help="Only the top N levels, of the tree or of --branch.")]
Top = Annotated[int, Option("--top", metavar="N", min=1, max=10_000, help="How many documents to list.")]
_FORMATS = "documents-csv, xlsx, svg, png, graph-svg, dot, graphml, json, topics-csv, edges-csv, pyldavis"


def show(
    context: Context,
    model: o.ModelPath,
    branch: Branch = None,
    depth: Depth = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="One topic, with its documents.")] = None,
    document: Annotated[str | None, Option("--document", metavar="ID", help="One document, with its path.")] = None,
    top: Top = 8,
    table: o.Table = None,
    as_json: o.AsJson = False,
    engine: o.Engine = None,
    master: o.Master = None,
    remote: o.Remote = None,
    scratch: o.Scratch = None,
) -> None:
    """Print a model's tree, one branch, one topic or one document."""
    from hartm_spark.views import details
    from hartm_spark.views.graph import Graph
    from hartm_spark.workflows import browse

    if sum(choice is not None for choice in (branch, topic, document)) > 1:
        raise InputError("choose one of --branch, --topic and --document")
    if depth is not None and (topic is not None or document is not None):
        raise InputError("--depth goes with the tree or --branch, not with --topic or --document")
    opened = o.opened_model(context)
    if topic is not None:
        record = browse.describe_topic(opened, topic, top)
        show_result(record, details.topic_lines(Graph.of(opened.model.with_topics("--topic")), record), as_json)
    elif document is not None:
        record = browse.describe_document(opened, document)
        show_result(record, details.document_lines(Graph.of(opened.model.with_topics("--document")), record), as_json)
    else:
        show_model(opened.model, branch, as_json, depth)


def similar(
    context: Context,
    model: o.ModelPath,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="Find documents like this text.")] = None,
    document: Annotated[str | None, Option("--document", metavar="ID", help="Find documents like this one.")] = None,
    word: Annotated[str | None, Option("--word", metavar="WORD", help="For LSI: find words like this one.")] = None,
    modality: Annotated[str | None, Option("--modality", metavar="NAME", help="That of --text or --word.")] = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="Only documents of this topic.")] = None,
    top: Top = 10,
    table: o.Table = None,
    as_json: o.AsJson = False,
    engine: o.Engine = None,
    master: o.Master = None,
    remote: o.Remote = None,
    scratch: o.Scratch = None,
) -> None:
    """List the nearest documents, by Hellinger distance between topic mixtures, or by cosine for LSI."""
    from hartm_spark.views import details, latent
    from hartm_spark.workflows import browse

    if sum(choice is not None for choice in (text, document, word)) != 1:
        raise InputError("give either --text or --document, or --word for an LSI model")
    opened = o.opened_model(context, "modality")
    if word is not None:
        words = browse.similar_words(opened, word, top, modality, topic)
        show_result(words, latent.word_lines(words), as_json)
    else:
        graph, records = browse.neighbour_records(opened, browse.similar(opened, text, document, top, modality, topic))
        show_result(records, details.neighbour_lines(graph, records), as_json)


def report(
    context: Context,
    model: o.ModelPath,
    out: Annotated[str | None, Option("--out", metavar="FILE", help="Default: MODEL/report.html.")] = None,
    title: Annotated[str | None, Option("--title", metavar="TEXT", help="The page's heading.")] = None,
    table: o.Table = None,
    engine: o.Engine = None,
    master: o.Master = None,
    remote: o.Remote = None,
    scratch: o.Scratch = None,
) -> None:
    """Write the hierarchy browser: one HTML file that opens offline."""
    from hartm_spark.workflows import browse

    browse.write_report(o.opened_model(context), out, title)


def export(
    context: Context,
    model: o.ModelPath,
    out: Annotated[
        str | None, Option("--out", metavar="FILE", help="Or DIR/ for CSV in parts. Default: standard output.")
    ] = None,
    format: Annotated[
        str | None, Option("--format", metavar="F", help=f"{_FORMATS}. Default: by the name of --out.")
    ] = None,
    join: Annotated[
        list[str] | None, Option("--join", metavar="INPUT", help="Write these rows with their topics. May be repeated.")
    ] = None,
    branch: Branch = None,
    depth: Depth = None,
    level: Annotated[int | None, Option("--level", metavar="N", help="For pyldavis. Default: the lowest.")] = None,
    table: o.Table = None,
    engine: o.Engine = None,
    master: o.Master = None,
    remote: o.Remote = None,
    scratch: o.Scratch = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a folder of CSV files.")] = False,
    id_column: o.IdColumn = None,
    text_column: o.TextColumn = None,
    encoding: o.Encoding = None,
    config: o.Config = None,
    assignments: o.Set = None,
) -> None:
    """Write the documents, or your own rows, with their topics; the tree for a slide; or the topic graph."""
    from hartm_spark.workflows import export as workflow
    from hartm_spark.workflows.join import join as join_rows

    if join and (not out or format or level is not None):
        raise InputError("--join needs --out FILE, whose name gives its kind, and takes no --format or --level")
    if not join and (id_column or text_column or encoding or config or assignments):
        raise InputError("the options for reading, --config and --set go with --join")
    opened = o.opened_model(context, "format")
    if join and out:
        join_rows(opened, join, out, branch, depth)
    else:
        workflow.export(opened, out or sys.stdout.buffer, format, branch, level, overwrite, depth)


COMMANDS = (show, similar, report, export)
