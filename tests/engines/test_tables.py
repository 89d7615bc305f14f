"""The executors write and read a documents table: by themselves on a shared disk, and elsewhere through Spark."""

from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hartm_spark.engines.base import Text
from hartm_spark.engines.spark import hadoop, outputs
from hartm_spark.engines.spark.rdd_engine import RddEngine
from hartm_spark.errors import InputError, Option
from hartm_spark.paths import on_local_disk
from hartm_spark.views.page.catalogue import Extent, extent
from hartm_spark.views.spreadsheets import Sheet, csv_chunks
from tests.engines.helpers import bag_of

SCHEMA = pa.schema({"id": pa.string(), "status": pa.string()})


def write(spark, folder, before=lambda number: None):
    """Seven rows, from tasks of which some have none."""

    def row(number):
        before(number)
        return pa.table({"id": [f"d{number}"], "status": ["ok" if number else "empty"]})

    numbers = spark.sparkContext.parallelize([range(3), [], range(3, 7)], 3).flatMap(list)
    outputs.write_table(bag_of(numbers).each(row), SCHEMA, folder)


@pytest.mark.parametrize("remote", [False, True])
def test_every_row_is_written_and_read_once(spark, tmp_path, remote):
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.tables.link./d", tmp_path.as_uri())
    folder = hadoop.locate(spark, "viewfs://tables/d/out") if remote else on_local_disk(tmp_path / "out")
    write(spark, folder)
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == [f"d{number}" for number in range(7)]
    assert extent(RddEngine(spark.sparkContext).open_table(folder)) == Extent(7, 6)
    assert type(spark).getActiveSession()._jsparkSession.equals(spark._jsparkSession)


@pytest.mark.parametrize("remote", [False, True])
def test_a_tasks_refusal_stops_the_writing_as_itself(spark, tmp_path, remote):
    def refuse(number):
        if number == 4:
            raise InputError("no card", cure=Option("device", "cpu"))

    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.refusal.link./d", tmp_path.as_uri())
    folder = hadoop.locate(spark, "viewfs://refusal/d/out") if remote else on_local_disk(tmp_path / "out")
    with pytest.raises(InputError) as refusal:
        write(spark, folder, refuse)
    assert refusal.value.cure == Option("device", "cpu")


def test_executors_write_csv_through_hadoop(spark, tmp_path):
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.csv.link./d", tmp_path.as_uri())
    root = hadoop.locate(spark, "viewfs://csv/d")
    write(spark, root / "out")
    text = Text(".csv", lambda tables: csv_chunks(Sheet("documents", ["id"], tables)))
    RddEngine(spark.sparkContext).open_table(root / "out").write_text(["id"], text, root / "csv")
    parts = [file.read_text("utf-8-sig").splitlines() for file in tmp_path.glob("csv/part-*.csv")]
    assert {part[0] for part in parts} == {"id"}
    assert sorted(line for part in parts for line in part[1:]) == [f'"d{number}"' for number in range(7)]


def test_the_files_of_a_lost_attempt_stay_out_of_the_table(spark, tmp_path):
    lost = tmp_path / "out/_temporary/lost"
    write(spark, on_local_disk(tmp_path / "out"), lambda _: lost.write_text("half a file"))
    names = sorted(file.name for file in (tmp_path / "out").iterdir())
    assert names == ["_SUCCESS", "part-00000.snappy.parquet", "part-00001.snappy.parquet"]


def test_a_changed_byte_is_noticed(spark, tmp_path):
    write(spark, on_local_disk(tmp_path / "out"))
    part = tmp_path / "out/part-00000.snappy.parquet"
    part.write_bytes(part.read_bytes().replace(b"empty", b"ampty", 1))
    with pytest.raises(InputError, match="part-00000"):
        extent(RddEngine(spark.sparkContext).open_table(on_local_disk(tmp_path / "out")))


def test_a_task_starts_a_new_file_when_one_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "_FILE_ROWS", 2)
    tables = (pa.table([[f"d{number}"], ["ok"]], schema=SCHEMA) for number in range(5))
    files = list(outputs._written(partial(outputs._write_parquet, SCHEMA), str(tmp_path), None, tables))
    assert [pq.read_metadata(tmp_path / one.name).num_rows for one in files] == [one.rows for one in files] == [2, 2, 1]
