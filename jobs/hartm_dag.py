"""An Airflow DAG that keeps a topic model up to date, and publishes a version only if it passes a gate.

It imports nothing of hartm-spark: all the work goes through spark-submit. docs/airflow.md describes it.
"""

import json
import os
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.hooks.spark_submit import SparkSubmitHook
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Connection, CronDataIntervalTimetable, Param, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from croniter import croniter

JOBS = os.environ.get("HARTM_JOBS", str(Path(__file__).resolve().parent))
CONNECTION = os.environ.get("HARTM_SPARK_CONNECTION", "spark_default")
# A scheduled run's logical date is its interval's start.
SCHEDULE = CronDataIntervalTimetable(os.environ.get("HARTM_SCHEDULE", "0 0 * * *"), timezone="UTC")
VERSION = "%Y%m%dT%H%M%S"
POINTER = "current.json"
NOTHING_PUBLISHED: dict[str, Any] = {"version": None, "model": None, "published": {}}
POLICY = ("keep", "max_perplexity_rise", "max_npmi_drop", "max_unknown_rise")
OPTIONAL_NUMBER: dict[str, Any] = {"type": ["null", "number"], "minimum": 0}  # Null leaves the default to the job.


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
    **parameter("fade", None, "As --fade", **OPTIONAL_NUMBER),
    **parameter("keep", None, "How many versions stay, as for --keep", type=["null", "integer"], minimum=1),
    **parameter("max_perplexity_rise", None, "As a share of the published model's", **OPTIONAL_NUMBER),
    **parameter("max_npmi_drop", None, "In coherence on the reference set", **OPTIONAL_NUMBER),
    **parameter("max_unknown_rise", None, "In the share of unknown tokens, over the usual", **OPTIONAL_NUMBER),
}


def on_file(operation: str, path: str, conf: dict[str, Any]) -> dict[str, Any]:
    """Read, delete or purge a path, and return its full `url` and its `text`; see hadoop_files.py.

    Only Spark knows what a path means to the jobs, and it has the credentials. So Airflow opens file: URLs alone.
    """
    if path.startswith("file:") and operation != "delete":
        file = Path("/" + path.removeprefix("file:").lstrip("/"))
        if operation == "purge":
            for folder in [*file.parent.glob(file.name), *file.parent.glob(f".{file.name}.*")]:
                shutil.rmtree(folder)
        return {"url": path, "text": file.read_text() if file.exists() else None}
    here = {key: value for key, value in conf.items() if key not in ("spark.archives", "spark.files")}
    here["spark.pyspark.driver.python"] = sys.executable
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch, "exchange.json")
        arguments = [operation, path, str(exchange)]
        hook = SparkSubmitHook(here, CONNECTION, name="hartm-files", deploy_mode="client", application_args=arguments)
        hook.submit(f"{JOBS}/hadoop_files.py")
        return json.loads(exchange.read_text())


def read(run: dict[str, Any], name: str, conf: dict[str, Any]) -> Any:
    """A JSON file under the root, or None."""
    return json.loads(on_file("read", f"{run['root_url']}/{name}", conf)["text"] or "null")


def read_corpus_manifest(run: dict[str, Any], conf: dict[str, Any]) -> dict[str, Any] | None:
    return read(run, f"runs/{run['version']}/corpus/_corpus.json", conf)


def is_published(run: dict[str, Any], conf: dict[str, Any]) -> bool:
    return run["version"] in (read(run, POINTER, conf) or NOTHING_PUBLISHED)["published"]


def ship_config(config: str | None, conf: dict[str, Any]) -> tuple[str | None, str]:
    """The config file's name for the driver, and spark-submit's --files. In cluster mode the driver is elsewhere."""
    connection = Connection.get(CONNECTION)  # It raises if there is none; SparkSubmitOperator would fall back to YARN.
    mode = connection.extra_dejson.get("deploy-mode") or conf.get("spark.submit.deployMode")
    if not config or mode != "cluster":
        return config, ""
    file = Path(config).absolute()
    return file.name, ",".join(filter(None, [conf.get("spark.files"), file.as_uri()]))


def interval_at(moment: datetime) -> tuple[datetime, datetime]:
    """The start and the end of the schedule's interval that holds this moment."""
    times = croniter(SCHEDULE.expression, datetime.fromtimestamp(int(moment.timestamp()), UTC))
    end = times.get_next(datetime)
    return times.get_prev(datetime), end


def date_of(dag_run: Any, documents: str, published: dict[str, Any]) -> datetime:
    """The date that names a run's version and fills in its input.

    A run that is triggered by hand has any logical date, or none. Under a version of its own it would learn an input
    that a scheduled run learns too, so it stands for one of the schedule's intervals, and only for one that is over.
    """
    date = (dag_run.logical_date or dag_run.run_after).astimezone(UTC)
    own_input = "%" not in documents and documents != PARAMS["input"].value
    if dag_run.run_type in ("scheduled", "backfill") or own_input or date.strftime(VERSION) in published:
        return date
    start, end = interval_at(date)
    if start != date:
        present, _ = interval_at(dag_run.run_after)
        return min(start, interval_at(present - timedelta(seconds=1))[0])
    if end > datetime.now(UTC):  # Airflow schedules no second run for this date, so the rest would never be learnt.
        raise AirflowFailException(f"This date's interval lasts until {end}; clear this run after that, or delete it")
    return start


