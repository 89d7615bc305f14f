"""The commands on two hosts with private disks, reading from and writing to MinIO."""

import json
from collections import Counter
from contextlib import contextmanager
from multiprocessing.connection import Client

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.slow.cluster import BUCKET, MASTER
from tests.slow.processes import BIN, PATIENCE, ROOT, run, started
from tests.workflows.helpers import assert_same_model, opened, planted_rows, summary, write_rows

FLAGS = ["--levels", "3,9", "--passes", 2, "--set", "partitions=2"]
IDS = sorted(row["id"] for row in planted_rows())


class Driver:
    """The tests' end of driver.py."""

    def __init__(self, connection, folder):
        self._connection = connection
        self._folder = folder

    def call(self, *request):
        self._connection.send(request)
        assert self._connection.poll(PATIENCE)
        answer, error = self._connection.recv()
        assert not error, error
        return answer

    def hartm(self, *arguments, code=0):
        found, said = self.call("hartm", *arguments)
        assert found == code, said
        return said

    @contextmanager
    def watched(self):
        """Gives a list, which in the end holds the events of the tasks that ended meanwhile, each with its `Job`."""
        tasks = []
        before = len(self._events())
        yield tasks
        jobs = {}
        for event in self._events()[before:]:
            if event["Event"] == "SparkListenerStageSubmitted":
                jobs[event["Stage Info"]["Stage ID"]] = event["Properties"].get("spark.job.description", "")
            elif event["Event"] == "SparkListenerTaskEnd":
                tasks.append(event | {"Job": jobs.get(event["Stage ID"], "")})

    def _events(self):
        self.call("await_executors")
        (log,) = self._folder.glob("app-*")
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]]


@pytest.fixture(scope="module")
def documents(cluster, tmp_path_factory):
    """In two formats, so that two tasks read them. They are also at /news on MinIO."""
    folder = tmp_path_factory.mktemp("news")
    write_rows(folder / "a.jsonl", planted_rows()[::2])
    pq.write_table(pa.Table.from_pylist(planted_rows()[1::2]), folder / "b.parquet")
    cluster.put(folder, "/news")
    return folder


@pytest.fixture(scope="module")
def clean(documents, tmp_path_factory):
    """The model of one process on one disk."""
    out = tmp_path_factory.mktemp("clean") / "model"
    run([BIN / "hartm", "train", documents, "--out", out, *FLAGS], out.parent / "log")
    return out


@pytest.fixture(scope="module")
def driver(cluster, documents, tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    conf = {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": folder.as_uri(),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.python.daemon.module": "tests.slow.failing_daemon",
        "spark.executorEnv.PYTHONPATH": ROOT,
        "spark.sql.adaptive.enabled": "false",  # It would put so few rows into one partition.
    }
    submit = [BIN / "spark-submit", "--master", MASTER, *(f"--conf={key}={value}" for key, value in conf.items())]
    command = cluster.on_master(*submit, ROOT / "tests/slow/driver.py", folder / "socket")
    with started(command, folder / "driver.log", cluster.environment()) as process:
        process.says("Listening")
        with Client(str(folder / "socket")) as connection:
            yield Driver(connection, folder)


@pytest.fixture(scope="module")
def trained(driver):
    """The tasks that trained /model."""
    with driver.watched() as tasks:
        driver.hartm("train", f"{BUCKET}/news", "--out", "/model", *FLAGS)
    return tasks


def table(folder):
    return pq.read_table(folder).sort_by("id")


def assert_same_folder(one, other):
    assert_same_model(opened(one), opened(other))
    assert table(one / "documents")["id"].to_pylist() == IDS
    assert table(one / "documents").equals(table(other / "documents"))


def assert_half_each(tasks):
    """By the bytes of cached documents that each host's passes went through."""
    work = Counter()
    for task in tasks:
        if ", pass " in task["Job"]:
            work[task["Task Info"]["Host"]] += task["Task Metrics"]["Input Metrics"]["Bytes Read"]
    print(work)
    assert len(work) == 2
    assert max(work.values()) < 0.57 * work.total()


def test_two_hosts_share_the_passes_and_give_the_model_of_one(cluster, driver, trained, clean):
    model = cluster.get("/model")
    assert summary(model)["spark"]["executors"] == 2
    assert_same_folder(model, clean)
    assert_half_each(trained)
    assert "3 > 9 topics" in driver.hartm("show", "/model")


def test_two_hosts_share_each_minibatch(driver):
    online = ["--levels", 3, "--passes", 1, "--set", "algorithm=online", "--set", "partitions=2"]
    with driver.watched() as tasks:
        driver.hartm("train", "/news", "--out", "/online", *online)
    hosts = {}
    for task in tasks:
        if task["Job"].endswith("EStep"):
            hosts.setdefault(task["Stage ID"], set()).add(task["Task Info"]["Host"])
    assert len(hosts) > 2
    assert {len(used) for used in hosts.values()} == {2}


def test_prepare_transform_and_update_give_the_results_of_one_host(cluster, driver, trained, clean, documents):
    driver.hartm("prepare", "/news/[ab].*", "--out", "/corpus")
    driver.hartm("transform", "/model", "/corpus", "--out", "/labels")
    assert table(cluster.get("/labels")).equals(table(clean / "documents"))

    flags = ["--passes", 1, "--set", "partitions=2", "--fade", 0.5]
    later = write_rows(clean.parent / "later/a.jsonl", [row | {"id": f"+{row['id']}"} for row in planted_rows()[:300]])
    cluster.put(later.parent, "/later")
    driver.hartm("update", "/model", "/later", "--out", "/updated", *flags)
    run([BIN / "hartm", "update", clean, later, "--out", clean.parent / "updated", *flags], clean.parent / "log")
    assert_same_model(opened(cluster.get("/updated")), opened(clean.parent / "updated"))


@pytest.mark.parametrize("source", ["files", "shuffled"])
def test_executors_killed_in_reading_a_pass_and_labelling_change_nothing(cluster, driver, clean, source, tmp_path):
    moments = ["read and tokenise", "level 2, pass 2: EStep", "label documents"]
    for number, moment in enumerate(moments):
        (tmp_path / str(number)).write_text(moment)
    driver.call("shuffled_view", "/news/a.jsonl", "/news/b.parquet", "shuffled")
    inputs = ["/news"] if source == "files" else ["shuffled", "--format", "table"]
    driver.call("order_kills", tmp_path)
    with driver.watched() as tasks:
        driver.hartm("train", *inputs, "--out", f"/{source}", *FLAGS)
    lost = [task["Job"] for task in tasks if task["Task End Reason"]["Reason"] == "ExecutorLostFailure"]
    assert [moment for moment in moments if any(moment in job for job in lost)] == moments
    assert_same_folder(cluster.get(f"/{source}"), clean)
