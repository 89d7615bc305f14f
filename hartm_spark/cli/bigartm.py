"""The commands that move models from BigARTM, and documents to it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.printing import show_model


def from_bigartm(
    context: Context,
    saved: Annotated[Path, Argument(help="A folder from dump_artm_model or hARTM.save, or a file from ARTM.save.")],
    out: o.Out,
    dictionary: Annotated[Path | None, Option(metavar="FILE", help="Its dictionary, for the tokens' counts.")] = None,
    config: o.Config = None, assignments: o.Set = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Turn a saved BigARTM model into a model folder."""
    from hartm_spark.workflows import convert as workflow

    show_model(workflow.from_bigartm(saved, dictionary, o.request(context), out, overwrite))


def convert(
    context: Context, to: Annotated[str, Option(metavar="vw|uci", help="The format to write.")], out: o.Out,
    inputs: o.Inputs = None, query: o.Query = None, config: o.Config = None, assignments: o.Set = None,
    engine: o.Engine = None, master: o.Master = None, remote: o.Remote = None, scratch: o.Scratch = None,
    overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Write the counts that training would see, as Vowpal Wabbit or UCI bag of words."""
    from hartm_spark.workflows import convert as workflow

    workflow.convert(o.request(context), to, out, overwrite)


COMMANDS = (from_bigartm, convert)
