"""Real Airflow, in an environment without hartm-spark, runs the DAG for one date after another."""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq

from tests.slow.cluster import BUCKET, MASTER
from tests.slow.processes import BIN, ROOT, environment, installed, run, started
from tests.workflows.helpers import contents, nonsense, opened, planted_rows, write_rows

FIRST, SECOND, THIRD = (f"runs/2025030{day}T000000" for day in (1, 2, 3))
KNOWN = [row for row in planted_rows() if row["label"] != "leaf 8"]
NOT_RERUN = {"train", "update"}

# Stands in for YARN's cluster deploy mode: the driver starts in an empty folder, with copies of the --files.
FAKE_YARN = f"""#!{sys.executable}
import os, shutil, sys, tempfile, urllib.parse

arguments = sys.argv[1:]
if arguments[arguments.index("--deploy-mode") + 1] == "cluster":
    os.chdir(tempfile.mkdtemp(dir=os.path.dirname(__file__)))
    shutil.copy(urllib.parse.unquote(arguments[arguments.index("--files") + 1].removeprefix("file://")), ".")
    assert os.environ["HARTM_CONFIG"] not in " ".join(arguments), "the driver cannot see Airflow's disk"
    arguments[arguments.index("--deploy-mode") + 1] = "client"
arguments[arguments.index("--master") + 1] = "local[2]"
os.execv("{BIN}/spark-submit", ["spark-submit", *arguments])
"""

PLANNED_VERSIONS = """
import json, sys, types
import pendulum, hartm_dag

with open("versions", "w") as out:
    for kind, logical, triggered, documents in json.loads(sys.argv[1]):
        dates = {"logical_date": logical and pendulum.parse(logical), "run_after": pendulum.parse(triggered)}
        params = {name: param.value for name, param in hartm_dag.PARAMS.items()} | {"input": documents}
        try:
            planned = hartm_dag.plan.function(params, types.SimpleNamespace(run_type=kind, **dates))
            print(planned["run"]["version"], file=out)
        except hartm_dag.AirflowFailException:
            print("refused", file=out)
"""


