"""Counts that must not follow the size of the input. They do not depend on the machine."""

import math
from contextlib import contextmanager

import pytest

from hartm_spark.engines.choice import is_connect_session
from tests.engines.helpers import host_of
from tests.workflows.helpers import planted_rows, summary, write_rows


@pytest.fixture
def jobs(spark, monkeypatch):
    """A context that gives a list of the jobs that ran in it. On Connect they are the client's queries."""

    @contextmanager
    def counted(group):
        found = []
        if is_connect_session(spark):
            frames = type(spark.range(1))
            run = frames.toArrow
            with monkeypatch.context() as patch:
                patch.setattr(frames, "toArrow", lambda frame: found.append(frame) or run(frame))
                yield found
            return
        context = spark.sparkContext
        context.setLocalProperty("spark.jobGroup.id", group)
        try:
            yield found
        finally:
            context.setLocalProperty("spark.jobGroup.id", None)
        context._jsc.sc().listenerBus().waitUntilEmpty()
        found += context.statusTracker().getJobIdsForGroup(group)

    return counted


def test_ten_times_the_documents_and_files_take_as_many_jobs(hartm, jobs, tmp_path, monkeypatch):
    """Each file is a partition with a broken record, and the tallies have ten times the shards."""
    monkeypatch.setattr("hartm_spark.engines.spark.reading.scanning._PIECE_BYTES", (30_000, 30_000))
    monkeypatch.setattr("hartm_spark.corpus.collection._SHARD_ROWS", 150)
    rows = planted_rows()
    counts = []
    for files in (1, 10):
        for number in range(files):
            file = write_rows(tmp_path / f"in-{files}/{number}.jsonl", rows[20 * number : 20 * (number + 1)])
            file.write_text(file.read_text() + "{broken\n")
        settings = ("--set", "bad_records=skip", "--set", "phrases=false", "--set", "drop_boilerplate=false")
        with jobs(f"{files} files") as found:
            out = tmp_path / f"model-{files}"
            hartm("train", file.parent, "--out", out, "--levels", 2, "--passes", 1, "--engine", "spark", *settings)
        assert summary(out)["read"]["rejected"] == files
        counts.append(len(found))
    assert 5 < counts[0] == counts[1] < 35


def test_classic_partitions_of_unknown_size_come_in_order_and_in_jobs_that_follow_their_bytes(
    spark, jobs, tmp_path, monkeypatch
):
    monkeypatch.setattr("hartm_spark.engines.spark.transport.result_budget", lambda context: 5000)
    parts = [[b"small"], [], [b"a" * 2000], [b"b" * 1000, b"c" * 1000], [b"tiny"], [b"d" * 9000]]
    with host_of(spark, tmp_path) as host, jobs("unknown sizes") as found:
        assert list(host.bag(parts).collect(math.inf)) == [item for part in parts for item in part]
    assert len(found) == 3
