"""Log a model to MLflow: python examples/mlflow_model.py MODEL. It prints the logged model's URI.

MLflow keeps a copy of this file as the model's code, so whoever loads the model needs only hartm-spark.
"""

import json
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
from mlflow.pyfunc import PythonModel

import hartm_spark

WITHOUT_DOCUMENTS = shutil.ignore_patterns("documents", "passages", "rejects.jsonl", "report.html")
RECENT_DOCUMENTS = "parameters/recent_documents.parquet"


class Topics(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = hartm_spark.load(context.artifacts["model"])

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # MLflow acts on hints.
        """A row for each document, as from `Model.label`."""
        return self.model.label(model_input)


def drop_recent_documents(folder: Path) -> None:
    """An updated model holds the words of some documents, which only its next update needs."""
    manifest = json.loads((folder / "model.json").read_bytes())
    if manifest["checksums"].pop(RECENT_DOCUMENTS, None):
        (folder / RECENT_DOCUMENTS).unlink()
        (folder / "model.json").write_text(json.dumps(manifest))


def log(path: str) -> str:
    """`path` is a model's folder, or a root. The texts of the model's documents stay out of MLflow."""
    model = hartm_spark.load(path)
    with tempfile.TemporaryDirectory() as scratch, mlflow.start_run():
        model.save(Path(scratch, "whole"))
        folder = shutil.copytree(Path(scratch, "whole"), Path(scratch, "model"), ignore=WITHOUT_DOCUMENTS)
        drop_recent_documents(Path(folder))
        mlflow.log_param("levels", [len(level.topic_ids) for level in model.levels])
        logged = mlflow.pyfunc.log_model(
            name="topics",
            python_model=__file__,
            artifacts={"model": str(folder)},
            pip_requirements=[f"hartm-spark=={metadata.version('hartm-spark')}"],
        )
    return logged.model_uri


mlflow.models.set_model(Topics())

if __name__ == "__main__":
    print(log(sys.argv[1]))
