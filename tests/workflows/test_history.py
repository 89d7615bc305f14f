"""After any chain of updates, the table has each document once."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hartm_spark
from hartm_spark.paths import on_local_disk
from hartm_spark.storage import documents as stored
from tests.workflows.helpers import as_model, assert_same_model, opened, planted_rows, write_rows

ROWS = [
    {"id": f"d{number}", "text": row["text"], "tags": row["tags"], "date": f"{1990 + number // 20}-06-01"}
    for number, row in enumerate(planted_rows()[:400])
]
QUICK = {"passes": 2}


def fit(rows, **settings):
    return hartm_spark.fit(rows, 3, **QUICK, **settings)


def without_ids(rows):
    return [{key: value for key, value in row.items() if key != "id"} for row in rows]


def counts(model):
    return {(row.modality, row.token): (row.count, row.documents) for row in model.table("vocabulary").itertuples()}


def told(model):
    return model._hierarchy.record.update.documents.model_dump(exclude_defaults=True)


def ids(model):
    return sorted(model.table("documents")["id"])


@pytest.fixture(scope="module")
def first():
    return fit(ROWS[:100], date_column="date")


@pytest.mark.parametrize("rows", [ROWS, without_ids(ROWS)], ids=["ids", "no ids"])
def test_overlapping_batches_give_the_table_and_the_counts_of_one_run(rows):
    settings = {"min_df": 8, "modalities": {"tags": {"min_df": 40}}}
    model = fit(rows[:160], **settings | {"modalities": {"tags": {"min_df": 20}}}, date_column="date")
    for start in range(100, 400, 100):
        model = model.update(rows[start : start + 160], new_topics=0, **settings)
    whole = fit(rows, **settings, date_column="date")
    assert counts(model) == counts(whole)
    assert sorted(model.table("documents")["snippet"]) == sorted(whole.table("documents")["snippet"])
    assert told(model) == {"added": 40, "again": 60, "total": 400}
    assert model.compare().groupby("topic")["documents"].sum().tolist() == [400] * 3


def test_giving_the_old_inputs_relabels_the_past_and_changes_no_topic(first):
    second = first.update(ROWS[100:200])
    versions = Counter(second.table("documents")["labelled_by"])
    assert versions == {first._hierarchy.version: 100, second._hierarchy.version: 100}
    third = second.update(ROWS[199::-1])
    assert_same_model(third._hierarchy, second._hierarchy)
    assert Counter(third.table("documents")["labelled_by"]) == {second._hierarchy.version: 200}


@pytest.mark.parametrize("rows", [ROWS, without_ids(ROWS)], ids=["ids", "no ids"])
def test_old_inputs_that_overlap_each_other_are_given_again_at_once(rows, tmp_path):
    files = [write_rows(tmp_path / f"{start}.jsonl", rows[start : start + 60]) for start in (0, 40)]
    second = fit(files[0]).update(files[1])
    third = second.update(files)
    assert_same_model(third._hierarchy, second._hierarchy)
    assert Counter(third.table("documents")["labelled_by"]) == {second._hierarchy.version: 100}


def test_a_new_document_that_is_given_twice_counts_once_with_its_later_date(first):
    model = first.update([ROWS[200], ROWS[200] | {"date": "2005-01-01"}, ROWS[200], ROWS[201]])
    assert counts(model) == counts(first.update(ROWS[200:202]))
    assert str(model.table("documents").set_index("id").loc["d200", "date"]) == "2005-01-01"


def test_a_known_id_with_a_new_text_replaces_its_row(first):
    model = first.update([ROWS[300] | {"id": "d7"}, ROWS[8] | {"date": "2001-01-01"}])
    table = model.table("documents").set_index("id")
    assert ROWS[300]["text"].startswith(table.loc["d7", "snippet"])
    assert str(table.loc["d8", "date"]) == "2001-01-01"
    assert told(model) == {"replaced": 1, "again": 1, "total": 100}
    assert len(table) == 100


def test_a_corrected_text_outlasts_the_old_inputs(first):
    corrected = ROWS[300] | {"id": "d7"}
    second = first.update([corrected])
    third = second.update([*ROWS[:100], corrected])
    assert told(third) == {"again": 101, "total": 100}
    assert corrected["text"].startswith(third.table("documents").set_index("id").loc["d7", "snippet"])
    reverted = third.update([ROWS[7]])
    assert told(reverted) == {"replaced": 1, "total": 100}
    assert counts(reverted) == counts(second)


def test_documents_may_lose_or_gain_their_ids(first):
    model = first.update(without_ids(ROWS[90:120]))
    assert told(model) == {"added": 20, "again": 10, "total": 120}
    model = model.update(ROWS[95:130])
    assert told(model) == {"added": 10, "again": 25, "total": 130}
    assert ids(model) == sorted(row["id"] for row in ROWS[:130])
    assert told(model.forget("d3").update(without_ids(ROWS[:10]))) == {"again": 9, "total": 129}


def test_a_model_without_its_first_rows_does_not_count_that_input_twice(first):
    second = as_model(first._hierarchy).update(ROWS[100:120])
    third = second.update(ROWS[:100])
    assert counts(third) == counts(second)
    assert ids(third) == sorted(row["id"] for row in ROWS[:120])


def test_a_known_text_under_a_new_id_is_a_new_document(first):
    model = first.update([row | {"id": f"again {row['id']}"} for row in ROWS[:100]])
    assert told(model) == {"added": 100, "total": 200}


def test_an_id_that_several_documents_have_replaces_none_of_them():
    model = fit([*ROWS[:50], ROWS[50] | {"id": "d0"}])
    model = model.update([ROWS[51] | {"id": "d0"}, ROWS[1], ROWS[52] | {"id": "d1"}])
    assert [ids(model).count(name) for name in ("d0", "d1")] == [3, 2]


def test_derived_ids_identify_nothing(hartm, tmp_path):
    batch = tmp_path / "batch.jsonl"
    hartm("train", write_rows(batch, without_ids(ROWS[:50])), "--out", tmp_path / "a", "--levels", 3, "--passes", 2)
    hartm("prepare", write_rows(batch, without_ids(ROWS[40:90])), "--out", tmp_path / "corpus")
    hartm("update", tmp_path / "a", tmp_path / "corpus", "--out", tmp_path / "b")
    snippets = pq.read_table(tmp_path / "b/documents")["snippet"].to_pylist()
    assert len(snippets) == len(set(snippets)) == 90


@pytest.mark.parametrize(
    ("long", "thanks", "rows"),
    [(slice(50, 100), 2, 5), (slice(0, 100), 2, 3), (slice(20, 70), 3, 3), (slice(20, 70), 4, 4)],
    ids=["other people's", "fewer again", "all again", "one more"],
)
def test_a_short_answer_without_an_id_comes_again_only_with_the_longer_texts(long, thanks, rows):
    texts = [row["text"] for row in ROWS]
    model = fit([*texts[:50], *["thanks"] * 3]).update([*texts[long], *["thanks"] * thanks])
    assert model.table("documents")["snippet"].tolist().count("thanks") == rows
    assert counts(model)["text", "thanks"] == (rows, rows)


def test_new_documents_without_words_among_known_ones_get_their_rows(first):
    assert ids(first.update([*ROWS[:5], {"id": "blank", "text": ""}])) == sorted([*ids(first), "blank"])


@pytest.mark.parametrize("rows", [ROWS, without_ids(ROWS)], ids=["ids", "no ids"])
def test_a_document_that_an_edit_has_only_labelled_is_counted_by_the_next_update(rows):
    edited = fit(rows[:60]).edit(rows[40:80], merge=[["L1T1", "L1T2"]])
    model = edited.update(rows[:80])
    assert told(model) == {"added": 20, "again": 60, "total": 80}
    assert told(model.update(rows[:80])) == {"again": 80, "total": 80}


def test_keep_years_drops_old_rows_for_good_and_is_remembered(first):
    slip = ROWS[399] | {"date": "9999-01-01"}
    second = first.update([*ROWS[100:140], slip, {"id": "undated", "text": ROWS[0]["text"]}], keep_years=3)
    assert ids(second) == sorted([row["id"] for row in [*ROWS[80:140], slip]] + ["undated"])
    third = second.update(ROWS[:160])
    assert told(third) == {"added": 20, "again": 40, "expired": 20, "total": 62}
    assert len(ids(third)) == 62
    with pytest.raises(hartm_spark.InputError, match="keep_years needs date_column"):
        fit(ROWS[:50]).update(ROWS[50:60], keep_years=1)


def test_all_old_rows_may_expire_at_once(first):
    model = first.update(ROWS[300:], keep_years=5)
    assert ids(model) == sorted(row["id"] for row in ROWS[300:])
    assert set(model.table("documents")["status"]) == {"ok"}
    assert all(np.isfinite(level.phi()).all() for level in model.levels)


def test_columns_may_come_and_go(first):
    model = first.update([row | {"desk": "new"} for row in ROWS[100:110]], keep_columns=["desk"])
    table = model.update([{"id": "x", "text": ROWS[110]["text"]}]).table("documents")
    assert (len(table), table["desk"].count(), table["date"].count()) == (111, 10, 110)


@pytest.mark.parametrize("index", [np.arange(20)[::-1] * 3, pd.MultiIndex.from_product([range(4), range(5)])])
def test_a_frame_can_still_be_joined_to_its_rows(first, index):
    frame = pd.DataFrame(ROWS[90:110], index=index)
    labels = first.update(frame).label()
    assert len(labels) == 110
    assert frame.assign(found=labels["id"])["found"].tolist() == frame["id"].tolist()


def test_passages_follow_their_documents():
    model = fit(ROWS[:60], passage_length=30).update([*ROWS[50:80], ROWS[300] | {"id": "d0"}])
    whole = fit([ROWS[300] | {"id": "d0"}, *ROWS[1:80]], passage_length=30)
    assert sorted(model.table("passages")["snippet"]) == sorted(whole.table("passages")["snippet"])


def test_each_folder_is_whole_and_small_files_are_joined(first, hartm, tmp_path, monkeypatch):
    monkeypatch.setattr("hartm_spark.engines.joined_table._MOST_SMALL_FILES", 2)
    first.save(tmp_path / "0")
    for number, rows in enumerate([ROWS[100:110], ROWS[110:120], ROWS[115:130], ROWS[130:140]], 1):
        old = tmp_path / str(number - 1)
        hartm("update", old, write_rows(tmp_path / "new.jsonl", rows), "--out", tmp_path / str(number))
        for file in old.glob("documents/*"):
            file.write_bytes(b"shredded")
        shutil.rmtree(old)
    assert ids(hartm_spark.load(tmp_path / "4")) == sorted(row["id"] for row in ROWS[:140])
    assert len(list(tmp_path.glob("4/documents/*.parquet"))) == 2


def test_a_long_table_is_cut_into_files(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_FILE_ROWS", 4)
    parts = [pa.table({"id": [str(number)] * 2}) for number in range(5)]
    stored.write_parquet(parts, parts[0].schema, on_local_disk(tmp_path))
    assert [pq.read_metadata(file).num_rows for file in sorted(tmp_path.glob("*.parquet"))] == [4, 4, 2]
    assert pq.read_table(tmp_path) == pa.concat_tables(parts)


def test_a_model_that_becomes_private_loses_the_old_rows_texts(first, hartm, tmp_path):
    first.save(tmp_path / "a")
    source = write_rows(tmp_path / "new.jsonl", ROWS[90:120])
    hartm("update", tmp_path / "a", source, "--out", tmp_path / "b", "--set", "keep_text=false")
    for file in tmp_path.glob("b/documents/*.parquet"):
        assert "snippet" not in pq.read_schema(file).names
    assert pq.read_table(tmp_path / "b/documents").num_rows == 120
    assert set(opened(tmp_path / "b").memory) == {"first_words", "named_words"}


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3"])
def test_the_rows_of_a_released_model_are_kept_and_matched(name, hartm, tmp_path):
    kept = Path(__file__).parents[1] / "storage" / name / "model"
    old = pq.read_table(kept / "documents").to_pylist()
    rows = [{"id": row["id"], "text": row["snippet"]} for row in old[:5]]
    rows += [{"id": old[5]["id"], "text": old[0]["snippet"] + " more"}, {"id": "fresh", "text": old[0]["snippet"]}]
    source = write_rows(tmp_path / "new.jsonl", rows)
    hartm("update", kept, source, "--out", tmp_path / "a")
    model = hartm_spark.load(tmp_path / "a")
    assert told(model) == {"added": 1, "again": 5, "replaced": 1, "total": len(old) + 1}
    assert Counter(model.table("documents")["labelled_by"])[opened(kept).version] == len(old) - 6
    again = model.update([{"id": row["id"], "text": row["snippet"]} for row in old[6:]])
    assert told(again) == {"again": len(old) - 6, "total": len(old) + 1}
    assert ids(again) == ids(model)
