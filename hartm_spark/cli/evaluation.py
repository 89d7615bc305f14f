"""The commands that score a model and search its settings."""

from typing import Annotated

from typer import Context, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.printing import show_result

LabelColumn = Annotated[str | None, Option(metavar="C", help="The documents' true labels, to compare topics with.")]


def evaluate(
    context: Context, model: o.ModelPath, inputs: o.Inputs = None, query: o.Query = None, as_json: o.AsJson = False,
    label_column: LabelColumn = None, config: o.Config = None, assignments: o.Set = None, format: o.Format = None,
    encoding: o.Encoding = None, id_column: o.IdColumn = None, text_column: o.TextColumn = None,
    modality: o.Modality = None, engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None,
    scratch: o.Scratch = None,
) -> None:  # fmt: skip
    """Score a model on documents, ideally ones that it was not trained on. With labels, give its accuracy."""
    from hartm_spark.views.scores import score_lines
    from hartm_spark.workflows import evaluate as workflow

    hierarchy = o.opened_model(context).model.with_topics("evaluate")
    scores = workflow.evaluate(hierarchy, o.request(context), label_column)
    show_result(scores, score_lines(hierarchy, scores), as_json)


def tune(
    context: Context, inputs: o.Inputs = None, query: o.Query = None, levels: o.Levels = None,
    trials: Annotated[int, Option(min=1, metavar="N", help="How many models to train.")] = 25,
    objective: Annotated[str, Option(metavar="NAME", help="quality, npmi, nmi or perplexity.")] = "quality",
    label_column: LabelColumn = None, config: o.Config = None, assignments: o.Set = None, seed: o.Seed = None,
    format: o.Format = None, encoding: o.Encoding = None, text_column: o.TextColumn = None, language: o.Language = None,
    engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None, scratch: o.Scratch = None,
) -> None:  # fmt: skip
    """Search the regularizers' strengths, and print the best settings as YAML for --config."""
    import yaml

    from hartm_spark.workflows import tune as workflow

    best = workflow.tune(o.request(context), objective, trials, label_column)
    print(yaml.safe_dump(best, allow_unicode=True), end="")


COMMANDS = (evaluate, tune)
