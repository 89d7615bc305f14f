"""What only Spark Connect is tested for. test_connect.py runs this in the thin client's Python."""

import gzip
import importlib.util
import os
import shutil
import signal
import traceback
import zipfile
from itertools import count

import psutil
import pytest
from pyspark.ml import PipelineModel

import hartm_spark
from hartm_spark.engines.spark.connect.bag import ConnectBag
from hartm_spark.stores import without_hadoop
from tests.cli.helpers import documents, manifest
from tests.engines.helpers import host_of
from tests.workflows.helpers import assert_same_model, planted_rows, summary, write_rows

FLAGS = ("--levels", "3,9", "--passes", 2, "--set", "partitions=2")
pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def source(tmp_path):
    return write_rows(tmp_path / "in.jsonl", planted_rows()[:400])


@pytest.fixture
def expected(hartm, source, tmp_path):
    hartm("train", source, "--out", tmp_path / "memory", *FLAGS)
    assert summary(tmp_path / "memory")["engine"] == "memory"  # SPARK_REMOTE alone does not send small work away.
    return tmp_path / "memory"


def assert_same(found, expected):
    assert manifest(found)["checksums"] == manifest(expected)["checksums"]
    assert documents(found / "documents") == documents(expected / "documents")


def kill_own_executor():
    next(one for one in psutil.Process().parents() if one.name() == "java").send_signal(signal.SIGKILL)
    os._exit(1)


def test_the_client_has_no_jvm():
    assert not importlib.util.find_spec("pyspark.core")
    assert not shutil.which("java")


def test_each_partition_of_a_shuffle_has_a_task_of_its_own(spark, tmp_path):
    def task(*_):
        from pyspark import TaskContext

        return [TaskContext.get().partitionId()]

    with host_of(spark, tmp_path) as host:
        assert list(host.bag([[]]).shuffle(7).map(task).collect()) == list(range(7))


def test_other_users_cannot_list_the_scratch_files(spark, tmp_path):
    with host_of(spark, tmp_path) as host:
        assert os.stat(host.scratch).st_mode & 0o044 == 0


def test_executors_that_are_killed_leave_the_model_as_it_is(hartm, source, expected, tmp_path, monkeypatch):
    """One dies in the reading, one while it sums a pass's blocks, and one in the labelling; each with its work done."""
    monkeypatch.setattr("hartm_spark.corpus.aggregation._BLOCK_BYTES", 2000)
    orders = tmp_path / "kills"
    orders.mkdir()
    stage = ConnectBag.stage
    shuffles = count()

    def deadly(bag, sink, schema):
        callers = {frame.name for frame in traceback.extract_stack()}
        moment = "pass" if "tree_sum" in callers and bag._moved is not None and next(shuffles) == 1 else None
        moment = "labelling" if "write_files" in callers else moment
        moment = "reading" if {"read", "keep"} <= callers else moment

        def dying(partition, items):
            rows = list(sink(partition, items))
            if moment and not (orders / moment).exists() and partition == 0:
                (orders / moment).touch()
                kill_own_executor()
            return rows

        return stage(bag, dying, schema)

    monkeypatch.setattr(ConnectBag, "stage", deadly)
    hartm("train", source, "--out", tmp_path / "model", "--scratch", tmp_path / "scratch", *FLAGS)
    assert sorted(os.listdir(orders)) == ["labelling", "pass", "reading"]
    assert_same(tmp_path / "model", expected)
    assert not os.listdir(tmp_path / "scratch")


def test_a_lost_shuffle_may_be_computed_again_in_other_bytes(spark, tmp_path):
    """Equal values need not pickle alike. The last reducer dies, when others have finished."""

    def pairs(_, numbers):
        return [(reducer, (number, os.urandom(8))) for number in numbers for reducer in range(8)]

    def total(task, arrived):
        if task.partition == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            kill_own_executor()
        return [sum(number for number, _ in arrived)]

    before = spark.conf.getAll
    with host_of(spark, tmp_path) as host:
        assert list(host.bag([[number] for number in range(8)]).map(pairs).shuffle(8).map(total).collect()) == [28] * 8
    assert (tmp_path / "killed").exists()
    assert spark.conf.getAll == before


