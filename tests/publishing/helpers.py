import json
import shutil
from pathlib import Path

from hartm_spark.paths import on_local_disk
from hartm_spark.workflows.deployment import publish as workflow
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.request import Request


def publish(model, root, **policy):
    """The folder that is current afterwards."""
    found = workflow.publish(open_model(str(model)), on_local_disk(root), Request(), workflow.Policy(**policy))
    return Path(found.model)


def pointer(root):
    return json.loads((root / "current.json").read_text())


def runs(root):
    return {run.name for run in (root / "runs").iterdir()}


def as_released(root, **models):
    """A root as the DAG of release 0.4 left it. The models are by version."""
    for version, model in models.items():
        run = root / "runs" / version
        shutil.copytree(model, run / "model")
        (run / "assessment").mkdir()
        (run / "assessment/verdict.json").write_text('{"objections": []}')
    written = {"version": version, "model": str(run / "model"), "published": dict.fromkeys(models)}
    (root / "current.json").write_text(json.dumps(written))