@task(multiple_outputs=True)
def plan(params: Any = None, dag_run: Any = None) -> dict[str, Any]:
    """The arguments of every job. They are built here, so that no path or setting is ever taken for a template."""
    conf = params["spark_conf"] or {}
    config, files = ship_config(params["config"], conf)
    root = params["root"].rstrip("/")
    if not root.startswith("/") and ":/" not in root:
        raise AirflowFailException(f"root must be an absolute path or a URL, not {root!r}")
    found = on_file("read", f"{root}/{POINTER}", conf)
    pointer = json.loads(found["text"] or "null") or NOTHING_PUBLISHED
    root_url = found["url"].rpartition("/")[0]
    if not root_url.startswith("file:"):
        root = root_url  # The pointer's readers may have another default file system.

    date = date_of(dag_run, params["input"], pointer["published"])
    version = date.strftime(VERSION)
    rerun = version in pointer["published"]
    base = root if pointer["model"] else None  # To a job, a root means its current model.
    folder = f"{root}/runs/{version}"
    corpus = f"{folder}/corpus"
    model = f"{folder}/model"
    run = {"root_url": root_url, "version": version, "base": base, "rerun": rerun}
    is_pruned = rerun and version != pointer.get("version") and not read(run, f"runs/{version}/model/model.json", conf)

    settings: dict[str, Any] = {"config": config, "settings": params["settings"] or []}
    training = [corpus, f"--out={model}", "--overwrite", *(f"--set={one}" for one in settings["settings"])]
    training += ["--set=format=null"]  # The input's format is not that of the prepared corpus.
    training += [f"--config={config}"] if config else []
    preparing = {"documents": date.strftime(params["input"]), "published": base, "out": corpus}
    publishing = {"documents": params["reference"], "root": root, "version": version}
    publishing |= {name: params[name] for name in POLICY}
    fading = [] if params["fade"] is None else [f"--fade={params['fade']}"]
    return {
        "run": run,
        "conf": conf,
        "files": files,
        "prepare": ["prepare", json.dumps(preparing | settings)],
        "train": training,
        "update": [root, *training, *fading],
        "publish": ["publish", json.dumps(publishing | settings)],
        "label": [root if is_pruned else model, corpus, f"--out={folder}/documents", "--overwrite"],
    }


@task.branch
def choose(run: dict[str, Any], conf: dict[str, Any]) -> str:
    if not read_corpus_manifest(run, conf):
        raise AirflowSkipException("The interval has no documents.")
    return "already_published" if run["rerun"] else "update" if run["base"] else "train"


def make_way(output: str, context: Any) -> None:
    """Before a job: keep a published model safe, and remove an earlier try's output where --overwrite cannot."""
    run = context["ti"].xcom_pull(task_ids="plan", key="run")
    conf = context["ti"].xcom_pull(task_ids="plan", key="conf")
    # Someone may have cleared the training task alone.
    if output == "model" and is_published(run, conf):
        raise AirflowSkipException(f"{run['version']} is published, so it is not trained again.")
    if not run["root_url"].startswith(("file:", "hdfs:")):
        on_file("delete", f"{run['root_url']}/runs/{run['version']}/{output}", conf)


def fail_if_refused(context: Any, _: Any) -> None:
    """After the job that publishes. Had that failed by itself, it would be retried, and refuse the model again."""
    run = context["ti"].xcom_pull(task_ids="plan", key="run")
    conf = context["ti"].xcom_pull(task_ids="plan", key="conf")
    verdict = read(run, f"runs/{run['version']}/assessment/verdict.json", conf) if not run["rerun"] else None
    if verdict and verdict["objections"] and not is_published(run, conf):  # Someone may have forced it through.
        raise AirflowFailException(f"{run['version']} is not published: {'; '.join(verdict['objections'])}")


@task
def tidy(ti: Any = None) -> None:
    """A corpus holds each document's words in their order, so that of a private model goes, however the run ended."""
    run = ti.xcom_pull(task_ids="plan", key="run")
    conf = ti.xcom_pull(task_ids="plan", key="conf")
    if not run:  # The plan failed, so nothing was prepared.
        return
    manifest = read_corpus_manifest(run, conf)
    if not manifest or not manifest["reading"].get("keep_text", True):  # A killed try leaves no manifest.
        on_file("purge", f"{run['root_url']}/runs/{run['version']}/corpus", conf)


with DAG(
    "hartm",
    doc_md=__doc__,
    schedule=SCHEDULE,
    start_date=datetime(2020, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,  # Each version is trained from the one before.
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
    params=PARAMS,
):
    planned = plan()

    def submit(name: str, job: str, output: str | None, **more: Any) -> SparkSubmitOperator:
        return SparkSubmitOperator(
            task_id=name,
            name=f"hartm-{name}",
            conn_id=CONNECTION,
            application=f"{JOBS}/{job}.py",
            application_args=planned[name],
            conf=planned["conf"],
            files=planned["files"],
            durable=False,  # A retry submits again and resumes from checkpoints. YARN's cluster mode refuses True.
            pre_execute=partial(make_way, output) if output else None,
            **more,
        )

    chosen = choose(planned["run"], planned["conf"])
    ways = [submit(name, name, "model") for name in ("train", "update")]
    # Not on `publish` itself: like every job it follows `plan` too, whose success would satisfy this rule.
    ready = EmptyOperator(task_id="ready", trigger_rule="none_failed_min_one_success")
    publish = submit("publish", "scheduled", None, post_execute=fail_if_refused)
    submit("prepare", "scheduled", "corpus") >> chosen >> [*ways, EmptyOperator(task_id="already_published")] >> ready
    ready >> publish
    # A teardown runs even if someone stops the run. A run's state is its last tasks', so it must not be the only one.
    ends = [EmptyOperator(task_id="done"), tidy().as_teardown(on_failure_fail_dagrun=True)]
    publish >> submit("label", "transform", "documents") >> ends
