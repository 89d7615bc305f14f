"""Reading a table's files gives the answers of its rows in memory, however the files are cut."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hartm_spark.analysis.comparison import compare
from hartm_spark.analysis.typical import members
from hartm_spark.engines import tables
from hartm_spark.engines.tables import LocalTable, MemoryTable
from hartm_spark.errors import InputError
from tests.views import handmade

MODEL = handmade.hierarchy()


@pytest.fixture(scope="module")
def rows():
    return handmade.labelled(MODEL, handmade.rows())


@pytest.mark.parametrize("group_rows", [1, 4, 100])
@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, {"use_compliant_nested_type": False}])
def test_row_groups_of_any_size_give_the_same_answers(rows, tmp_path, monkeypatch, group_rows, options):
    monkeypatch.setattr(tables, "BATCH_ROWS", 6)
    parts = {str(tmp_path / name): part for name, part in {"a": rows[:15], "b": rows[:0], "c": rows[15:]}.items()}
    for file, part in parts.items():
        pq.write_table(part, file, group_rows, **options)
    stored, in_memory = LocalTable(list(parts)), MemoryTable(rows)
    assert members(MODEL, stored, 3) == members(MODEL, in_memory, 3)
    for by in ("date", "tags"):
        assert compare(MODEL, stored, by).as_json()["topics"] == compare(MODEL, in_memory, by).as_json()["topics"]


def test_a_topic_that_the_model_lacks_is_refused_by_name(rows, tmp_path):
    paths = pa.array([["L1T1", "L2T9"]] * len(rows))
    pq.write_table(rows.set_column(rows.column_names.index("path"), "path", paths), tmp_path / "a")
    with pytest.raises(InputError, match="has topic L2T9"):
        members(MODEL, LocalTable([str(tmp_path / "a")]), 3)
