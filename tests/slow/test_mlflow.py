"""The recipe for MLflow, against real MLflow with a store on the local disk."""

import shutil
import sys

import pandas as pd

import hartm_spark
from tests.publishing.helpers import publish
from tests.slow.processes import ROOT, environment, installed, run
from tests.workflows.helpers import planted_rows

PREDICT = """
import sys, mlflow, pandas
mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_parquet("new.parquet")).to_parquet("labels.parquet")
"""


def test_a_logged_model_is_loaded_back_without_its_documents_and_predicts_the_same(tmp_path):
    model = hartm_spark.fit(planted_rows()[:300], [3, 6], passes=2).update(planted_rows()[400:430])
    model = model.rename({"L1T1": "My name"})
    model.save(tmp_path / "model")
    assert (tmp_path / "model/parameters/recent_documents.parquet").exists()
    publish(tmp_path / "model", tmp_path / "root")
    new = pd.DataFrame(planted_rows()[300:340])[["id", "text"]]
    new.to_parquet(tmp_path / "new.parquet")
    env = environment(
        PYTHONPATH=f"{installed('.venv-mlflow')}:{ROOT}",
        MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/mlflow.db",
        MLFLOW_DISABLE_TELEMETRY="true",
    )

    output = run([sys.executable, ROOT / "examples/mlflow_model.py", tmp_path / "root"], tmp_path / "log", env)
    (uri,) = (line for line in output.splitlines() if line.startswith("models:/"))
    for folder in ("model", "root"):
        shutil.rmtree(tmp_path / folder)
    run([sys.executable, "-c", PREDICT, uri], tmp_path / "log", env)

    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "labels.parquet"), model.label(new))
    stored = {path.name for path in (tmp_path / "mlruns").rglob("*")}
    assert stored & {"model.json", "documents", "report.html", "recent_documents.parquet"} == {"model.json"}
