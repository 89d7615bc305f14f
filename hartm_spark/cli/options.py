"""Arguments that several commands take, and how they become a request."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from hartm_spark.errors import InputError

if TYPE_CHECKING:
    from hartm_spark.workflows.models import OpenModel
    from hartm_spark.workflows.request import Request


def _option(name: str, metavar: str, help: str, panel: str | None = None) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Inputs = Annotated[list[str] | None, Argument(metavar="INPUT...", help="Files, folders, globs or prepared corpora.")]
Query = Annotated[str | None, _option("--query", "SQL", "Read a query's rows, in place of INPUT.", "Reading")]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model folder, or the ROOT of hartm publish.")]
Out = Annotated[str, _option("--out", "PATH", "The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace --out, once the new one is complete.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Config = Annotated[Path | None, _option("--config", "FILE", "Settings in YAML. Flags and --set override it.")]
Set = Annotated[list[str] | None, _option("--set", "KEY=VALUE", "Any setting, such as tolerance=0.001.")]
Master = Annotated[str | None, _option("--master", "URL", "Run on this Spark master.")]
Remote = Annotated[str | None, _option("--remote", "URL", "Run on this Spark Connect server: sc://HOST:15002.")]
Scratch = Annotated[str | None, _option("--scratch", "DIR", "For Connect: a folder that the executors share.")]
Engine = Annotated[str | None, _option("--engine", "NAME", "memory, spark, or auto: memory for small local work.")]
Table = Annotated[str | None, _option("--table", "DIR", "Documents from hartm transform, not the model's.")]
Levels = Annotated[str | None, _option("--levels", "10,50", "Topics per level. Default: chosen from the data.")]
Passes = Annotated[str | None, _option("--passes", "N", "The most passes per level.")]
Seed = Annotated[str | None, _option("--seed", "N", "One seed gives one model.")]

Format = Annotated[str | None, _option("--format", "F", "Default: by the file's name or start.", "Reading")]
Encoding = Annotated[str | None, _option("--encoding", "E", "Such as cp1251. Default: utf-8.", "Reading")]
IdColumn = Annotated[str | None, _option("--id-column", "C", "Default: id, or else file:number.", "Reading")]
TextColumn = Annotated[list[str] | None, _option("--text-column", "C", "Default: text. Repeat to join.", "Reading")]
TitleColumn = Annotated[str | None, _option("--title-column", "C", "Each document's title.", "Reading")]
DateColumn = Annotated[str | None, _option("--date-column", "C", "Each document's date.", "Reading")]
Modality = Annotated[
    list[str] | None,
    _option(
        "--modality", "COLUMN[=WEIGHT]", "Tags, authors and the like; the weight is a share of the text's.", "Reading"
    ),
]

Language = Annotated[str | None, _option("--language", "auto", "Whose stop words to drop, or none.", "Vocabulary")]
MinDf = Annotated[str | None, _option("--min-df", "N", "Drop words in fewer documents.", "Vocabulary")]
MaxDf = Annotated[str | None, _option("--max-df", "SHARE", "Drop words in a larger share of them.", "Vocabulary")]
MaxWords = Annotated[str | None, _option("--max-words", "N", "Keep only the most frequent.", "Vocabulary")]


def request(context: Context, *not_settings: str) -> "Request":
    """A command's inputs and settings: the file, then the flags, then --set. They are validated before any work.

    A flag that has a setting's name is that setting, unless it is among `not_settings`.
    """
    from hartm_spark.inputs.table_names import SqlQuery
    from hartm_spark.settings import Settings
    from hartm_spark.workflows.request import Request

    given = context.params
    keys = Settings.model_fields.keys() - {"model", *not_settings}  # A command's MODEL is a path.
    flags = {key: value for key, value in given.items() if key in keys and value not in (None, [], ())}
    for text in () if "modality" in not_settings else given.get("modality") or ():
        column, equals, weight = text.rpartition("=")
        flags.setdefault("modalities", {})[column if equals else text] = {"weight": weight} if equals else {}
    found = layers(given.get("config"), given.get("assignments") or (), flags)
    inputs = [*(given.get("inputs") or ()), *([SqlQuery(given["query"])] if given.get("query") else [])]
    if "query" in given and not inputs and context.command.name != "edit":
        raise InputError("no input is given", cure="name files or folders as INPUT, or give SQL with --query")
    master, remote = given.get("master"), given.get("remote")
    if master and master.startswith("sc://") and not remote:
        master, remote = None, master
    return Request(inputs, found, master, remote=remote)


def opened_model(context: Context, *not_settings: str) -> "OpenModel":
    """The command's MODEL, with the documents of its --table if it has one."""
    from hartm_spark.workflows.models import open_model

    return open_model(context.params["model"], request(context, *not_settings)).with_table(context.params.get("table"))


def layers(
    config: Path | str | None, assignments: Iterable[str], flags: dict[str, Any] | None = None
) -> list[dict[str, Any]]:
    from hartm_spark.settings import parse_assignments, parse_given

    found = [_from_file(Path(config)) if config else {}, flags or {}, *parse_assignments(assignments)]
    parse_given(*found)
    return found


def _from_file(config: Path) -> dict[str, Any]:
    from hartm_spark.settings import parse_yaml

    try:
        found = parse_yaml(config.read_bytes(), str(config)) or {}
    except OSError as error:
        raise InputError(f"cannot read --config {config}: {error.strerror}") from None
    if not isinstance(found, dict):
        raise InputError(f"{config} must hold settings as KEY: VALUE")
    return found
