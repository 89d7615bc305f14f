import os

import pytest

from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.readers import objects as in_memory
from hartm_spark.settings import parse_settings
from hartm_spark.storage.checkpoints import StoredCheckpoints
from hartm_spark.storage.paths import on_local_disk
from hartm_spark.training import hierarchy as training
from hartm_spark.training import updating
from hartm_spark.training.progress import Progress
from tests.workflows.helpers import assert_same_model, planted_rows, summary, write_rows

ROWS = planted_rows()[:400]


class Killed(BaseException):
    pass


class DiesInLevel2(Progress):
    def level_started(self, number, *_):
        if number == 2:
            raise Killed


def run(folder, rows=ROWS, progress=None, old=None, **settings):
    parsed = parse_settings({"levels": [3, 9], "passes": 3} | settings)
    collection, progress = MemoryCollection(in_memory.from_documents(rows, parsed)), progress or Progress()
    checkpoints = StoredCheckpoints(on_local_disk(folder / "model"))
    if old:
        return updating.update(
            old, collection, parsed, updating.UpdateLimits(), progress, checkpoints
        ), checkpoints.resumed
    return training.train(collection, parsed, progress, None, checkpoints), checkpoints.resumed


@pytest.fixture
def killed(tmp_path):
    with pytest.raises(Killed):
        run(tmp_path / "killed", progress=DiesInLevel2())
    return tmp_path / "killed"


def test_a_resumed_run_gives_the_unbroken_model_whatever_the_documents_order(killed, tmp_path):
    model, resumed = run(killed, ROWS[::-1])
    assert resumed == [1]
    assert_same_model(model, run(tmp_path)[0])


def test_an_update_resumes_too(tmp_path):
    old, rows = run(tmp_path / "old")[0], planted_rows()[400:600]
    with pytest.raises(Killed):
        run(tmp_path / "killed", rows, DiesInLevel2(), old)
    model, resumed = run(tmp_path / "killed", rows, old=old)
    assert resumed == [1]
    assert_same_model(model, run(tmp_path, rows, old=old)[0])


def traded(rows):
    """Two documents trade their first words, which leaves every word's total as it was."""
    (a, rest_a), (b, rest_b) = (row["text"].split(" ", 1) for row in rows[:2])
    return [{"text": f"{b} {rest_a}"}, {"text": f"{a} {rest_b}"}, *rows[2:]]


@pytest.mark.parametrize("change", [{"seed": 2}, {"passes": 4}, {"min_df": 30}, {"rows": traded(ROWS)}])
def test_changed_input_or_settings_start_afresh(killed, tmp_path, change):
    model, resumed = run(killed, **change)
    assert resumed == []
    assert len(os.listdir(killed / ".model.checkpoints")) == 2
    assert_same_model(model, run(tmp_path, **change)[0])


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-99], lambda d: d[:9000] + b"oops" + d[9004:]])
def test_a_damaged_checkpoint_is_trained_again(killed, tmp_path, damage):
    (file,) = (killed / ".model.checkpoints").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    model, resumed = run(killed)
    assert resumed == []
    assert_same_model(model, run(tmp_path)[0])


def test_the_command_resumes_says_so_in_its_summary_and_leaves_only_the_model(hartm, killed, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [row | {"id": "twice"} for row in ROWS[:2]] + ROWS[2:])
    said = hartm("train", source, "--out", killed / "model", "--levels", "3,9", "--passes", 3).err
    assert "Level 1: resumed" in said
    assert os.listdir(killed) == ["model"]
    run = summary(killed / "model")
    assert [(level["topics"], level["resumed"]) for level in run["levels"]] == [(3, True), (9, False)]
    assert run["levels"][1]["perplexity"] < run["levels"][0]["perplexity"]
    assert (run["command"], run["inputs"], run["read"]["documents"]) == ("train", [str(source)], 400)
    assert list(run["seconds"]) == ["read", "train", "label", "write", "total"]
    assert "1 ids are repeated" in run["warnings"][0]


def test_an_update_does_not_resume_from_the_same_texts_with_other_weights(tmp_path):
    old = run(tmp_path / "old")[0]
    a, b = planted_rows()[400:402]
    # Two texts' words are cut up in two ways, so each word's total stays the same while the weights change places.
    texts = [a["text"], b["text"], f"{a['text']} {b['text']}"]
    one, other = ([{"text": t, "w": w} for t, w in zip(texts, ws, strict=True)] for ws in ((1, 1, 2), (2, 2, 1)))
    with pytest.raises(Killed):
        run(tmp_path, one, DiesInLevel2(), old, weight_column="w")
    assert run(tmp_path, other, old=old, weight_column="w")[1] == []