class Airflow:
    def __init__(self, folder, env, prefix=()):
        self._folder = folder
        self._command = [*prefix, installed(".venv-airflow") / "bin/airflow"]
        self._env = env | {
            "AIRFLOW_HOME": str(folder / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "jobs"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        }
        run([*self._command, "db", "migrate"], folder / "migrate.log", self._env)

    def day(self, date, master, extra=None, code=0, **variables):
        """The tasks that ended in each state. Airflow takes such a run as one that was triggered by hand."""
        connection = json.dumps({"conn_type": "spark", "host": master, "extra": extra or {}})
        env = self._env | {"AIRFLOW_CONN_SPARK_DEFAULT": connection} | variables
        with started([*self._command, "dags", "test", "hartm", date], self._folder / f"{date}.log", env) as airflow:
            while airflow.process.poll() is None:
                assert "[up_for_retry]" not in airflow.output, airflow.output[-9000:]  # A retry takes five minutes.
                time.sleep(1)
            airflow.finish(code)
        with closing(sqlite3.connect(self._folder / "airflow/airflow.db")) as database:
            last = "select run_id from dag_run order by id desc limit 1"
            tasks = database.execute(f"select state, task_id from task_instance where run_id = ({last})").fetchall()
        return {state: {name for other, name in tasks if other == state} for state, _ in tasks}


def pointer(root):
    return json.loads((root / "current.json").read_text())


def test_the_dag_learns_three_overlapping_dates_stops_nonsense_and_skips_an_empty_day(tmp_path):
    root = tmp_path / "topics"
    incoming = tmp_path / "in {{ 1 + 1 }}"  # A path is never taken for a template.
    write_rows(tmp_path / "reference.jsonl", KNOWN[:150])
    days = [KNOWN[150:700], KNOWN[650:700] + planted_rows()[900:], planted_rows()[1150:] + KNOWN[680:750]]
    for day, rows in enumerate([*days, nonsense(200)], 1):
        write_rows(incoming / f"2025-03-0{day}/a.jsonl", rows)
    (tmp_path / "my settings.yaml").write_text("levels: [3, 8]\nkeep_text: false\n")
    (tmp_path / "yarn").mkdir()
    (tmp_path / "yarn/spark-submit").write_text(FAKE_YARN)
    (tmp_path / "yarn/spark-submit").chmod(0o755)
    settings = ["passes=3", "format=jsonl"]
    env = environment(
        HARTM_INPUT=incoming / "%Y-%m-%d",
        HARTM_REFERENCE=tmp_path / "reference.jsonl",
        HARTM_ROOT=root,
        HARTM_CONFIG=tmp_path / "my settings.yaml",
        HARTM_SETTINGS=json.dumps(settings),
        HARTM_KEEP=2,
        HARTM_SPARK_CONF=json.dumps({"spark.ui.enabled": "false"}),
    )
    env["PATH"] = f"{tmp_path}/yarn{os.pathsep}{env['PATH']}"
    airflow = Airflow(tmp_path, env)
    client = ("local[2]", {"deploy-mode": "client"})
    # With file: URLs and the memory engine, a job starts no Spark application, which saves most of its time.
    # So only the update of the second day runs on Spark. The next test trains there.
    quick = {name: f"file://{env[name]}" for name in ("HARTM_INPUT", "HARTM_REFERENCE", "HARTM_ROOT")}
    quick["HARTM_SETTINGS"] = json.dumps([*settings, "engine=memory"])

    states = airflow.day("2025-03-01", *client, **quick)
    assert states.keys() == {"success", "skipped"}
    assert states["skipped"] == {"update", "already_published"}
    assert pointer(root)["model"] == str(root / FIRST / "model")
    assert [len(level.topics) for level in opened(root / FIRST / "model").levels] == [3, 8]
    first_report = (root / "report.html").read_bytes()

    (tmp_path / "my settings.yaml").write_text("levels: [3, 8]\n")  # The published model is still private.
    write_rows(root / SECOND / ".corpus.partial-of-a-killed-try/a.jsonl", KNOWN[:1])
    states = airflow.day("2025-03-02", "yarn", {"deploy-mode": "cluster"})
    assert states["skipped"] == {"train", "already_published"}
    assert pointer(root)["model"] == str(root / SECOND / "model")
    assert "L2T9" in [topic.id for topic in opened(root / SECOND / "model").levels[1].topics]
    assert pq.read_table(root / SECOND / "documents")["status"].to_pylist() == ["ok"] * 350
    assert (root / "report.html").read_bytes() != first_report

    assert airflow.day("2025-03-03", *client, **quick).keys() == {"success", "skipped"}
    assert pointer(root)["model"] == str(root / THIRD / "model")
    assert len(pointer(root)["published"]) == 3
    ids = pq.read_table(root / THIRD / "model/documents")["id"].to_pylist()
    assert sorted(ids) == sorted({row["id"] for rows in days for row in rows})
    assert opened(root).record.update.documents.again == 70
    assert set(root.glob("runs/*")) == {root / SECOND, root / THIRD}
    published = pointer(root), contents(root / SECOND), contents(root / THIRD)

    states = airflow.day("2025-03-04", *client, code=1, **quick)
    assert states["failed"] == {"publish"}
    assert states["upstream_failed"] == {"label", "done"}
    assert "100% of the new tokens are unknown" in (tmp_path / "2025-03-04.log").read_text()

    states = airflow.day("2025-03-05", *client, **quick)
    assert states.keys() == {"success", "skipped"}
    assert states["success"] == {"plan", "prepare", "tidy"}
    assert (pointer(root), contents(root / SECOND), contents(root / THIRD)) == published
    assert not list(root.glob("runs/*/*corpus*"))


def test_the_dag_trains_on_two_hosts_with_minio_as_the_default_file_system_and_reruns_by_hand(cluster, tmp_path):
    write_rows(tmp_path / "daily/reference/a.jsonl", KNOWN[:150])
    write_rows(tmp_path / "daily/2025-03-01/a.jsonl", KNOWN[150:750])
    write_rows(tmp_path / "daily/topics" / FIRST / "model/left-by-a-killed-try.jsonl", KNOWN[:1])
    cluster.put(tmp_path / "daily", "/daily")
    env = cluster.environment(
        HARTM_INPUT="/daily/%Y-%m-%d",
        HARTM_REFERENCE="/daily/reference",
        HARTM_ROOT="/daily/topics",
        HARTM_SETTINGS=json.dumps(["levels=3", "passes=2", "partitions=2"]),
    )
    airflow = Airflow(tmp_path, env, cluster.on_master())

    assert airflow.day("2025-03-01", MASTER)["skipped"] == {"update", "already_published"}
    before = cluster.get("/daily/topics")
    assert pointer(before)["model"] == f"{BUCKET}/daily/topics/{FIRST}/model"
    assert len(opened(before / FIRST / "model").levels[0].topics) == 3
    assert (before / FIRST / "corpus/_corpus.json").exists()

    # The store is what matters here, and local mode is twice as fast.
    states = airflow.day("2025-03-01T15:30:00", "local[2]", HARTM_SETTINGS=json.dumps(["keep_text=false"]))
    assert states.keys() == {"success", "skipped"}
    assert states["skipped"] == NOT_RERUN
    after = cluster.get("/daily/topics")
    assert pointer(after) == pointer(before)
    assert not list(after.glob("runs/*/*corpus*"))
    assert contents(after / FIRST / "model") == contents(before / FIRST / "model")
    assert sorted(pq.read_table(after / FIRST / "documents")["id"].to_pylist()) == sorted(
        r["id"] for r in KNOWN[150:750]
    )
    assert (after / "report.html").read_text().lower().startswith("<!doctype html>")


def test_a_run_by_hand_stands_for_an_interval_that_is_over(tmp_path):
    """Each case is a run's type, logical date, time of triggering and input."""
    today = datetime.now(UTC).date()
    dated = "/data/incoming/%Y-%m-%d"
    versions = {
        ("scheduled", "2025-03-01", "2025-03-02", dated): "20250301T000000",
        ("manual", "2025-03-01", "2025-03-09T10:00", dated): "20250301T000000",
        ("manual", "2025-03-01T15:30", "2025-03-09T10:00", dated): "20250301T000000",
        ("manual", "2025-03-01T00:00:00.5", "2025-03-09T10:00", dated): "20250301T000000",
        ("manual", "2025-03-09T10:00", "2025-03-09T10:00", dated): "20250308T000000",  # the web page's button
        ("manual", None, "2025-03-09T10:00", dated): "20250308T000000",  # airflow dags trigger
        ("manual", None, "2025-03-09T10:00", "/data/archive"): "20250309T100000",
        ("manual", "2025-02-01T12:00", "2025-02-01T12:00", dated): "20250201T120000",  # published already
        ("manual", str(today + timedelta(days=1)), str(today), dated): "refused",
    }
    (tmp_path / "current.json").write_text(json.dumps({"model": "m", "published": {"20250201T120000": None}}))
    connection = json.dumps({"conn_type": "spark", "host": "local"})
    env = environment(
        PYTHONPATH=ROOT / "jobs",
        AIRFLOW_HOME=tmp_path,
        AIRFLOW_CONN_SPARK_DEFAULT=connection,
        HARTM_ROOT=tmp_path.as_uri(),
    )
    python = installed(".venv-airflow") / "bin/python"
    run([python, "-c", PLANNED_VERSIONS, json.dumps(list(versions))], tmp_path / "log", env)
    assert dict(zip(versions, (tmp_path / "versions").read_text().split(), strict=True)) == versions
