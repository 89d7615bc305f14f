"""The commands on a real HDFS."""

import json

import pytest

from hartm_spark.engines.choice import locate
from tests.cli.helpers import documents, manifest
from tests.slow.hdfs import SUPERUSER, running_hdfs
from tests.workflows.helpers import planted_rows, write_rows

FLAGS = ["--levels", "3,9", "--passes", 2]


@pytest.fixture(scope="module")
def admin(spark, tmp_path_factory):
    """Hadoop's own client, as the superuser."""
    jvm, conf = spark.sparkContext._jvm, spark.sparkContext._jsc.hadoopConfiguration()
    with running_hdfs(tmp_path_factory.mktemp("hdfs")) as url:
        system = jvm.org.apache.hadoop.fs.FileSystem.get(jvm.java.net.URI(url), conf, SUPERUSER)
        yield Admin(system, jvm.org.apache.hadoop.fs)
        system.close()


class Admin:
    def __init__(self, system, hadoop):
        self._system, self._hadoop = system, hadoop

    def make_folder(self, path, mode):
        self._system.mkdirs(self._hadoop.Path(path))
        self._system.setPermission(self._hadoop.Path(path), self._hadoop.permission.FsPermission(mode))
        return locate(f"{self._system.getUri().toString()}{path}")


def put(rows, place, scratch):
    place.move_here(write_rows(scratch / "rows", rows))


def test_a_model_is_trained_replaced_updated_and_published_on_hdfs(admin, hartm, tmp_path):
    top = admin.make_folder("/work", "777")
    rows = planted_rows()
    for name, part in {
        "old/a, b.jsonl": rows[:400],
        "old/100%/[c].jsonl": rows[400:900],
        "new.jsonl": rows[900:],
    }.items():
        write_rows(tmp_path / name, part)
        put(part, top / name, tmp_path)

    def assert_as_in_memory(name):
        with (top / name).downloaded() as copy:
            assert manifest(copy)["checksums"] == manifest(tmp_path / name)["checksums"]
            assert documents(copy / "documents") == documents(tmp_path / name / "documents")

    hartm("train", tmp_path / "new.jsonl", "--out", tmp_path / "earlier", "--levels", 2, "--engine", "memory")
    (top / "first").move_here(tmp_path / "earlier")
    assert "--overwrite" in hartm("train", top / "old", "--out", top / "first", *FLAGS, code=2).err
    for folder, engine in ((tmp_path, "memory"), (top, "spark")):
        hartm("train", folder / "old", "--out", folder / "first", *FLAGS, "--overwrite", "--engine", engine)
        hartm("publish", folder / "first", "--root", folder / "root")
        hartm("update", folder / "root", folder / "new.jsonl", "--out", folder / "second", "--engine", engine)
    assert_as_in_memory("first")
    assert_as_in_memory("second")

    pointer = top / "root/current.json"
    before = json.loads(pointer.read_bytes())["version"]
    hartm("publish", top / "second", "--root", top / "root", "--keep", 1)
    after = json.loads(pointer.read_bytes())["version"]
    assert after != before
    assert after in (top / "root/runs").children()

    hartm("transform", top / "root", top / "n*.jsonl", "--out", top / "table")
    with (top / "table").downloaded() as copy:
        assert [row["id"] for row in documents(copy)] == sorted(row["id"] for row in rows[900:])
    assert sorted(top.children()) == ["first", "new.jsonl", "old", "root", "second", "table"]


@pytest.mark.parametrize("pattern", ["", "/*", "/*/*.jsonl"])
def test_a_folder_that_cannot_be_listed_stops_the_run(admin, hartm, tmp_path, pattern):
    top = admin.make_folder("/guarded", "777")
    if not (top / "open").exists():
        put(planted_rows(), top / "open/a.jsonl", tmp_path)
    admin.make_folder("/guarded/shut", "700")
    said = hartm("train", f"{top}{pattern}", "--out", tmp_path / "model", code=1).err
    assert "Permission denied" in said.splitlines()[-1]
    assert "/guarded/shut" in said.splitlines()[-1]
