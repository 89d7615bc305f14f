"""A folder whose log says which files count gives the rows that the log's own reader gives."""

import datetime
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hartm_spark import InputError
from hartm_spark.engines.choice import locate
from hartm_spark.inputs.finding.find import find_inputs
from hartm_spark.settings import parse_settings
from tests.cli.helpers import write
from tests.engines.test_awkward_files import as_parquet, trees, zipped
from tests.engines.test_sources import read_all, viewfs  # noqa: F401


def ids(*inputs, **settings):
    return [name for name, _ in read_all(*inputs, **settings)]


def cells(path, *columns, **settings):
    def view(batch):
        return [tuple(row[name] for name in columns) for row in batch.columns.to_pylist()]

    return read_all(path, view=view, keep_columns=[name for name in columns if name != "id"], **settings)


@pytest.fixture
def catalog(tmp_path):
    sql = pytest.importorskip("pyiceberg.catalog.sql")
    catalog = sql.SqlCatalog("c", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("n")
    return catalog


def created(catalog, *appends, **options):
    table = catalog.create_table("n.trees", appends[0].schema, **options)
    for rows in appends:
        table.append(rows)
    return table


@pytest.mark.parametrize("dropped", [1, 3])
def test_an_iceberg_table_that_was_dropped_and_made_again_gives_its_new_rows(catalog, dropped):
    created(catalog, *[trees("yew")] * dropped)
    catalog.drop_table("n.trees")
    table = created(catalog, trees("oak"))
    assert ids(table.location()) == table.scan().to_arrow()["id"].to_pylist() == ["oak"]


def test_a_failed_attempt_to_create_an_iceberg_table_again_does_not_hide_it(catalog):
    created(catalog, trees("elm"))
    table = catalog.create_table_if_not_exists("n.trees", trees("elm").schema)
    table.append(trees("oak"))
    assert ids(table.location()) == ["elm", "oak"]


def test_an_iceberg_folder_that_does_not_show_which_table_counts_is_refused(catalog):
    old = created(catalog, trees("yew"), trees("ash"))
    catalog.rename_table("n.trees", "n.old")
    new = catalog.create_table("n.trees", trees("oak").schema)
    with pytest.raises(InputError, match="shares its folder with another table"):
        read_all(old.location())
    new.append(trees("oak"))
    catalog.load_table("n.old").append(trees("fir"))
    with pytest.raises(InputError, match="shares its folder with another table"):
        read_all(old.location())


def test_an_iceberg_partition_column_that_the_files_lack_comes_from_the_log(catalog):
    day = datetime.date(2024, 3, 15)
    rows = trees("oak").append_column("day", [[day]])
    table = catalog.create_table("n.trees", rows.schema)
    with table.update_spec() as spec:
        spec.add_identity("kind").add_identity("day")
    table.append(rows)
    [task] = table.scan().plan_files()
    path = task.file.file_path.removeprefix("file://")
    pq.write_table(pq.ParquetFile(path).read(["id", "text"]), path)  # as a table that was taken over from Hive has it
    assert table.scan().to_arrow().to_pylist() == rows.to_pylist()
    assert cells(table.location(), "id", "kind", "day") == [("oak", "a b", "2024-03-15")]


def test_an_iceberg_table_has_the_columns_of_its_current_schema(catalog):
    table = created(catalog, trees("oak").append_column("post", [[{"kept": "elm", "gone": "yew"}]]))
    with table.update_schema() as schema:
        schema.delete_column("kind").delete_column("post.gone")
        schema.add_column("note", table.schema().find_type("text"))
    [row] = table.scan().to_arrow().to_pylist()
    assert cells(table.location(), "id", "post", "note") == [("oak", json.dumps(row["post"]), None)]
    with pytest.raises(InputError, match="no column 'kind'"):
        read_all(table.location(), modalities={"kind": None})


def test_a_renamed_iceberg_column_is_refused_though_the_old_schema_has_expired(catalog):
    table = created(catalog, trees("oak"))
    with table.update_schema() as schema:
        schema.rename_column("kind", "sort")
    with open(table.metadata_location.removeprefix("file://"), "w") as file:
        file.write(table.metadata.model_copy(update={"schemas": [table.schema()]}).model_dump_json())
    with pytest.raises(InputError, match=r"'kind' has been renamed.*connector"):
        read_all(table.location())


def test_a_folder_that_is_both_delta_and_iceberg_is_read_as_delta(catalog, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path / "both", trees("yew"))
    table = catalog.create_table("n.trees", trees("yew").schema, location=(tmp_path / "both").as_uri())
    table.add_files([path.as_uri() for path in tmp_path.glob("both/*.parquet")])
    deltalake.write_deltalake(tmp_path / "both", trees("oak"), mode="overwrite")
    assert ids(tmp_path / "both") == ids(tmp_path / "both/*.parquet") == ["oak"]


def test_a_delta_file_from_before_the_text_column_gives_empty_documents(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, pa.table({"id": ["early"]}))
    deltalake.write_deltalake(tmp_path, trees("oak"), mode="append", schema_mode="merge")
    assert read_all(tmp_path) == [("early", []), ("oak", ["oak"])]


def test_a_stream_gives_the_rows_that_it_committed(spark, tmp_path, viewfs):  # noqa: F811
    out = tmp_path / "the out"
    for name in ("ash", "elm", "oak"):
        write(tmp_path / f"in/{name}.json", json.dumps({"id": name, "text": name, "kind": "é/ b"}))
    own = spark.newSession()
    own.conf.set("spark.sql.streaming.fileSink.log.compactInterval", 2)
    stream = own.readStream.schema("id string, text string, kind string").option("maxFilesPerTrigger", 1)
    writer = stream.json(str(tmp_path / "in")).writeStream.partitionBy("kind").trigger(availableNow=True)
    writer.start(str(out), checkpointLocation=str(tmp_path / "state")).awaitTermination()
    [partition] = out.glob("kind=*")
    write(partition / "part-00000-lost.c000.snappy.parquet", as_parquet([{"id": "yew", "text": "yew"}]))
    expected = sorted((row.id, row.kind) for row in spark.read.parquet(str(out)).collect())
    assert len(expected) == 3

    copy = shutil.copytree(out, tmp_path / "copy")
    for top in (out, copy, partition, out / "*/*.parquet"):
        assert cells(top, "id", "kind") == expected
    assert len(find_inputs(locate, [f"{viewfs}/copy"], parse_settings({})).sources) == 3
    min(copy.glob("kind=*/part-00000-*-*.parquet")).unlink()
    with pytest.raises(InputError, match=r"incomplete: .*part-.* is missing"):
        read_all(copy)
    for batch in out.glob("_spark_metadata/*"):
        batch.unlink()
    with pytest.raises(InputError, match="is empty"):
        read_all(out)


def part(job, name):
    return f"part-00000-tid-{job}-{name}-1-c000.json"


JOBS = {
    part(1, "unmarked"): "oak",
    part(2, "replaced"): "yew",
    part(3, "committed"): "elm",
    part(3, "retried"): "yew",
    part(4, "failed"): "yew",
    part(5, "committing"): "yew",
    "_temporary/0/part-00000.json": "yew",
    "_tmp.-ext-10000/000000_0.json": "yew",
}
MARKERS = {
    "_committed_2": json.dumps({"added": [part(2, "replaced")], "removed": []}),
    "_committed_3": json.dumps({"added": [part(3, "committed")], "removed": [part(2, "replaced")]}),
    "_committed_5": "",
} | dict.fromkeys(("_started_3", "_started_4", "_started_5"), "")


def test_a_job_gives_the_rows_that_it_committed(tmp_path, caplog):
    members = {name: json.dumps({"id": text, "text": text}) for name, text in JOBS.items()} | MARKERS
    for name, data in members.items():
        write(tmp_path / "out" / name, data)
    for top in (tmp_path / "out", tmp_path / "out/**/*.json", write(tmp_path / "out.zip", zipped(members))):
        assert ids(top) == ["elm", "oak"]
    assert part(4, "failed") in caplog.text
    assert ids(tmp_path / "out" / part(4, "failed")) == ids(tmp_path / "out/_temporary/*/*.json") == ["yew"]
    write(tmp_path / "out/_committed_5", '{"added": [')
    with pytest.raises(InputError, match=r"_committed_5: cannot read"):
        read_all(tmp_path / "out")


def test_many_text_files_are_not_passed_over_for_one_table(tmp_path):
    write(tmp_path / "index.csv", "text\nyew\n")
    for number in range(6):
        write(tmp_path / f"{number}.txt", "oak")
    with pytest.raises(InputError, match=r"6 text files and also index\.csv"):
        read_all(tmp_path)
