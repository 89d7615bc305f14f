"""A real Hive metastore, as spark-sql makes one in the working folder. Every step is a process of its own."""

import hartm_spark
from tests.slow.processes import BIN, kill, run, started
from tests.workflows.helpers import planted_rows

ROWS = planted_rows()[:200]


def test_a_query_over_a_hive_table_gives_a_table_that_spark_sql_reads_and_a_kill_leaves_it(tmp_path):
    def spark_sql(statements):
        said = run([BIN / "spark-sql", "-S", "--conf=spark.ui.enabled=false", "-e", statements], tmp_path / "sql.log")
        return sorted(tuple(line.split("\t")[1:]) for line in said.splitlines() if line.startswith("row\t"))

    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/part").write_text("".join(f"{row['id']}\t{row['text']}\n" for row in ROWS))
    layout = f"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t' LOCATION '{tmp_path}/rows'"
    spark_sql(f"CREATE DATABASE shop; CREATE EXTERNAL TABLE shop.reviews (id string, body string) {layout}")
    model = hartm_spark.fit(ROWS, 3, passes=2)
    model.save(tmp_path / "model")

    transform = [BIN / "hartm", "transform", tmp_path / "model", "--out-table", "shop.topics", "--overwrite", "--query"]
    query = "SELECT id, body AS text FROM shop.reviews"
    run([*transform, f"{query} LIMIT 5"], tmp_path / "log")
    with started([*transform, f"{query} WHERE id != 'd0'", "--remote", "local[2]"], tmp_path / "log") as on_connect:
        on_connect.says("Read 199 documents")
        sockets = [one for child in on_connect.process.children() for one in child.net_connections("tcp")]
        assert {one.laddr.ip.removeprefix("::ffff:") for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
        on_connect.finish()
    with started([*transform, f"{query} LIMIT 9"], tmp_path / "log") as second:
        second.until(lambda: list(tmp_path.glob("spark-warehouse/shop.db/topics_hartm_*")))
        kill(second.process)

    expected = model.label(ROWS[1:])
    assert spark_sql("SELECT 'row', id, name_1 FROM shop.topics") == sorted(
        zip(expected.id, expected.name_1, strict=True)
    )
