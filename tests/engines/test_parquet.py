"""Parquet gives the same rows whether Arrow or Spark decodes it."""

import datetime
import decimal
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hartm_spark import InputError
from tests.cli.helpers import write
from tests.engines.test_sources import read_all, viewfs  # noqa: F401

READING = "hartm_spark.engines.spark.reading"


@pytest.fixture(params=["memory", pytest.param("spark", marks=pytest.mark.spark)])
def read(request, monkeypatch):
    """On Spark, every file counts as large."""
    if request.param == "spark":
        request.getfixturevalue("spark")
        monkeypatch.setattr(f"{READING}.large_parquet._LARGE_PARQUET", 0)

    def rows(path, **settings):
        def view(batch):
            return [(row["id"], row["snippet"], str(row["date"]), row["at"]) for row in batch.columns.to_pylist()]

        return read_all(path, view=view, date_column="at", keep_columns="at", engine=request.param, **settings)

    return rows


def save(path, at, options=None, **columns):
    pq.write_table(pa.table({"id": [path.stem], "text": ["oak"], "at": at} | columns), path, **options or {})


def test_times_of_every_type_and_files_of_several_schemas(read, tmp_path):
    old = [datetime.datetime(1620, 9, 16, 12)]
    save(tmp_path / "a.parquet", old, {"use_deprecated_int96_timestamps": True, "store_schema": False}, unused=[1])
    for name in "bc":
        save(tmp_path / f"{name}.parquet", pa.array([86_400 * 10**9 + 1], pa.timestamp("ns")), unused=["one"])
    # Spark knows no half floats, and would match the names in another way.
    columns = {"ID": [decimal.Decimal("1.50")], "Text": ["elm"], "at": [datetime.date(1500, 3, 1)]}
    pq.write_table(pa.table(columns | {"unused": np.ones(1, np.float16)}), tmp_path / "d.parquet")
    zoned = pd.to_datetime(["2040-03-15 23:30"] * 2).tz_localize("America/New_York").as_unit("ns")
    frame = pd.DataFrame({"text": pd.Categorical(["ash", "fir"]), "at": zoned}, pd.RangeIndex(70, 90, 10, name="id"))
    frame.to_parquet(tmp_path / "e.parquet")
    assert read(tmp_path) == [
        ("1.50", "elm", "1500-03-01", "1500-03-01"),
        ("70", "ash", "2040-03-16", "2040-03-16 03:30:00+00:00"),
        ("80", "fir", "2040-03-16", "2040-03-16 03:30:00+00:00"),
        ("a", "oak", "1620-09-16", "1620-09-16 12:00:00"),
        ("b", "oak", "1970-01-02", "1970-01-02 00:00:00.000000001"),
        ("c", "oak", "1970-01-02", "1970-01-02 00:00:00.000000001"),
    ]


def test_a_file_without_the_text_column_is_named(read, tmp_path):
    save(tmp_path / "a.parquet", ["2024"])
    pq.write_table(pa.table({"id": ["b"], "body": ["old elm"]}), tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b\.parquet: no column 'text'.*text_column='body'"):
        read(tmp_path)


def test_early_days_that_spark_wrote_in_its_old_calendar(spark, tmp_path):
    days = ["0001-01-01", "1000-02-28", "1500-03-01", "1582-10-04", "1582-10-15", "1620-09-16"]
    own = spark.newSession()
    own.conf.set("spark.sql.session.timeZone", "UTC")
    for kind in ("int96", "datetime"):
        own.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "LEGACY")
    values = ", ".join(f"('{day}')" for day in days)
    query = f"select id, 'oak' text, timestamp(id) at, date(id) day from values {values}, (null) t(id)"
    own.sql(query).coalesce(1).write.parquet(str(tmp_path / "out"))

    def dates(batch):
        return [(row["id"], row["date"]) for row in batch.columns.to_pylist()]

    for column in ("at", "day"):
        found = read_all(tmp_path / "out", date_column=column, view=dates)
        assert [str(day) for _, day in found] == [*days, "None"]


def test_only_what_spark_reads_as_arrow_does_is_left_to_it(spark, tmp_path, viewfs, monkeypatch):  # noqa: F811
    from hartm_spark.engines.spark.rdd import RddHost
    from hartm_spark.engines.spark.reading import large_parquet
    from hartm_spark.inputs.records import Source
    from hartm_spark.settings import parse_settings

    monkeypatch.setattr(large_parquet, "_LARGE_PARQUET", 0)
    for name in ("a", "b", "_hidden"):
        save(tmp_path / f"{name}.parquet", pa.array([1], pa.timestamp("ns")))
    save(tmp_path / "brotli.parquet", [1], {"compression": "brotli"})
    write(tmp_path / "cut.parquet", "PAR1")
    sources = [
        Source(f"{viewfs}/{path.name}", path.stem, "parquet", path.stat().st_size) for path in tmp_path.iterdir()
    ]
    parts, left = large_parquet.parquet_chunks(
        RddHost(spark.sparkContext), sources, parse_settings({"date_column": "at"})
    )
    assert (len(parts), sorted(source.name for source in left)) == (1, ["_hidden", "brotli", "cut"])


def test_a_file_that_hadoop_unpacks_has_the_same_limit(tmp_path, viewfs, monkeypatch):  # noqa: F811
    monkeypatch.setattr(f"{READING}.scanning._LARGEST_WHOLE", 0)
    write(tmp_path / "a.gz", gzip.compress(b" " * 2**20 + b"\n") * 65)
    with pytest.raises(InputError, match=r"a\.gz: it unpacks to over 200 times"):
        read_all(f"{viewfs}/a.gz", format="lines")
