"""What is checked before and after a job on a cluster. tests/slow runs the same checks on separate hosts."""

import os
import tracemalloc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark import SparkConf

import hartm_spark
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.em.init.start import Starter
from hartm_spark.engines.base import Documents
from hartm_spark.engines.spark import hadoop
from hartm_spark.engines.spark.cluster import checks, executors
from hartm_spark.engines.spark.host import Slots
from hartm_spark.errors import InputError
from tests.workflows.helpers import planted_rows, write_rows

GIB = 2**30
NEED = MemoryEstimate(100_000, [1000])  # 2.4 GB on the driver, and 2.03 on an executor


@pytest.fixture
def cluster(spark, monkeypatch):
    """Makes a stand-in for the context of two executors, each with four cores and a heap of 4 GiB."""

    def make(master, machine=64 * GIB, deploy_mode="client", **settings):
        conf = SparkConf(False).setAll([(f"spark.{key.replace('_', '.')}", value) for key, value in settings.items()])
        context = mock.Mock(master=master, getConf=lambda: conf, getLocalProperty=lambda key: None)
        scala = mock.Mock(conf=lambda: conf._jconf, deployMode=lambda: deploy_mode, isLocal=lambda: False)
        context._jsc.sc = lambda: scala
        monkeypatch.setattr(checks, "slots_of", lambda context: Slots(2, 4, False))
        monkeypatch.setattr(checks, "on_each_executor", lambda context, ask: [64 * GIB, machine])
        monkeypatch.setattr(checks, "machine_memory", lambda: 64 * GIB)
        monkeypatch.setattr(checks, "executor_heap", lambda context: 4 * GIB)
        monkeypatch.setattr(checks, "driver_heap", lambda context: GIB)
        return context

    return make


@pytest.fixture
def warned(monkeypatch):
    said = []
    for module in (checks, executors):
        monkeypatch.setattr(module.log, "warning", lambda text, *values: said.append(text % values))
    return said


def test_the_memory_check_knows_containers_and_advises_the_overhead(cluster, warned):
    checks.check_memory(cluster("yarn", executor_memoryOverhead="2g"), NEED, None)
    checks.check_memory(cluster("spark://master:7077"), NEED, None)
    assert not warned
    checks.check_memory(cluster("yarn"), NEED, None)
    assert warned[0].endswith("has 0.4 GB beside the JVM's heap; use --conf spark.executor.memoryOverhead=2g")
    with pytest.raises(InputError, match=r"executor's Python, which has 1\.1 GB.*spark\.executor\.memoryOverhead=2g"):
        checks.check_memory(cluster("yarn", executor_memoryOverhead="1g"), NEED, None)
    with pytest.raises(InputError, match=r"spark\.executor\.memoryOverhead=4g"):  # Two tasks each hold the model.
        checks.check_memory(cluster("yarn", executor_memoryOverhead="2g"), NEED, 4)
    with pytest.raises(InputError, match=r"driver's Python, which has 1\.0 GB.*spark\.driver\.memoryOverhead=3g"):
        checks.check_memory(cluster("k8s://master", deploy_mode="cluster"), NEED, None)
    with pytest.raises(InputError, match=r"which has 1\.1 GB.*a larger machine for the executor"):
        checks.check_memory(cluster("spark://master:7077", machine=2 * GIB), NEED, None)


def test_a_limit_on_address_space_draws_a_warning(cluster, warned):
    checks.warn_of_address_limit(cluster("yarn", executor_pyspark_memory="2g"))
    assert warned[0].endswith("set spark.executor.memoryOverhead in its place")


def test_training_says_when_it_stays_on_fewer_executors_than_it_could_use(cluster, warned, monkeypatch):
    monkeypatch.setattr(executors, "executor_locations", lambda context: ["one", "two"])
    monkeypatch.setattr(executors, "_WAIT_SECONDS", 0)
    executors.await_executors(cluster("yarn", dynamicAllocation_enabled="true"), 2, 2)
    executors.await_executors(cluster("spark://master:7077"), 50, 2)
    assert not warned
    executors.await_executors(cluster("yarn", dynamicAllocation_enabled="true"), 50, 2)
    executors.await_executors(cluster("yarn", executor_instances="8"), 50, 2)
    assert "set spark.dynamicAllocation.maxExecutors" in warned[0]
    assert warned[1] == "Training stays on 2 executors, since the cluster did not give all 8"


