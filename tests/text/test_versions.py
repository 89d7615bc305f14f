"""A model or a corpus keeps the tokeniser that it was made with."""

import json
import shutil
from pathlib import Path

import pytest

import hartm_spark
from tests.workflows.helpers import write_rows

KEPT = Path(__file__).parents[1] / "storage/format-1/model"
ROWS = [{"title": "Oak", "text": "C++ informa-\ntion"}, {"title": "Elm", "text": "tea cup"}]
OLD_WORDS = ["cup", "informa", "tea", "tion"]


@pytest.fixture
def old_corpus(hartm, tmp_path):
    """As the first release wrote it: its reading settings name no tokeniser."""
    source = write_rows(tmp_path / "rows.jsonl", ROWS)
    hartm("prepare", source, "--title-column", "title", "--set", "tokenizer=1", "--out", tmp_path / "corpus")
    manifest = json.loads((tmp_path / "corpus/_corpus.json").read_text())
    assert manifest["reading"].pop("tokenizer") == manifest["tokenizer"] == 1
    (tmp_path / "corpus/_corpus.json").write_text(json.dumps(manifest))
    return tmp_path / "corpus"


def test_a_model_of_the_first_release_reads_text_its_own_way(tmp_path):
    model = hartm_spark.load(shutil.copytree(KEPT, tmp_path / "model"))
    word = model.tokens()[model.levels[0].phi()[:, 0].argmax()]
    broken = f"{word[:3]}-\n{word[3:]}"
    assert model.label([word, broken])["status"].tolist() == ["ok", "no_known_words"]
    assert model.transform([broken])[0].tolist() == model.transform([""])[0].tolist()
    with pytest.raises(hartm_spark.InputError, match="none of the words"):
        model.similar(text=broken)

    model.update([f"{word} informa-\ntion"] * 3).save(tmp_path / "updated")
    updated = hartm_spark.load(tmp_path / "updated")
    assert {"informa", "information"} & set(updated.tokens()) == {"informa"}
    assert updated.label([broken])["status"].tolist() == ["no_known_words"]
    with pytest.raises(hartm_spark.InputError, match="tokenizer=1"):
        model.update([word], tokenizer=2)


def test_an_old_corpus_passes_its_tokeniser_on(hartm, old_corpus, tmp_path):
    hartm("train", old_corpus, tmp_path / "rows.jsonl", "--levels", 1, "--out", tmp_path / "model")
    model = hartm_spark.load(tmp_path / "model")
    assert sorted(model.tokens()) == OLD_WORDS
    assert model.label(ROWS[:1])["status"].tolist() == ["ok"]


def test_a_new_model_takes_an_old_corpus_with_a_warning(hartm, old_corpus, tmp_path):
    hartm_spark.fit(ROWS, 1).save(tmp_path / "model")
    assert "tokenizer=2" in hartm("transform", tmp_path / "model", old_corpus, "--out", tmp_path / "table").err
