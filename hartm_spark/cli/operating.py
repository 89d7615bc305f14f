"""The commands that keep a model in service."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from hartm_spark.analysis.changes import describe
from hartm_spark.cli import options as o
from hartm_spark.cli.places import add_report, locate
from hartm_spark.cli.progress import training_progress
from hartm_spark.training.updating import Pace
from hartm_spark.views.tree import printable
from hartm_spark.workflows import pack as packing

log = logging.getLogger(__name__)

Fade = Annotated[float, Option(metavar="SHARE", help="How much of the old counts to forget: 0 is none.")]
NewTopics = Annotated[int, Option(metavar="N", help="The most topics that a level may gain.")]
Archive = Annotated[Path, Option("--out", metavar="FILE", help="The archive to write.")]
Python = Annotated[
    str | None, Option(metavar="PATH", help="The nodes' Python. Default: python3.N on their PATH, N as here.")
]


def update(
    model: o.ModelPath, inputs: o.Inputs, out: o.Out, fade: Fade = Pace.fade, new_topics: NewTopics = Pace.new_topics,
    config: o.Config = None, assignments: o.Set = None, format: o.Format = None, encoding: o.Encoding = None,
    id_column: o.IdColumn = None, text_column: o.TextColumn = None, date_column: o.DateColumn = None,
    min_df: o.MinDf = None, max_df: o.MaxDf = None, max_words: o.MaxWords = None, passes: o.Passes = None,
    seed: o.Seed = None, master: o.Master = None, overwrite: o.Overwrite = False, as_json: o.AsJson = False,
) -> None:  # fmt: skip
    """Train on from a model with new documents, keeping its topics' ids and names, and list what changed."""
    from hartm_spark.workflows import runs

    layers = o.layers(
        config, assignments, format=format, encoding=encoding, id_column=id_column, text_column=text_column,
        date_column=date_column, min_df=min_df, max_df=max_df, max_words=max_words, passes=passes, seed=seed,
    )  # fmt: skip
    pace, request = Pace(fade, new_topics), runs.Request(inputs, layers, master)
    updated = runs.update(locate(model, master), request, out, overwrite, pace, training_progress(), add_report)
    changes = updated.notes["update"]["changes"]
    lines = [printable(describe(change)) for change in changes] or ["No topic appeared, moved, drifted or died."]
    print(json.dumps(changes, indent=1) if as_json else "\n".join(lines))


def pack(out: Archive = Path("environment.tar.gz"), python: Python = None, overwrite: o.Overwrite = False) -> None:
    """Pack hartm-spark and its libraries for spark-submit --archives."""
    log.info("Packed %s", ", ".join(packing.pack(out, python, overwrite)))
    log.info("Use it with: --archives '%s#environment' --conf spark.pyspark.python=./environment/bin/python", out)
    print(out)


COMMANDS = (update, pack)
