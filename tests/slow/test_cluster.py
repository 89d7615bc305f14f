"""A standalone master and two workers, started by the commands in docker-compose.yml."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from tests.slow.processes import BIN, ROOT, environment, free_port, installed, kill, run, started
from tests.workflows.helpers import assert_same_model, opened, planted_rows, summary, write_rows

# Level 2 has passes enough to be caught in the middle.
FLAGS = ["--levels", "3,9", "--passes", 2, "--set", "levels.2.passes=15", "--set", "tolerance=0"]


def compose(**variables):
    command = [installed(".venv-compose") / "bin/docker-compose", "--profile", "airflow", "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_compose_accepts_the_file_which_has_one_image_no_root_and_only_local_ports():
    services = compose()
    assert set(services) == {"master", "worker-1", "worker-2", "demo", "airflow"}
    assert [name for name, service in services.items() if service.get("profiles")] == ["airflow"]
    for service in services.values():
        assert (service["image"], service["user"]) == ("hartm-spark", "1000")
        assert [volume["source"] for volume in service["volumes"]] == ["data"]
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert "password" not in json.dumps(service).lower()


@dataclass
class Cluster:
    url: str
    folder: Path  # viewfs://test/data
    workers: list

    def submit(self, out, *options):
        conf = {
            "spark.hadoop.fs.viewfs.mounttable.test.link./data": self.folder.as_uri(),
            "spark.cores.max": 2,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "600s",
            "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        }
        spark = ["--master", self.url, "--properties-file", ROOT / "conf/spark-cluster.conf"]
        spark += [f"--conf={key}={value}" for key, value in conf.items()]
        job = [ROOT / "jobs/train.py", "viewfs://test/data/in.jsonl", "--out", f"viewfs://test/data/{out}"]
        return [BIN / "spark-submit", *spark, *options, *job, *FLAGS, "--set", "partitions=2"]

    def processes(self, attribute):
        """What runs under the workers, with one attribute. That of a zombie is empty."""
        for child in (child for worker in self.workers for child in worker.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                yield child, child.as_dict([attribute])[attribute] or ()

    def executors(self, application):
        lines = ((child, line) for child, line in self.processes("cmdline") if application in line)
        return {line[line.index("--executor-id") + 1]: child for child, line in lines}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "in.jsonl", planted_rows()).parent


@pytest.fixture(scope="module")
def local(folder):
    run([BIN / "hartm", "train", folder / "in.jsonl", "--out", folder / "local", *FLAGS], folder / "local.log")
    return folder / "local"


@pytest.fixture(scope="module")
def cluster(folder, tmp_path_factory):
    logs, port = tmp_path_factory.mktemp("cluster"), free_port()
    services = compose(HARTM_MASTER_HOST="127.0.0.1", HARTM_MASTER_PORT=port)
    with ExitStack() as stack:

        def start(name, ready):
            own = {"SPARK_WORKER_DIR": logs / name, "SPARK_MASTER_WEBUI_PORT": 0, "SPARK_WORKER_WEBUI_PORT": 0}
            env = environment(**services[name]["environment"] | own)
            node = stack.enter_context(started(services[name]["command"], logs / f"{name}.log", env))
            node.says(ready)
            return node

        start("master", "I have been elected leader")
        workers = [start(name, "Successfully registered with master") for name in ("worker-1", "worker-2")]
        yield Cluster(f"spark://127.0.0.1:{port}", folder, workers)


def assert_same_folder(one, other):
    assert_same_model(opened(one), opened(other))
    tables = (pq.read_table(folder / "documents").sort_by("id") for folder in (one, other))
    assert next(tables).equals(next(tables))


def test_the_packed_environment_trains_on_viewfs_and_gives_local_modes_model(cluster, local, tmp_path):
    """The archive's Python sees no site-packages, so the executors have only what was packed."""
    archive = tmp_path / "environment.tar.gz"
    run([BIN / "hartm", "pack", "--out", archive, "--python", os.path.realpath(sys.executable)], tmp_path / "pack.log")
    options = ["--archives", f"{archive}#environment", "--conf", "spark.pyspark.python=./environment/bin/python"]
    options += ["--conf", f"spark.pyspark.driver.python={sys.executable}"]
    with started(cluster.submit("packed", *options), tmp_path / "driver.log") as driver:
        driver.says("Level 2 of 2")
        libraries = {one.path for _, maps in cluster.processes("memory_maps") for one in maps if "llvmlite" in one.path}
        driver.finish()
    assert libraries
    assert all("/environment/lib/" in library for library in libraries)
    assert summary(cluster.folder / "packed")["spark"]["executors"] == 2
    assert_same_folder(cluster.folder / "packed", local)


def test_an_executor_killed_in_mid_pass_changes_nothing(cluster, local, tmp_path):
    port = free_port()

    def ui(path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/api/v1/applications{path}", timeout=120) as reply:
            return json.load(reply)

    options = [f"--conf=spark.ui.port={port}", "--conf=spark.eventLog.enabled=true"]
    options += [f"--conf=spark.eventLog.{key}=false" for key in ("compress", "rolling.enabled")]
    options += [f"--conf=spark.eventLog.dir={tmp_path}"]
    with started(cluster.submit("survivor", *options), tmp_path / "driver.log") as driver:
        driver.says("Memory:")
        application = ui("")[0]["id"]
        driver.says("Level 2 of 2")
        executors = cluster.executors(application)
        for executor in executors.values():  # Frozen, they cannot finish the next task that they are given.
            executor.suspend()

        time.sleep(5)  # The UI lags behind the tasks that ended just before.
        victim = driver.until(lambda: [one["id"] for one in ui(f"/{application}/executors") if one["activeTasks"]])[0]
        (job,) = ui(f"/{application}/jobs?status=running")
        kill(executors.pop(victim))
        for executor in executors.values():
            executor.resume()
        driver.finish()
    assert job["description"].startswith("hartm: train: level 2, pass ")
    assert '"Reason":"ExecutorLostFailure"' in (tmp_path / application).read_text()
    assert_same_folder(cluster.folder / "survivor", local)


def test_a_driver_killed_in_level_2_goes_on_from_level_1(cluster, local, tmp_path):
    with started(cluster.submit("resumed"), tmp_path / "first.log") as driver:
        driver.says("Level 2 of 2")
    assert not (cluster.folder / "resumed").exists()
    said = run(cluster.submit("resumed"), tmp_path / "second.log")
    assert "Level 1 of 2" not in said
    assert [level["resumed"] for level in summary(cluster.folder / "resumed")["levels"]] == [True, False]
    assert not list(cluster.folder.glob(".resumed*"))
    assert_same_folder(cluster.folder / "resumed", local)