def test_online_passes_and_a_sparse_level_on_a_dataframe(spark, source):
    settings = {"passes": 1, "algorithm": "online", "partitions": 2}
    found = hartm_spark.fit(spark.read.json(str(source)).repartition(3), [3, 200], **settings)
    assert_same_model(found._hierarchy, hartm_spark.fit(planted_rows()[:400], [3, 200], **settings)._hierarchy)


def test_the_input_the_scratch_folder_and_the_model_may_be_in_an_object_store(hartm, source, expected, tmp_path):
    lines = source.read_bytes().splitlines(keepends=True)
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/a[1].jsonl").write_bytes(b"".join(lines[:200]))
    (tmp_path / "in/deep/b.jsonl.gz").write_bytes(gzip.compress(b"".join(lines[200:300])))
    with zipfile.ZipFile(tmp_path / "in/c.zip", "w") as archive:
        archive.writestr("c.jsonl", b"".join(lines[300:]))
    bucket = without_hadoop("s3://data")
    (bucket / "in").move_here(tmp_path / "in")

    hartm("train", "s3a://data/in", "--out", "s3://data/models/one", *FLAGS)
    with (bucket / "models/one").downloaded() as model:
        assert_same(model, expected)
    assert (bucket / "models").children() == ["one"]

    hartm("edit", "s3://data/models/one", "--hide", "L2T1", "--out", "s3://data/models/two")
    hartm("edit", expected, "--hide", "L2T1", "--out", tmp_path / "two")
    with (bucket / "models/two").downloaded() as model:
        assert_same(model, tmp_path / "two")
    hartm("export", "s3://data/models/two", "--out", "s3://data/csv/")
    parts = [bucket / "csv" / name for name in (bucket / "csv").children() if name.endswith(".csv")]
    assert sum(len(part.read_bytes().splitlines()) - 1 for part in parts) == 400


@pytest.mark.parametrize(
    ("scratch", "cause"),
    [
        ("{source}/below", "cannot write to the scratch folder {source}/below: Not a directory; name a folder"),
        ("s3://absent/scratch", "cannot write to the scratch folder s3://absent/scratch: "),
        ("hdfs:///scratch", "cannot open hdfs:///scratch without Hadoop"),
    ],
)
def test_an_unwritable_scratch_folder_gets_one_line(hartm, source, tmp_path, scratch, cause):
    said = hartm("train", source, "--out", tmp_path / "model", "--scratch", scratch.format(source=source), code=2).err
    assert said.splitlines()[-1].startswith("Error: " + cause.format(source=source))
    assert os.listdir(tmp_path) == ["in.jsonl"]


def test_a_folder_that_only_the_client_sees_is_refused(hartm, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Each process has a /proc/self of its own.
    said = hartm("train", source, "--out", tmp_path / "model", "--scratch", "/proc/self/cwd/mine", code=2).err
    assert "the scratch folder /proc/self/cwd/mine is on the driver's own disk" in said
    said = hartm("train", "/proc/self/cwd/in.jsonl", "--out", tmp_path / "model", "--engine", "spark", code=2).err
    assert "in.jsonl is on the driver's own disk, which the executors cannot read" in said


def test_a_refused_input_leaves_no_scratch_files(hartm, source, tmp_path):
    source.write_text(source.read_text() + "{broken\n")
    assert "line 401" in hartm("train", source, "--out", tmp_path / "model", "--engine", "spark", code=2).err
    assert os.listdir(tmp_path) == ["in.jsonl"]


def test_a_pipeline_is_not_saved_half_here_and_half_on_the_server(expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipeline = PipelineModel([hartm_spark.HARTMModel.load(str(expected))])
    with pytest.raises(hartm_spark.InputError, match="give an absolute path"):
        pipeline.save("relative")
