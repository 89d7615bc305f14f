"""Arguments that several commands take, and how they become layers of settings."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hartm_spark.errors import InputError
from hartm_spark.settings import parse_assignments, parse_settings, parse_yaml


def _option(name: str, metavar: str, help: str, panel: str | None = None) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders, globs or prepared corpora.")]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model folder.")]
Out = Annotated[str, _option("--out", "PATH", "The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace --out, once the new one is complete.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Config = Annotated[Path | None, _option("--config", "FILE", "Settings in YAML. Flags and --set override it.")]
Set = Annotated[list[str] | None, _option("--set", "KEY=VALUE", "Any setting, such as levels.2.passes=5.")]
Master = Annotated[str | None, _option("--master", "URL", "The Spark master. Default: all local cores.")]
Levels = Annotated[str | None, _option("--levels", "10,50", "Topics per level. Default: chosen from the data.")]
Passes = Annotated[str | None, _option("--passes", "N", "The most passes per level.")]
Seed = Annotated[str | None, _option("--seed", "N", "One seed gives one model.")]

Format = Annotated[str | None, _option("--format", "F", "Default: by the file's name.", "Reading")]
Encoding = Annotated[str | None, _option("--encoding", "E", "Such as cp1251. Default: utf-8.", "Reading")]
IdColumn = Annotated[str | None, _option("--id-column", "C", "Default: id, or else file:number.", "Reading")]
TextColumn = Annotated[list[str] | None, _option("--text-column", "C", "Default: text. Repeat to join.", "Reading")]
DateColumn = Annotated[str | None, _option("--date-column", "C", "Each document's date.", "Reading")]
Modality = Annotated[
    list[str] | None,
    _option(
        "--modality", "COLUMN[=WEIGHT]", "Tags, authors and the like; the weight is a share of the text's.", "Reading"
    ),
]

Language = Annotated[str | None, _option("--language", "en", "Whose stop words to drop, or none.", "Vocabulary")]
MinDf = Annotated[str | None, _option("--min-df", "N", "Drop words in fewer documents.", "Vocabulary")]
MaxDf = Annotated[str | None, _option("--max-df", "SHARE", "Drop words in a larger share of them.", "Vocabulary")]
MaxWords = Annotated[str | None, _option("--max-words", "N", "Keep only the most frequent.", "Vocabulary")]


def layers(
    config: Path | None, assignments: list[str] | None, modality: list[str] | None = None, **flags: Any
) -> list[dict[str, Any]]:
    """The file, then the flags, then --set. They are validated here, before Spark starts."""
    given = {key: value for key, value in flags.items() if value not in (None, [])}
    for text in modality or ():
        column, equals, weight = text.rpartition("=")
        given.setdefault("modalities", {})[column if equals else text] = {"weight": weight} if equals else {}
    found = [_from_file(config) if config else {}, given, *parse_assignments(assignments or ())]
    parse_settings(*found)
    return found


def _from_file(config: Path) -> dict[str, Any]:
    try:
        found = parse_yaml(config.read_bytes(), str(config)) or {}
    except OSError as error:
        raise InputError(f"cannot read --config {config}: {error.strerror}") from None
    if not isinstance(found, dict):
        raise InputError(f"{config} must hold settings as KEY: VALUE")
    return found
