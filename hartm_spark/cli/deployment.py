"""The commands that a cluster and a scheduler need."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hartm_spark.cli import options as o

log = logging.getLogger(__name__)

Archive = Annotated[Path, Option("--out", metavar="FILE", help="The archive to write.")]
Python = Annotated[
    str | None, Option(metavar="PATH", help="The nodes' Python. Default: python3.N on their PATH, N as here.")
]
Everything = Annotated[bool, Option("--all", help="Add the libraries that only exports and the server use.")]
Root = Annotated[str, Option("--root", metavar="ROOT", help="The folder of the versions and current.json.")]
Reference = Annotated[
    list[str] | None,
    Option("--reference", metavar="INPUT", help="Refuse a model that is much worse on these documents."),
]
Keep = Annotated[
    int | None, Option("--keep", metavar="N", min=1, help="Delete all but N versions, the current one among them.")
]
Force = Annotated[bool, Option("--force", help="Publish a whole model whatever speaks against it.")]
PerplexityRise = Annotated[
    float | None, Option(metavar="SHARE", min=0, help="Of the current model's perplexity. Default: 0.1.")
]
NpmiDrop = Annotated[float | None, Option(metavar="X", min=0, help="In coherence. Default: 0.05.")]
UnknownRise = Annotated[
    float | None, Option(metavar="SHARE", min=0, help="In the share of unknown tokens. Default: 0.2.")
]


def publish(
    context: Context, model: o.ModelPath, root: Root, reference: Reference = None, keep: Keep = None,
    force: Force = False, max_perplexity_rise: PerplexityRise = None, max_npmi_drop: NpmiDrop = None,
    max_unknown_rise: UnknownRise = None, config: o.Config = None, assignments: o.Set = None, format: o.Format = None,
    encoding: o.Encoding = None, text_column: o.TextColumn = None, engine: o.Engine = None, master: o.Master = None,
    remote: o.Remote = None, scratch: o.Scratch = None, as_json: o.AsJson = False,
) -> None:  # fmt: skip
    """Make a model the current one of ROOT, which other commands then take as their MODEL.

    To roll back, publish an earlier version: ROOT/runs/VERSION/model.
    """
    from hartm_spark.workflows.deployment import publish as workflow
    from hartm_spark.workflows.deployment.gate import Gate

    request = replace(o.request(context), inputs=reference or ())
    policy = workflow.Policy(Gate.of(context.params), keep, force)
    pointer = workflow.publish(o.opened_model(context), request.locate(root), request, policy)
    print(pointer.model_dump_json(indent=1) if as_json else pointer.model)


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
    """A step of the Airflow DAG, prepare or publish, with its arguments as a JSON object."""
    from hartm_spark.workflows.deployment import scheduled as workflow
    from hartm_spark.workflows.deployment.gate import Gate
    from hartm_spark.workflows.deployment.publish import Policy
    from hartm_spark.workflows.request import Request

    given = json.loads(arguments)
    request = Request([given.pop("documents")], o.layers(given.pop("config"), given.pop("settings")))
    if step == "prepare":
        workflow.prepare_interval(request, **given)
    else:
        workflow.publish_interval(request, given["root"], given["version"], Policy(Gate.of(given), given["keep"]))


COMMANDS = (publish, pack)
