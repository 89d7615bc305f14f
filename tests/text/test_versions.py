"""A model or a corpus keeps the tokeniser that it was made with."""

import json
import shutil
from pathlib import Path

import pytest

import hartm_spark
from hartm_spark.workflows.deployment.scheduled import prepare_interval
from hartm_spark.workflows.documents import prepare
from hartm_spark.workflows.request import Request
from tests.cli.helpers import manifest
from tests.planted import plant
from tests.workflows.helpers import write_rows

KEPT = Path(__file__).parents[1] / "storage/format-1/model"
ROWS = [{"title": "Oak", "text": "C++ informa-\ntion"}, {"title": "Elm", "text": "tea cup"}]
KEPT_ROWS = list(plant(shape=(2, 2), documents=120, length=30, own_words=8).rows())
OLD_WORDS = ["cup", "informa", "tea", "tion"]


@pytest.fixture
def old_corpus(tmp_path):
    """As the first release wrote it: its reading settings name no tokeniser."""
    source = write_rows(tmp_path / "rows.jsonl", ROWS)
    request = Request([str(source)], [{"title_column": "title"}], defaults={"tokenizer": 1})
    prepare(request, str(tmp_path / "corpus"), overwrite=False)
    stored = json.loads((tmp_path / "corpus/_corpus.json").read_text())
    assert stored["reading"].pop("tokenizer") == stored["tokenizer"] == 1
    (tmp_path / "corpus/_corpus.json").write_text(json.dumps(stored))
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
    with pytest.raises(hartm_spark.InputError, match="brings its own"):
        model.update([word], tokenizer=2)


@pytest.mark.parametrize(
    "command",
    [("update",), ("add-level", "--topics", 9), ("edit", "--split", "L2T1=2"), ("edit", "--hide", "L2T1")],
    ids=["update", "add-level", "split", "edit without documents"],
)
def test_a_model_of_the_first_release_passes_its_tokeniser_on(hartm, tmp_path, command):
    inputs = [] if "--hide" in command else [write_rows(tmp_path / "rows.jsonl", KEPT_ROWS)]
    hartm(command[0], KEPT, *inputs, *command[1:], "--out", tmp_path / "new")
    assert manifest(tmp_path / "new")["reading"]["tokenizer"] == 1
    model = hartm_spark.load(tmp_path / "new")
    word = model.tokens()[model.levels[0].phi()[:, 0].argmax()]
    assert model.label([word, f"{word[:3]}-\n{word[3:]}"])["status"].tolist() == ["ok", "no_known_words"]


def test_a_scheduled_run_prepares_its_corpus_with_the_published_models_tokeniser(tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", ROWS)
    prepare_interval(Request([str(source)]), str(tmp_path / "corpus"), published=str(KEPT))
    assert json.loads((tmp_path / "corpus/_corpus.json").read_text())["tokenizer"] == 1


def test_nobody_chooses_the_tokeniser(hartm, tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", ROWS)
    refused = hartm("train", source, "--set", "tokenizer=1", "--out", tmp_path / "model", code=2)
    assert "unknown setting tokenizer" in refused.err
    with pytest.raises(hartm_spark.InputError, match="unknown setting tokenizer"):
        hartm_spark.fit(ROWS, 1, tokenizer=1)


def test_an_old_corpus_passes_its_tokeniser_on(hartm, old_corpus, tmp_path):
    hartm("train", old_corpus, tmp_path / "rows.jsonl", "--levels", 1, "--out", tmp_path / "model")
    model = hartm_spark.load(tmp_path / "model")
    assert sorted(model.tokens()) == OLD_WORDS
    assert model.label(ROWS[:1])["status"].tolist() == ["ok"]


def test_a_new_model_takes_an_old_corpus_with_a_warning(hartm, old_corpus, tmp_path):
    hartm_spark.fit(ROWS, 1).save(tmp_path / "model")
    warned = hartm("transform", tmp_path / "model", old_corpus, "--out", tmp_path / "table").err
    assert "spells a few words another way; for exact results, give the documents themselves" in warned
