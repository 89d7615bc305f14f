"""The commands that move models from BigARTM, and documents to it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.browsing import print_model
from hartm_spark.cli.places import locate
from hartm_spark.settings import parse_settings
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage import outputs as folders


def from_bigartm(
    saved: Annotated[Path, Argument(help="A folder from dump_artm_model or hARTM.save, or a file from ARTM.save.")],
    out: o.Out,
    dictionary: Annotated[Path | None, Option(metavar="FILE", help="Its dictionary, for the tokens' counts.")] = None,
    config: o.Config = None, assignments: o.Set = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Turn a saved BigARTM model into a model folder."""
    from hartm_spark.storage.bigartm import import_model

    settings = parse_settings(*o.layers(config, assignments))
    with folders.Output(*locate(out), storage.MANIFEST, overwrite).staged() as (_, local):
        model = import_model(saved, dictionary, settings)
        storage.write_model(model, local)
    print_model(model)


def convert(
    inputs: o.Inputs, to: Annotated[str, Option(metavar="vw|uci", help="The format to write.")], out: o.Out,
    config: o.Config = None, assignments: o.Set = None, master: o.Master = None, overwrite: o.Overwrite = False,
) -> None:  # fmt: skip
    """Write the counts that training would see, as Vowpal Wabbit or UCI bag of words."""
    from hartm_spark.workflows import convert as conversion
    from hartm_spark.workflows import runs

    conversion.convert(runs.Request(inputs, o.layers(config, assignments), master), to, out, overwrite)


COMMANDS = (from_bigartm, convert)
