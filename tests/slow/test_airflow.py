"""Real Airflow, in an environment without hartm-spark, runs the DAG for one date after another."""

import json
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq

from tests.slow.processes import ROOT, environment, installed, run
from tests.workflows.helpers import contents, nonsense, opened, planted_rows, write_rows


def test_the_dag_trains_updates_stops_nonsense_skips_an_empty_day_and_reruns_safely(tmp_path):
    programs, root, rows = installed(".venv-airflow") / "bin", tmp_path / "topics", planted_rows()
    known = [row for row in rows if row["label"] != "leaf 8"]
    incoming = tmp_path / "in {{ 1 + 1 }}"  # A path is never taken for a template.
    write_rows(tmp_path / "reference.jsonl", known[:150])
    write_rows(incoming / "2025-03-01/a.jsonl", known[150:750])
    write_rows(incoming / "2025-03-02/a.jsonl", rows[900:])
    write_rows(incoming / "2025-03-03/a.jsonl", nonsense(200))
    (tmp_path / "settings.yaml").write_text("levels: [3, 8]\n")
    env = environment(
        AIRFLOW_HOME=tmp_path / "airflow",
        AIRFLOW__CORE__DAGS_FOLDER=ROOT / "jobs",
        AIRFLOW__CORE__LOAD_EXAMPLES=False,
        AIRFLOW_CONN_SPARK_DEFAULT=json.dumps({"conn_type": "spark", "host": "local[2]"}),
        SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1",
        HARTM_INPUT=incoming / "%Y-%m-%d",
        HARTM_REFERENCE=tmp_path / "reference.jsonl",
        HARTM_ROOT=root,
        HARTM_CONFIG=tmp_path / "settings.yaml",
        HARTM_SETTINGS=json.dumps(["passes=3", "format=jsonl"]),
        HARTM_SPARK_CONF=json.dumps({"spark.ui.enabled": "false"}),
    )
    assert "No module named" in run([programs / "python", "-c", "import hartm_spark"], tmp_path / "log", env, code=1)
    run([programs / "airflow", "db", "migrate"], tmp_path / "log", env)

    def day(date, code=0):
        """The tasks that ended in each state."""
        run([programs / "airflow", "dags", "test", "hartm", date], tmp_path / f"{date}.log", env, code)
        with closing(sqlite3.connect(tmp_path / "airflow/airflow.db")) as database:
            last = "select run_id from dag_run order by id desc limit 1"
            tasks = database.execute(f"select state, task_id from task_instance where run_id = ({last})").fetchall()
        return {state: {name for other, name in tasks if other == state} for state, _ in tasks}

    def pointer():
        return json.loads((root / "current.json").read_text())

    first, second = root / "runs/20250301T000000", root / "runs/20250302T000000"
    states = day("2025-03-01")
    assert states.keys() == {"success", "skipped"}
    assert states["skipped"] == {"update", "already_published"}
    assert pointer()["model"] == str(first / "model")
    first_report = (root / "report.html").read_bytes()

    assert day("2025-03-02")["skipped"] == {"train", "already_published"}
    assert pointer()["model"] == str(second / "model")
    changes = opened(second / "model").notes["update"]["changes"]
    assert [(change["change"], change["topic"]) for change in changes] == [("appeared", "L2T9")]
    assert pq.read_table(second / "documents")["status"].to_pylist() == ["ok"] * 300
    assert (root / "report.html").read_bytes() != first_report
    published = pointer(), contents(first / "model"), contents(second / "model")

    states = day("2025-03-03", code=1)
    assert states["failed"] == {"gate"}
    assert states["upstream_failed"] == {"publish", "live", "label", "report"}
    assert "100% of the interval's tokens are unknown" in (tmp_path / "2025-03-03.log").read_text()

    states = day("2025-03-04")
    assert states.keys() == {"success", "skipped"}
    assert states["success"] == {"plan", "prepare"}

    assert day("2025-03-02")["skipped"] == {"train", "update", "trained", "evaluate", "gate", "publish"}
    assert (pointer(), contents(first / "model"), contents(second / "model")) == published
