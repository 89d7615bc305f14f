"""The oldest PySpark that is supported, put ahead of the environment's own."""

import os
import sys

import hartm_spark
from tests.slow.processes import ROOT, SHORT_LIVED, environment, installed, run
from tests.workflows.helpers import assert_same_model, opened, planted_rows, summary, write_rows


def spark3():
    folder = installed(".venv-spark3")
    return environment(
        PYTHONPATH=f"{folder}{os.pathsep}{ROOT}", SPARK_HOME=folder / "pyspark", SPARK_SCALA_VERSION="2.12"
    )


def test_spark_submit_3_5_trains_online_from_viewfs_and_gives_the_same_model(tmp_path):
    write_rows(tmp_path / "in.jsonl", planted_rows())
    submit = [
        installed(".venv-spark3") / "pyspark/bin/spark-submit",
        "--properties-file",
        ROOT / "conf/spark-local.conf",
        "--master=local-cluster[2,1,1024]",  # Placing partitions calls into Spark's own classes.
    ]
    submit += ["--conf", f"spark.executor.extraJavaOptions={SHORT_LIVED}"]
    submit += ["--conf", f"spark.hadoop.fs.viewfs.mounttable.test.link./data={tmp_path.as_uri()}"]
    job = [ROOT / "jobs/train.py", "viewfs://test/data/in.{jsonl,csv}", "--out", "viewfs://test/data/model"]
    flags = ["--levels", "3,9", "--passes", 1, "--set", "algorithm=online", "--set", "partitions=2"]
    run([*submit, *job, *flags], tmp_path / "log", spark3())
    assert summary(tmp_path / "model")["spark"]["version"].startswith("3.5.")
    expected = hartm_spark.fit(planted_rows(), [3, 9], passes=1, algorithm="online")
    assert_same_model(opened(tmp_path / "model"), expected._hierarchy)


def test_the_stages_and_the_workflows_pass_their_spark_tests_on_3_5(tmp_path):
    tests = [ROOT / f"tests/{name}.py" for name in ("ml/test_stages", "workflows/test_engines", "engines/test_parquet")]
    options = ["-m", "spark", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    options += [
        "-k",
        "not (plsa or lda or pachinko or lsi or tune or add_level or convert)",
    ]  # They ask no more of Spark.
    run([sys.executable, "-m", "pytest", *options, *tests], tmp_path / "log", spark3())
