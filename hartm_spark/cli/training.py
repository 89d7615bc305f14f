"""The commands that read documents and write a folder. `options.request` collects their flags."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.printing import show_model, show_result

if TYPE_CHECKING:
    from hartm_spark.workflows.training_run import Target

Predict = Annotated[
    str | None, Option(metavar="MODALITY", help="Add its likeliest tokens, given the other modalities.")
]
OutFolder = Annotated[str | None, Option(metavar="PATH", help="The folder to write.")]
OutTable = Annotated[str | None, Option(metavar="NAME", help="A table to write in Spark's catalog, with names.")]
Topics = Annotated[int, Option(metavar="N", help="The size of the new level.")]
ReplaceLast = Annotated[bool, Option("--replace-last", help="Train it in place of the last level.")]
Fade = Annotated[float | None, Option(metavar="SHARE", help="Forgotten as the collection doubles. Default: 0.1.")]
NewTopics = Annotated[int | None, Option(metavar="N", help="The most topics that a level may gain. Default: 10.")]
KeepYears = Annotated[float | None, Option(metavar="N", help="Keep only the documents of the last N years.")]


def train(
    context: Context, out: o.Out, inputs: o.Inputs = None, query: o.Query = None, levels: o.Levels = None,
    config: o.Config = None, assignments: o.Set = None, format: o.Format = None, encoding: o.Encoding = None,
    id_column: o.IdColumn = None, text_column: o.TextColumn = None, title_column: o.TitleColumn = None,
    modality: o.Modality = None, date_column: o.DateColumn = None, language: o.Language = None, min_df: o.MinDf = None,
    max_df: o.MaxDf = None, max_words: o.MaxWords = None, passes: o.Passes = None, seed: o.Seed = None,
    engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None, scratch: o.Scratch = None,
    overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Train a topic hierarchy, label the documents and print the tree."""
    from hartm_spark.workflows import train as workflow

    show_model(workflow.train(o.request(context), target(out, overwrite)).model)


def prepare(
    context: Context, out: o.Out, inputs: o.Inputs = None, query: o.Query = None, config: o.Config = None,
    assignments: o.Set = None, format: o.Format = None, encoding: o.Encoding = None, id_column: o.IdColumn = None,
    text_column: o.TextColumn = None, title_column: o.TitleColumn = None, modality: o.Modality = None,
    date_column: o.DateColumn = None, language: o.Language = None, min_df: o.MinDf = None, max_df: o.MaxDf = None,
    max_words: o.MaxWords = None, engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None,
    scratch: o.Scratch = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Tokenise once. The result is an INPUT to every other command; vocabulary limits apply at training."""
    from hartm_spark.workflows import documents

    documents.prepare(o.request(context), out, overwrite)


def transform(
    context: Context, model: o.ModelPath, inputs: o.Inputs = None, out: OutFolder = None, out_table: OutTable = None,
    query: o.Query = None, config: o.Config = None, assignments: o.Set = None, format: o.Format = None,
    encoding: o.Encoding = None, id_column: o.IdColumn = None, text_column: o.TextColumn = None,
    title_column: o.TitleColumn = None, modality: o.Modality = None, date_column: o.DateColumn = None,
    predict: Predict = None, engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None,
    scratch: o.Scratch = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Write the documents table for new documents. Columns default to those that the model was trained on."""
    from hartm_spark.workflows import documents

    documents.transform(o.opened_model(context).model, o.request(context), out, overwrite, predict, out_table)


def update(
    context: Context, model: o.ModelPath, out: o.Out, inputs: o.Inputs = None, query: o.Query = None, fade: Fade = None,
    new_topics: NewTopics = None, keep_years: KeepYears = None, config: o.Config = None, assignments: o.Set = None,
    format: o.Format = None, encoding: o.Encoding = None, id_column: o.IdColumn = None,
    text_column: o.TextColumn = None, title_column: o.TitleColumn = None, date_column: o.DateColumn = None,
    min_df: o.MinDf = None, max_df: o.MaxDf = None, max_words: o.MaxWords = None, passes: o.Passes = None,
    seed: o.Seed = None, engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None,
    scratch: o.Scratch = None, overwrite: o.Overwrite = False, as_json: o.AsJson = False,
) -> None:  # fmt: skip
    """Add documents to a model, keeping its topics' ids and its earlier documents, and list what changed."""
    from hartm_spark.training.updating import UpdateLimits
    from hartm_spark.views.update import update_lines
    from hartm_spark.workflows import train as workflow

    limits = UpdateLimits(
        UpdateLimits.fade if fade is None else fade, UpdateLimits.new_topics if new_topics is None else new_topics
    )
    record = workflow.update(o.opened_model(context), o.request(context), limits, target(out, overwrite)).model.record
    assert record.update
    show_result(record.update.changes, update_lines(record.update), as_json)


def add_level(
    context: Context, model: o.ModelPath, out: o.Out, topics: Topics, inputs: o.Inputs = None, query: o.Query = None,
    replace_last: ReplaceLast = False, config: o.Config = None, assignments: o.Set = None, format: o.Format = None,
    encoding: o.Encoding = None, id_column: o.IdColumn = None, text_column: o.TextColumn = None,
    passes: o.Passes = None, seed: o.Seed = None, engine: o.Engine = None, master: o.Master = None,
    remote: o.Remote = None, scratch: o.Scratch = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Train one more level under a model, or its last level again. The levels above stay as they are."""
    from hartm_spark.workflows import train as workflow

    request = o.request(context).plus({"levels": [topics]})
    show_model(workflow.add_level(o.opened_model(context), request, replace_last, target(out, overwrite)).model)


def target(out: str, overwrite: bool) -> "Target":
    from hartm_spark.views.progress import watched_progress
    from hartm_spark.workflows.training_run import Target

    return Target(out, overwrite, watched_progress())


COMMANDS = (train, prepare, transform, update, add_level)
