"""Queries in, and tables out. test_connect.py runs these on Connect, with Hive, too."""

import json
from itertools import count

import pytest

import hartm_spark
from hartm_spark.engines.spark import catalogue
from hartm_spark.inputs.table_names import is_table_name, name_parts
from tests.cli.helpers import documents
from tests.workflows.helpers import planted_rows, write_rows

ROWS = [row | {"Name_1": "kept"} for row in planted_rows()[:60]]
QUERY = "SELECT * FROM shop.reviews"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model = hartm_spark.fit(ROWS, [2, 4], passes=1)
    model.save(folder := tmp_path_factory.mktemp("catalogue") / "model")
    return model, folder


@pytest.fixture(scope="module")
def shop(spark, tmp_path_factory):
    spark.sql("CREATE DATABASE shop")
    source = write_rows(tmp_path_factory.mktemp("shop") / "rows.jsonl", ROWS)
    spark.read.json(str(source)).write.saveAsTable("shop.reviews")
    yield
    spark.sql("DROP DATABASE shop CASCADE")


@pytest.fixture
def transform(hartm, spark, shop, trained, monkeypatch):
    if hasattr(type(spark), "_instantiatedSession"):  # The tests' classic session outlasts each command.
        monkeypatch.setattr("hartm_spark.engines.spark.session._started", [])
    return lambda *flags, code=0: hartm("transform", trained[1], *flags, code=code)


def tables(spark):
    return sorted(row.tableName for row in spark.sql("SHOW TABLES IN shop").collect() if not row.isTemporary)


def test_a_query_gives_a_table_of_named_documents_and_a_folder(spark, transform, trained, tmp_path):
    query = f"WITH few AS ({QUERY} WHERE id != 'd0') SELECT * FROM few -- a comment\n;"
    flags = ("--query", query, "--out-table", "shop.named", "--set", "keep_columns=Name_1")
    transform(*flags, "--out", tmp_path / "table")
    found = spark.table("shop.named").toPandas().set_index("id").sort_index()
    expected = trained[0].label(ROWS[1:]).set_index("id").sort_index()
    assert found[expected.columns].to_dict() == expected.to_dict()
    assert set(found["input_Name_1"]) == {"kept"}
    assert len(documents(tmp_path / "table")) == len(ROWS) - 1
    assert json.loads((tmp_path / "table/_run.json").read_text())["inputs"] == [query]

    assert transform(*flags, code=2).err.endswith("or replace it with --overwrite\n")
    transform(
        "--query", "SELECT id, name_1 AS text FROM shop.named LIMIT 5", "--out-table", "shop.named", "--overwrite"
    )
    assert spark.table("shop.named").count() == 5
    assert tables(spark) == ["named", "reviews"]
    spark.sql("DROP TABLE shop.named")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--query", "SELEKT 1"), "the query: [PARSE_SYNTAX_ERROR]"),
        (("--query", "DROP TABLE shop.reviews"), "it must be one SELECT statement"),
        (("--query", "SELECT body FROM shop.reviews"), "`body` cannot be resolved"),
        (("--query", "SELECT * FROM shop.absent"), "`shop`.`absent` cannot be found"),
        (("--query", "SELECT raise_error(concat('bad ', id)) || text AS text FROM shop.reviews"), "bad d"),
        (("--query", "SELECT id FROM shop.reviews"), "no column 'text'"),
        (("--query", "SELECT text, id AS text FROM shop.reviews"), "`text` is ambiguous"),
        (("--query", f"{QUERY} WHERE false"), "the collection is empty"),
        ((QUERY, "--format", "table"), "give SQL with --query"),
        ((), "no input is given"),
        (("--query", QUERY, "--out-table", "shop.reviews", "--overwrite"), "hartm did not write it"),
        (("--query", QUERY, "--out-table", "absent.named"), "no database spark_catalog.absent"),
        (("--query", QUERY, "--out-table", "named; DROP TABLE shop.reviews"), "is not a table's name"),
        (("--query", QUERY, "--set", "bad_records=skip"), "give --out too"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(spark, transform, flags, cause):
    said = transform("--out-table", "shop.refused", *flags, code=2).err
    (line,) = (line for line in said.splitlines() if "Engine:" not in line)
    assert cause in line
    assert tables(spark) == ["reviews"]


def test_a_run_that_dies_at_any_step_leaves_a_whole_table_or_none(spark, transform, monkeypatch):
    """From one of the statements that change the catalogue on, none arrives."""
    sql = type(spark).sql
    write = ("--out-table", "shop.named", "--overwrite", "--query")

    def rows():
        return spark.table("shop.named").count() if "named" in tables(spark) else None

    transform(*write, f"{QUERY} LIMIT 7")
    found = []
    for arriving in (1, 2):
        changes = count()

        def dying(self, text, *more, changes=changes, arriving=arriving):
            if text.startswith(("ALTER", "DROP")) and next(changes) >= arriving:
                raise OSError("killed")
            return sql(self, text, *more)

        with monkeypatch.context() as patch:
            patch.setattr(type(spark), "sql", dying)
            transform(*write, QUERY, code=1)
        found.append(rows())
    assert found == [7, None]
    transform(*write, QUERY)
    assert (rows(), tables(spark)) == (len(ROWS), ["named", "reviews"])
    spark.sql("DROP TABLE shop.named")


def test_a_catalogue_that_refuses_the_last_rename_keeps_the_old_table(spark, transform, monkeypatch):
    transform("--out-table", "shop.named", "--query", f"{QUERY} LIMIT 7")
    rename = catalogue.Table._rename
    renames = count()

    def refusing(self, source, target):
        rename(self, "shop.absent" if next(renames) == 1 else source, target)

    monkeypatch.setattr(catalogue.Table, "_rename", refusing)
    assert (
        "cannot write the table" in transform("--out-table", "shop.named", "--overwrite", "--query", QUERY, code=2).err
    )
    assert (spark.table("shop.named").count(), tables(spark)) == (7, ["named", "reviews"])
    spark.sql("DROP TABLE shop.named")


def test_a_classic_catalogue_in_memory_would_lose_the_table(hartm, spark, trained):
    said = hartm("transform", trained[1], "--query", "SELECT 'oak' AS text", "--out-table", "lost", code=2).err
    assert "lost would be lost when this command ends" in said


def test_a_name_may_be_quoted():
    assert name_parts("main.`my.db`.`it``s`") == ["main", "my.db", "it`s"]
    assert [is_table_name(name) for name in ("t", "`a b`.t", "a..b", "a b", "`a", "")] == [True] * 2 + [False] * 4
