def test_pack_replaces_nothing_unasked_and_needs_a_name_that_spark_unpacks(hartm, tmp_path):
    (tmp_path / "mine.tar.gz").write_text("mine")
    assert "--overwrite" in hartm("pack", "--out", tmp_path / "mine.tar.gz", code=2).err
    assert (tmp_path / "mine.tar.gz").read_text() == "mine"
    assert ".tar.gz" in hartm("pack", "--out", tmp_path / "environment.zip", code=2).err
