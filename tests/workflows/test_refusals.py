import pytest

from hartm_spark import InputError
from hartm_spark.engines.spark.session import session


def test_spark_connect_is_refused_before_any_connection(hartm, tmp_path, monkeypatch):
    said = hartm("train", tmp_path, "--out", tmp_path / "model", "--master", "sc://127.0.0.1", code=2).err
    assert "Spark Connect has no RDDs" in said
    monkeypatch.setenv("SPARK_REMOTE", "sc://127.0.0.1")
    with pytest.raises(InputError, match="Spark Connect"):
        session()


def test_pack_replaces_nothing_unasked_and_needs_a_name_that_spark_unpacks(hartm, tmp_path):
    (tmp_path / "mine.tar.gz").write_text("mine")
    assert "--overwrite" in hartm("pack", "--out", tmp_path / "mine.tar.gz", code=2).err
    assert (tmp_path / "mine.tar.gz").read_text() == "mine"
    assert ".tar.gz" in hartm("pack", "--out", tmp_path / "environment.zip", code=2).err