def test_the_estimate_covers_what_the_seeded_start_takes(monkeypatch):
    documents, words, topics = 4000, 3000, 150
    columns = np.random.default_rng(0).integers(words, size=30 * documents)
    counts = sp.csr_array((np.ones(len(columns)), (np.repeat(np.arange(documents), 30), columns)))
    hartm_spark.fit(counts[:500], [2], passes=1)  # so that no compiling is measured
    start, peaks, estimates = Starter.start, [], []

    def measured(*arguments, **keywords):
        estimates.append(arguments[0].memory(topics))
        tracemalloc.start()
        try:
            return start(*arguments, **keywords)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr(Starter, "start", measured)
    hartm_spark.fit(counts, [topics], passes=1, holdout=0)
    assert estimates[0] == pytest.approx(peaks[0], rel=0.3)


def test_a_seeded_start_that_cannot_fit_is_refused_with_the_way_round():
    need = MemoryEstimate(100_000, [2500], start=6e9)
    with pytest.raises(InputError, match=r"use fewer topics in levels, init='random' \(the seeded start takes 6"):
        need.check("here", need.driver, 6e9, "a larger driver")


def test_an_input_that_changes_before_labelling_leaves_no_table(spark, hartm, tmp_path, monkeypatch):
    source = write_rows(tmp_path / "in.jsonl", planted_rows()[:200])
    hartm("train", source, "--out", tmp_path / "model", "--levels", 2, "--passes", 1)
    with_copies = Documents.with_copies  # the last step before labelling

    def after_losing_the_cache(self, *arguments):
        self.chunks.rdd.unpersist(True)
        write_rows(source, planted_rows()[:150])
        return with_copies(self, *arguments)

    monkeypatch.setattr(Documents, "with_copies", after_losing_the_cache)
    said = hartm("transform", tmp_path / "model", source, "--out", tmp_path / "table", "--engine", "spark", code=2).err
    assert "labelling saw 150 documents, not the 200 that were read" in said
    assert sorted(os.listdir(tmp_path)) == ["in.jsonl", "model"]


def test_a_colon_that_hadoop_cannot_take_is_named_in_one_line(spark, hartm, tmp_path):
    write_rows(tmp_path / "10:00.jsonl", planted_rows()[:50])
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.colon.link./d", tmp_path.as_uri())
    said = hartm("prepare", "viewfs://colon/d/10:00.jsonl", "--out", tmp_path / "corpus", code=1).err
    assert said.splitlines()[-1].endswith("with a colon in its name; rename it, or use --engine memory")


def test_globs_on_a_hadoop_file_system(spark, tmp_path):
    for name in ("a/x.txt", "a/y.csv", "b/x.txt", "b/deep/z.txt", "c[1]/x.txt", "plain"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.globs.link./d", tmp_path.as_uri())

    def found(pattern):
        matches = hadoop.locate(spark, f"viewfs://globs/d/{pattern}").matches()
        return [match.path.removeprefix("viewfs://globs/d/") for match in matches]

    assert found("*/x.txt") == ["a/x.txt", "b/x.txt", "c[1]/x.txt"]
    assert found("{a,b/deep}/[y-z].*") == ["a/y.csv", "b/deep/z.txt"]
    assert found(r"c\[1\]/*") == ["c[1]/x.txt"]
    assert found("none/*") == found("plain/*") == []


@pytest.mark.parametrize(("scheme", "hierarchical", "atomic"), [("abfs", False, False), ("abfss", True, True)])
def test_azure_renames_atomically_only_with_a_hierarchical_namespace(scheme, hierarchical, atomic):
    system = mock.Mock(getUri=lambda: SimpleNamespace(getScheme=lambda: scheme))
    system.hasPathCapability.return_value = hierarchical
    assert hadoop.HadoopFileSystem(system, mock.Mock()).renames_atomically is atomic


def test_writing_a_table_leaves_the_users_session_active(spark, hartm, tmp_path):
    spark.createDataFrame(planted_rows()[:100]).createOrReplaceTempView("news")
    hartm("train", "news", "--format", "table", "--out", tmp_path / "model", "--levels", 2, "--passes", 1)
    assert type(spark).getActiveSession().catalog.tableExists("news")
