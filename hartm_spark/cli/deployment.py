"""The commands that a cluster and a scheduler need."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from hartm_spark.cli import options as o

log = logging.getLogger(__name__)

Archive = Annotated[Path, Option("--out", metavar="FILE", help="The archive to write.")]
Python = Annotated[
    str | None, Option(metavar="PATH", help="The nodes' Python. Default: python3.N on their PATH, N as here.")
]
Everything = Annotated[bool, Option("--all", help="Add the libraries that only exports and the server use.")]


def pack(
    out: Archive = Path("environment.tar.gz"),
    python: Python = None,
    overwrite: o.Overwrite = False,
    everything: Everything = False,
) -> None:
    """Pack hartm-spark and its libraries for spark-submit --archives."""
    from hartm_spark.workflows.deployment import pack as workflow

    log.info("Packed %s", ", ".join(workflow.pack(out, python, overwrite, everything)))
    log.info("Use it with: --archives '%s#environment' --conf spark.pyspark.python=./environment/bin/python", out)
    print(out)


def scheduled(step: str, arguments: str) -> None:
    """A step of the Airflow DAG, prepare or assess, with its arguments as a JSON object."""
    from hartm_spark.workflows.deployment import scheduled as workflow
    from hartm_spark.workflows.request import Request

    given = json.loads(arguments)
    request = Request([given.pop("documents")], o.layers(given.pop("config"), given.pop("settings")))
    if step == "prepare":
        workflow.prepare_interval(request, **given)
    else:
        workflow.assess(reference=request, gate=workflow.Gate(**given.pop("gate")), **given)


COMMANDS = (pack,)
