"""The commands that correct a model, or delete documents from it."""

import logging
import os
import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.printing import show_model
from hartm_spark.errors import InputError

if TYPE_CHECKING:
    from hartm_spark.model.hierarchy import Topic

log = logging.getLogger(__name__)

Inputs = Annotated[list[str] | None, Argument(metavar="[INPUT...]", help="Documents to relabel. A split needs some.")]
Merge = Annotated[list[str] | None, Option(metavar="L2T3,L2T9", help="Join topics; the first keeps its id.")]
Split = Annotated[list[str] | None, Option(metavar="L2T4=3", help="Divide a topic into so many new ones.")]
Hide = Annotated[list[str] | None, Option(metavar="L2T7", help="Take a topic out of the tree.")]
Move = Annotated[list[str] | None, Option(metavar="L2T5=L1T2", help="Give a topic another parent.")]
Edits = Annotated[str | None, Option(metavar="FILE", help="Edits from the page, in YAML, or a model's. Flags follow.")]
Ids = Annotated[list[str] | None, Argument(metavar="[ID...]", help="The documents to delete.")]
IdsFile = Annotated[str | None, Option("--ids", metavar="FILE", help="More ids, one on each line.")]
Before = Annotated[str | None, Option(metavar="DATE", help="Delete all that are dated earlier, such as 2020-01-31.")]


def edit(
    context: Context, model: o.ModelPath, out: o.Out, inputs: Inputs = None, query: o.Query = None, merge: Merge = None,
    split: Split = None, hide: Hide = None, move: Move = None, edits: Edits = None, config: o.Config = None,
    assignments: o.Set = None, format: o.Format = None, encoding: o.Encoding = None, id_column: o.IdColumn = None,
    text_column: o.TextColumn = None, engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None,
    scratch: o.Scratch = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Merge, split, hide or move topics, into a new model. Each of these flags may be repeated."""
    from hartm_spark.model.edits import Edit
    from hartm_spark.workflows import edit as workflow
    from hartm_spark.workflows.training_run import Target

    flags = {
        "merge": [group.split(",") for group in merge or ()],
        "split": _pairs("--split", "L2T4=3", split),
        "hide": [topic for topics in hide or () for topic in topics.split(",")],
        "move": _pairs("--move", "L2T5=L1T2", move),
    }
    for path in inputs or ():
        if re.fullmatch(r"L\d+T\d+([,=]\S*)?", path, re.IGNORECASE) and not os.path.exists(path):
            raise InputError(f"{path} was taken for an input file: join topics by commas with no space, as L2T3,L2T9")
    request = o.request(context)
    source = o.opened_model(context)
    steps = workflow.read_edits(request.locate(edits), source) if edits else []
    steps.append(Edit.parse(flags))
    show_model(workflow.edit(source, request, steps, Target(out, overwrite)).model)


def forget(
    context: Context, model: o.ModelPath, out: o.Out, ids: Ids = None, ids_file: IdsFile = None, before: Before = None,
    engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None, scratch: o.Scratch = None,
    overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Delete documents, and the words that may be theirs alone, into a new model."""
    from hartm_spark.workflows import forget as workflow
    from hartm_spark.workflows.training_run import Target

    request = o.request(context)
    listed = workflow.read_ids(request.locate(ids_file)) if ids_file else []
    workflow.forget(o.opened_model(context), request, [*(ids or ()), *listed], before, Target(out, overwrite))
    log.info("%s still holds them, as do its earlier versions and their exports", model)


def rename(
    context: Context,
    model: o.ModelPath,
    topic: Annotated[str | None, Argument(help="A topic's id, such as L2T17.")] = None,
    name: Annotated[str | None, Argument(help="Its new name.")] = None,
    file: Annotated[str | None, Option(metavar="SHEET", help="CSV or workbook with columns topic, name.")] = None,
    encoding: o.Encoding = None,
    llm: Annotated[str | None, Option(metavar="URL", help="Ask this OpenAI-compatible server for labels.")] = None,
    llm_model: Annotated[str | None, Option(metavar="NAME", help="The server's name for its model.")] = None,
    llm_timeout: Annotated[float, Option(metavar="S", min=0.001, help="Seconds to wait for each reply.")] = 60,
    dry_run: Annotated[bool, Option("--dry-run", help="Print what --llm would send, and send nothing.")] = False,
) -> None:
    """Give topics names of your own, or labels from a language model. The model's report shows them at once."""
    from hartm_spark.views.tree import printable
    from hartm_spark.workflows.names import rename_from_sheet, renamed, store_names

    if llm or llm_model or dry_run:
        if topic or file:
            raise InputError("--llm, --llm-model and --dry-run go with no topic and no --file")
        if not llm:
            raise InputError("give the server's address too, such as --llm http://localhost:8080/v1")
        if not (llm_model or dry_run):
            raise InputError("give the server's name for its model too, with --llm-model")
        _rename_by_llm(context, llm, llm_model or "", llm_timeout, dry_run)
        return
    if (file is None) == (topic is None) or (topic is None) != (name is None):
        raise InputError("give either a topic and its new name, --file, or --llm")
    opened = o.opened_model(context)
    if file is None:
        names = {str(topic): str(name)}
        store_names(renamed(opened, names))
    else:
        names = rename_from_sheet(opened, o.request(context).locate(file), encoding or "utf-8")
    if not names:
        log.info("Nothing to rename: no name in %s has been changed. Was it saved?", file)
        return
    old = opened.model.with_topics("rename")
    for topic_id, new_name in names.items():
        was = old.topic(topic_id)
        print(printable(f"{was.id} {new_name}  (was: {was.name})"))
    log.info("Renamed %s", next(iter(names)).upper() if len(names) == 1 else f"{len(names)} topics")


def _rename_by_llm(context: Context, url: str, model: str, timeout: float, dry_run: bool) -> None:
    from hartm_spark.views.tree import printable
    from hartm_spark.workflows.llm import naming
    from hartm_spark.workflows.llm.chat import KEY_VARIABLE, ChatServer

    def show(topic: "Topic", label: str | None) -> None:
        if label:
            print(printable(f"{topic.id} {label}  (was: {topic.name})"), flush=True)

    server = ChatServer(url, model, os.environ.get(KEY_VARIABLE), timeout)
    opened = o.opened_model(context)
    if not dry_run:
        naming.rename_topics(opened, server, show)
        return
    questions = naming.Questions(opened)
    print(f"This would send to {server.address}: {questions.summary}")
    for topic in questions.topics:
        print(f"\n{topic.id}", *map(printable, questions.about(topic, {}).splitlines()), sep="\n")


def _pairs(flag: str, example: str, given: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in (part for texts in given or () for part in texts.split(",")):
        topic, equals, value = (part.strip().upper() for part in text.partition("="))
        if not (topic and equals and value):
            raise InputError(f"{flag} takes a pair such as {example}, not {text!r}")
        if pairs.setdefault(topic, value) != value:
            raise InputError(f"{flag} names {topic} twice")
    return pairs


COMMANDS = (edit, rename, forget)
