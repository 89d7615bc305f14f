"""The commands that read documents and write a folder. Spark is imported only once one of them runs."""

from typing import Annotated

from typer import Option

from hartm_spark.cli import options as o
from hartm_spark.cli.browsing import print_model
from hartm_spark.cli.places import add_report, locate, open_any_kind
from hartm_spark.cli.progress import training_progress

Predict = Annotated[
    str | None, Option(metavar="MODALITY", help="Add its likeliest tokens, given the other modalities.")
]
Topics = Annotated[int, Option(metavar="N", help="The size of the new level.")]
ReplaceLast = Annotated[bool, Option("--replace-last", help="Train it in place of the last level.")]


def train(
    inputs: o.Inputs, out: o.Out, levels: o.Levels = None, config: o.Config = None, assignments: o.Set = None,
    format: o.Format = None, encoding: o.Encoding = None, id_column: o.IdColumn = None,
    text_column: o.TextColumn = None, modality: o.Modality = None, date_column: o.DateColumn = None,
    language: o.Language = None, min_df: o.MinDf = None, max_df: o.MaxDf = None, max_words: o.MaxWords = None,
    passes: o.Passes = None, seed: o.Seed = None, master: o.Master = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Train a topic hierarchy, label the documents and print the tree."""
    from hartm_spark.workflows import runs

    layers = o.layers(
        config, assignments, modality, levels=levels, format=format, encoding=encoding, id_column=id_column,
        text_column=text_column, date_column=date_column, language=language, min_df=min_df, max_df=max_df,
        max_words=max_words, passes=passes, seed=seed,
    )  # fmt: skip
    print_model(runs.train(runs.Request(inputs, layers, master), out, overwrite, training_progress(), add_report))


def prepare(
    inputs: o.Inputs, out: o.Out, config: o.Config = None, assignments: o.Set = None,
    format: o.Format = None, encoding: o.Encoding = None, id_column: o.IdColumn = None,
    text_column: o.TextColumn = None, modality: o.Modality = None, date_column: o.DateColumn = None,
    language: o.Language = None, min_df: o.MinDf = None, max_df: o.MaxDf = None, max_words: o.MaxWords = None,
    master: o.Master = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Tokenise once. The result is an INPUT to every other command; vocabulary limits apply at training."""
    from hartm_spark.workflows import runs

    layers = o.layers(
        config, assignments, modality, format=format, encoding=encoding, id_column=id_column, text_column=text_column,
        date_column=date_column, language=language, min_df=min_df, max_df=max_df, max_words=max_words,
    )  # fmt: skip
    runs.prepare(runs.Request(inputs, layers, master), out, overwrite)


def transform(
    model: o.ModelPath, inputs: o.Inputs, out: o.Out, config: o.Config = None, assignments: o.Set = None,
    format: o.Format = None, encoding: o.Encoding = None, id_column: o.IdColumn = None,
    text_column: o.TextColumn = None, modality: o.Modality = None, date_column: o.DateColumn = None,
    predict: Predict = None, master: o.Master = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Write the documents table for new documents. Columns default to those that the model was trained on."""
    from hartm_spark.workflows import runs

    layers = o.layers(
        config, assignments, modality, format=format, encoding=encoding, id_column=id_column, text_column=text_column,
        date_column=date_column,
    )  # fmt: skip
    runs.transform(open_any_kind(model, master), runs.Request(inputs, layers, master), out, overwrite, predict)


def add_level(
    model: o.ModelPath, inputs: o.Inputs, out: o.Out, topics: Topics, replace_last: ReplaceLast = False,
    config: o.Config = None, assignments: o.Set = None, format: o.Format = None, encoding: o.Encoding = None,
    id_column: o.IdColumn = None, text_column: o.TextColumn = None, passes: o.Passes = None, seed: o.Seed = None,
    master: o.Master = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Train one more level under a model, or its last level again. The levels above stay as they are."""
    from hartm_spark.workflows import runs

    layers = o.layers(
        config, [*(assignments or ()), f"levels={topics}"], format=format, encoding=encoding, id_column=id_column,
        text_column=text_column, passes=passes, seed=seed,
    )  # fmt: skip
    source, request = locate(model, master), runs.Request(inputs, layers, master)
    print_model(runs.add_level(source, request, out, overwrite, replace_last, training_progress(), add_report))


COMMANDS = (train, prepare, transform, add_level)
