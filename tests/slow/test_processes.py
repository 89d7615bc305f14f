"""What needs a JVM of its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import hartm_spark
from tests.cli.helpers import manifest, write
from tests.planted import plant

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parents[2]


def run(*command):
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, timeout=600, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def test_two_executor_processes_give_the_in_memory_model_without_sparks_noise(tmp_path):
    planted = plant(documents=600)
    flags = ("--levels", "3,9", "--passes", 2, "--master", "local-cluster[2,1,1024]", "--set", "partitions=2")
    done = run(BIN / "hartm", "train", planted.write(tmp_path / "in.jsonl"), "--out", tmp_path / "model", *flags)
    expected = hartm_spark.fit(list(planted.rows()), [3, 9], passes=2)
    assert np.array_equal(hartm_spark.load(tmp_path / "model").levels[1].phi(), expected.levels[1].phi())
    assert done.stderr.splitlines()[0].endswith("Engine: spark, since --master is given")
    assert "Read 600 documents, 0 of them empty" in done.stderr
    assert "WARN" not in done.stderr + done.stdout
    assert done.stdout.startswith("3 > 9 topics")


def test_under_spark_submit_the_users_small_result_limit_holds_and_caps_nothing(tmp_path):
    """Φ alone is 40 MB, against a limit of 32."""
    words = np.random.default_rng(0).integers(100_000, size=(500_000, 3)).tolist()
    source = write(tmp_path / "in.vw", "".join(f"d{d} w{a} w{b} w{c}\n" for d, (a, b, c) in enumerate(words)))
    spark = ("--master", "local[2]", "--conf", "spark.driver.maxResultSize=32m", "--conf", "spark.ui.enabled=false")
    spark += ("--conf", "spark.eventLog.enabled=true", "--conf", f"spark.eventLog.dir={tmp_path}", "--name", "mine")
    spark += ("--conf", "spark.eventLog.compress=false", "--conf", "spark.eventLog.rolling.enabled=false")
    flags = ("--levels", 100, "--passes", 1, "--set", "algorithm=offline", "--set", "init=random")
    run(
        BIN / "spark-submit",
        *spark,
        "--conf",
        "spark.rdd.compress=true",
        ROOT / "jobs/train.py",
        source,
        "--out",
        tmp_path / "model",
        *flags,
    )
    status = pq.read_table(tmp_path / "model/documents")["status"].to_pylist()
    assert status == ["ok"] * 500_000
    assert len(manifest(tmp_path / "model")["levels"][0]["history"]) == 1
    events = next(tmp_path.glob("local-*")).read_text()
    for setting in ('"spark.rdd.compress":"true"', '"spark.app.name":"mine"', '"spark.driver.maxResultSize":"32m"'):
        assert setting in events


THERE_AND_BACK = """
import numpy as np
from hartm_spark.engines.spark import sharing, transport
from hartm_spark.engines.spark.session import session

context, size = session().sparkContext, 1100 * 2**20
with sharing.broadcast(context, np.ones(size, np.uint8)) as shared:
    most = transport.result_budget(context) // 2
    cuts = context.parallelize(range(8), 8).map(lambda n: shared.value[size - (n + 1) * most : size - n * most])
    print(sum(np.count_nonzero(cut) for cut in transport.fetch(cuts, most)) / most)
"""


def test_a_value_larger_than_the_default_heap_is_sent_and_leaves_room_for_results(tmp_path):
    spark = ("--master", "local[2]", "--conf", "spark.ui.enabled=false")
    assert run(BIN / "spark-submit", *spark, write(tmp_path / "job.py", THERE_AND_BACK)).stdout.split()[-1] == "8.0"


def test_with_sparks_files_encrypted_a_worker_runs_several_tasks_of_a_pass(tmp_path):
    planted = plant(documents=600)
    spark = ("--master", "local[1]", "--conf", "spark.io.encryption.enabled=true", "--conf", "spark.ui.enabled=false")
    flags = ("--out", tmp_path / "model", "--levels", 3, "--passes", 2, "--set", "partitions=3")
    run(BIN / "spark-submit", *spark, ROOT / "jobs/train.py", planted.write(tmp_path / "in.jsonl"), *flags)
    expected = hartm_spark.fit(list(planted.rows()), [3], passes=2)
    assert np.array_equal(hartm_spark.load(tmp_path / "model").levels[0].phi(), expected.levels[0].phi())
