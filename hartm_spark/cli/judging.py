"""The commands that score a model, search its settings, and correct its names."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import yaml
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.places import locate, open_model
from hartm_spark.cli.progress import log
from hartm_spark.errors import InputError
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage import outputs as folders
from hartm_spark.views.tree import printable

LabelColumn = Annotated[str | None, Option(metavar="C", help="Known classes to compare the main topics with.")]
_WEAKEST = 5


def evaluate(
    model: o.ModelPath, inputs: o.Inputs, as_json: o.AsJson = False, label_column: LabelColumn = None,
    config: o.Config = None, assignments: o.Set = None, format: o.Format = None, encoding: o.Encoding = None,
    id_column: o.IdColumn = None, text_column: o.TextColumn = None, modality: o.Modality = None,
    master: o.Master = None,
) -> None:  # fmt: skip
    """Score a model on documents, ideally ones that it was not trained on."""
    from hartm_spark.workflows import evaluate as evaluation
    from hartm_spark.workflows import runs

    layers = o.layers(
        config, assignments, modality, format=format, encoding=encoding, id_column=id_column, text_column=text_column
    )
    scores = evaluation.evaluate(open_model(model, master), runs.Request(inputs, layers, master), label_column)
    if as_json:
        print(json.dumps(scores, indent=1))
    else:
        _print_scores(scores)


def tune(
    inputs: o.Inputs, levels: o.Levels = None,
    trials: Annotated[int, Option(min=1, metavar="N", help="How many models to train.")] = 25,
    objective: Annotated[str, Option(metavar="NAME", help="quality, npmi, nmi or perplexity.")] = "quality",
    label_column: LabelColumn = None, config: o.Config = None, assignments: o.Set = None, seed: o.Seed = None,
    master: o.Master = None,
) -> None:  # fmt: skip
    """Search the regularizers' strengths, and print the best settings as YAML for --config."""
    from hartm_spark.workflows import runs
    from hartm_spark.workflows import tune as tuning

    request = runs.Request(inputs, o.layers(config, assignments, levels=levels, seed=seed), master)
    print(yaml.safe_dump(tuning.tune(request, objective, trials, label_column), allow_unicode=True), end="")


def rename(
    model: o.ModelPath,
    topic: Annotated[str, Argument(help="A topic's id, such as L2T17.")],
    name: Annotated[str, Argument(help="Its new name.")],
) -> None:
    """Give a topic a name of your own."""
    if not name.strip():
        raise InputError("the new name is empty")
    files, path = locate(model)
    hierarchy = folders.open_model(files, path)
    depth, column = hierarchy.find(topic)
    topics = hierarchy.levels[depth].topics
    topics[column] = replace(topics[column], name=name.strip())
    path = folders.current(files, path)
    with tempfile.TemporaryDirectory(dir=path if files is folders.LOCAL else None, prefix=".") as scratch:
        storage.write_topics(hierarchy, Path(scratch, storage.TOPICS))
        files.upload(Path(scratch, storage.TOPICS), f"{path}/{storage.TOPICS}")
    log.info("Renamed %s. To show it in report.html, run hartm report.", topics[column].id)


def _print_scores(scores: dict[str, Any]) -> None:
    levels, console = scores["levels"], Console(highlight=False, markup=False, emoji=False)
    table = Table("", box=box.SIMPLE)
    for level in levels:
        table.add_column(f"Level {level['level']}", justify="right")
    table.add_row("topics", *(str(level["topics"]) for level in levels))
    for name in levels[0]["perplexity"]:
        table.add_row(Text(f"perplexity: {printable(name)}"), *(_number(level["perplexity"][name]) for level in levels))
    for key in (key for key, value in levels[-1].items() if isinstance(value, float)):
        table.add_row(key, *(_number(level.get(key)) for level in levels))
    console.print(table)
    for name, counts in scores["tokens"].items():
        console.print(f"{printable(name)}: {counts['known']:,.0f} tokens scored, {counts['unknown']:,.0f} unknown")
    edges = sorted((edge for level in levels for edge in level.get("edges", ())), key=lambda edge: edge["npmi"])
    if weakest := [f"{edge['parent']} > {edge['child']} ({edge['npmi']:.2f})" for edge in edges[:_WEAKEST]]:
        console.print(f"Least coherent edges: {', '.join(weakest)}")


def _number(value: float | None) -> str:
    return (
        ""
        if value is None
        else f"{value:,.0f}"
        if abs(value) >= 1000
        else f"{value:.5g}"
        if value > 1
        else f"{value:.3f}"
    )


COMMANDS = (evaluate, tune, rename)
