import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import hartm_spark
from hartm_spark.corpus.passages import cut
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import parse_settings
from tests.planted import hellinger, plant
from tests.workflows.helpers import write_rows

BOOKS = 6


@pytest.fixture(scope="module")
def planted():
    return plant(shape=(4,), documents=BOOKS * 20, length=300)


@pytest.fixture(scope="module")
def books(planted):
    """Every book has chapters on all four subjects."""
    chapters = [row["text"] for row in planted.rows()]
    return [{"id": f"book {book}", "text": ". ".join(chapters[book::BOOKS])} for book in range(BOOKS)]


def distance(model, planted):
    """From the planted topic that was found worst to the nearest of the model's."""
    phi = np.zeros_like(planted.leaves)
    phi[[planted.tokens.index(token) for token in model.tokens()]] = model.levels[0].phi()
    return max(hellinger(phi, leaf[:, None]).min() for leaf in planted.leaves.T)


def test_whole_books_hide_the_subjects_and_a_warning_names_the_cure(books, planted, caplog):
    assert distance(hartm_spark.fit(books, 4, phrases=False), planted) > 0.25
    assert "passage_length" in caplog.text


def test_passages_find_them_and_books_keep_one_row(books, planted, tmp_path, caplog):
    model = hartm_spark.fit(books, 4, passage_length=300, phrases=False)
    assert distance(model, planted) < 0.1
    assert "passage_length" not in caplog.text
    assert model.table("documents")["id"].tolist() == [book["id"] for book in books]
    assert model.transform(books)[0].shape == (BOOKS, 4)

    model.save(tmp_path / "model")
    passages = hartm_spark.load(tmp_path / "model").table("passages")
    second = passages[passages["id"] == "book 1"]
    assert second["passage"].tolist() == list(range(1, 21))
    assert second["first_word"].tolist() == list(range(1, 6000, 300))
    assert second["snippet"].iloc[1].split()[:5] == books[1]["text"].split()[300:305]
    assert len({(path[0], label) for path, label in zip(second["path"], planted.labels[1::BOOKS], strict=True)}) == 4


def test_an_update_cuts_as_the_model_did(books):
    updated = hartm_spark.fit(books[:4], 4, passage_length=300).update(books[4:])
    assert (len(updated.table("documents")), len(updated.table("passages"))) == (6, 120)


def test_no_word_is_lost_and_tags_go_to_every_passage():
    rows = [{"text": "aa bb cc, " * 11, "tags": ["red"]}, {"text": "", "tags": []}, {"text": "dd ee", "tags": ["blue"]}]
    [batch] = from_documents(rows, parse_settings({"modalities": {"tags": None}}))
    passages = cut(batch, 10)
    tags = passages.fields["tags"]
    assert np.diff(passages.fields[""].offsets).tolist() == [12, 10, 11, 0, 2]
    assert tags.tokens.take(tags.ids).to_pylist() == ["red", "red", "red", "blue"]


def test_spark_cuts_and_cleans_as_memory_does(books, hartm, spark, tmp_path):
    notice = "This Copy of the Book is lent on condition that you return it in Hong Kong"
    rows = [
        {"id": f"{part} {book['id']}", "text": f"{book['text'][part * 9000 :][:9000]}. {notice}"}
        for book in books
        for part in range(2)
    ]
    source = write_rows(tmp_path / "books.jsonl", rows)
    for engine in ("memory", "spark"):
        hartm(
            "train",
            source,
            "--levels",
            4,
            "--set",
            "passage_length=100",
            "--engine",
            engine,
            "--out",
            tmp_path / engine,
        )
    stored = [json.loads((tmp_path / engine / "model.json").read_text()) for engine in ("memory", "spark")]
    assert stored[0]["checksums"] == stored[1]["checksums"]
    assert stored[1]["read"]["boilerplate"] == {notice.lower(): 12}
    order = [("id", "ascending"), ("passage", "ascending")]
    tables = [
        pq.read_table(tmp_path / engine / "passages").sort_by(order).to_pylist() for engine in ("memory", "spark")
    ]
    assert tables[0] == tables[1]
    assert len(tables[0]) == 12 * 13
