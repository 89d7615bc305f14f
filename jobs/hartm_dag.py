"""An Airflow DAG that keeps a topic model up to date, and publishes a version only if it passes a gate.

It imports nothing of hartm-spark: all the work goes through spark-submit. docs/airflow.md describes it.
"""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Connection, CronDataIntervalTimetable, ObjectStoragePath, Param, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

JOBS = os.environ.get("HARTM_JOBS", str(Path(__file__).resolve().parent))
CONNECTION = os.environ.get("HARTM_SPARK_CONNECTION", "spark_default")
SCHEDULE = os.environ.get("HARTM_SCHEDULE", "0 0 * * *")
USUAL_OF = 30  # the latest published intervals, whose median share of unknown tokens is the usual one
GATE = ("max_perplexity_rise", "max_npmi_drop", "max_unknown_rise")


def parameter(name: str, default: Any, description: str, **schema: Any) -> dict[str, Param]:
    """Scheduled runs use the defaults, so the variable HARTM_<NAME> can set each: in JSON, unless it is text."""
    if (given := os.environ.get(f"HARTM_{name.upper()}")) is not None:
        default = given if "string" in schema["type"] else json.loads(given)
    return {name: Param(default, description, **schema)}


PARAMS = {
    **parameter("input", "/data/incoming/%Y-%m-%d", "An interval's documents; strftime fills it in", type="string"),
    **parameter("reference", "/data/reference", "The fixed documents that versions are scored on", type="string"),
    **parameter("root", "/data/topics", "Where the versions and current.json go", type="string"),
    **parameter("config", None, "A YAML file of settings, as for --config", type=["null", "string"]),
    **parameter("settings", [], "KEY=VALUE, as for --set", type=["null", "array"], items={"type": "string"}),
    **parameter("spark_conf", {}, "Spark's properties, as for --conf", type=["null", "object"]),
    **parameter("fade", 0.02, "The share of the old counts that each update forgets", type="number", minimum=0),
    **parameter("max_perplexity_rise", 0.1, "As a share of the published model's", type="number", minimum=0),
    **parameter("max_npmi_drop", 0.05, "In coherence on the reference set", type="number", minimum=0),
    **parameter("max_unknown_rise", 0.2, "In the share of unknown tokens, over the usual", type="number", minimum=0),
}


def read_pointer(root: str) -> dict[str, Any]:
    pointer = ObjectStoragePath(root) / "current.json"
    return json.loads(pointer.read_text()) if pointer.exists() else {"version": None, "model": None, "published": {}}


def read_verdict(run: dict[str, Any]) -> dict[str, Any]:
    return json.loads((ObjectStoragePath(run["folder"]) / "assessment" / "verdict.json").read_text())


@task(multiple_outputs=True)
def plan(params: Any = None, dag_run: Any = None) -> dict[str, Any]:
    """The arguments of every job. They are built here, so that no path or setting is ever taken for a template."""
    Connection.get(CONNECTION)  # Without one, SparkSubmitOperator would fall back to YARN.
    date, root = dag_run.logical_date or dag_run.run_after, params["root"].rstrip("/")
    if not root.startswith("/") and "://" not in root:
        raise AirflowFailException(f"root must be an absolute path or a URL, not {root!r}")
    version, pointer = date.strftime("%Y%m%dT%H%M%S"), read_pointer(root)
    folder, rerun = f"{root}/runs/{version}", version in pointer["published"]
    corpus, model, base = f"{folder}/corpus", f"{folder}/model", pointer["model"]

    settings = {"config": params["config"], "settings": params["settings"] or []}
    # The input's format is not that of the prepared corpus.
    training = [corpus, f"--out={model}", "--overwrite", *(f"--set={one}" for one in settings["settings"])]
    training += ["--set=format=null", *([f"--config={params['config']}"] if params["config"] else [])]
    assessment = {
        "documents": params["reference"],
        "candidate": model,
        "published": base,
        "corpus": corpus,
        "gate": {name: params[name] for name in GATE},
        "earlier_unknown": [share for share in pointer["published"].values() if share is not None][-USUAL_OF:],
        "out": f"{folder}/assessment",
    }
    return {
        "run": {"root": root, "version": version, "folder": folder, "base": base, "rerun": rerun},
        "conf": params["spark_conf"] or {},
        "prepare": ["prepare", json.dumps({"documents": date.strftime(params["input"]), "out": corpus} | settings)],
        "train": training,
        "update": [base or "", *training, f"--fade={params['fade']}"],
        "evaluate": ["assess", json.dumps(assessment | settings)],
        "label": [model, corpus, f"--out={folder}/documents", "--overwrite"],
        "report": [base if rerun else model, f"--out={root}/report.html"],
    }


@task.branch
def choose(run: dict[str, Any]) -> str:
    if not (ObjectStoragePath(run["folder"]) / "corpus" / "_corpus.json").exists():
        raise AirflowSkipException("The interval has no documents.")
    return "already_published" if run["rerun"] else "update" if run["base"] else "train"


def spare_published(context: Any) -> None:
    """Stop a training task that was cleared by itself from replacing a version that is in use."""
    run = context["ti"].xcom_pull(task_ids="plan", key="run")
    if run["version"] in read_pointer(run["root"])["published"]:
        raise AirflowSkipException(f"{run['version']} is published, so it is not trained again.")


@task
def gate(run: dict[str, Any]) -> None:
    if objections := read_verdict(run)["objections"]:
        raise AirflowFailException(f"{run['version']} is not published: {'; '.join(objections)}")


@task
def publish(run: dict[str, Any]) -> None:
    """Switch the pointer in one rename. It also records each interval that has been learnt, so none counts twice."""
    old, root = read_pointer(run["root"]), ObjectStoragePath(run["root"])
    if run["version"] in old["published"]:
        return
    if old["model"] != run["base"]:
        raise AirflowFailException(f"{old['version']} was published after this run began; clear the whole run")
    published = old["published"] | {run["version"]: read_verdict(run).get("interval", {}).get("unknown_share")}
    pointer = {"version": run["version"], "model": f"{run['folder']}/model", "published": published}
    partial = root / f".current.{run['version']}.json"
    partial.write_text(json.dumps(pointer, indent=1))
    partial.replace(root / "current.json")


with DAG(
    "hartm",
    doc_md=__doc__,
    schedule=CronDataIntervalTimetable(SCHEDULE, timezone="UTC"),  # A run's logical date is its interval's start.
    start_date=datetime(2020, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,  # Each version is trained from the one before.
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
    params=PARAMS,
):
    planned = plan()

    def submit(name: str, job: str, **options: Any) -> SparkSubmitOperator:
        return SparkSubmitOperator(
            task_id=name,
            name=f"hartm-{name}",
            conn_id=CONNECTION,
            application=f"{JOBS}/{job}.py",
            application_args=planned[name],
            conf=planned["conf"],
            **options,
        )

    def either(name: str) -> EmptyOperator:
        return EmptyOperator(task_id=name, trigger_rule="none_failed_min_one_success")

    chosen, trained, live = choose(planned["run"]), either("trained"), either("live")
    submit("prepare", "scheduled") >> chosen
    chosen >> [submit(name, name, pre_execute=spare_published) for name in ("train", "update")] >> trained
    trained >> submit("evaluate", "scheduled") >> gate(planned["run"]) >> publish(planned["run"]) >> live
    chosen >> EmptyOperator(task_id="already_published") >> live
    live >> submit("label", "transform") >> submit("report", "report")
