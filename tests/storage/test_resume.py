import json
import os
from types import SimpleNamespace

import numpy as np
import pytest

from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.em import kernels
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.em.snapshots import Snapshot
from hartm_spark.errors import InputError
from hartm_spark.inputs import objects as in_memory
from hartm_spark.paths import on_local_disk
from hartm_spark.settings import parse_settings
from hartm_spark.storage import checkpoints as stored
from hartm_spark.storage.checkpoints import StoredCheckpoints
from hartm_spark.training import hierarchy as training
from hartm_spark.training import planning, updating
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
        ).model, checkpoints.resumed
    return training.train(collection, parsed, progress, None, checkpoints).model, checkpoints.resumed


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


class DiesAfter(Progress):
    """Counts the passes of all levels."""

    def __init__(self, passes):
        self.left = passes

    def pass_done(self, record):
        self.left -= 1
        if not self.left:
            raise Killed


@pytest.fixture
def every_pass(monkeypatch):
    monkeypatch.setattr(stored, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(stored, "_WORK_PER_WRITE", 0)


def kill(folder, passes, /, **settings):
    """Returns the file of the unfinished level."""
    with pytest.raises(Killed):
        run(folder, progress=DiesAfter(passes), **settings)
    (file,) = (folder / ".model.checkpoints").glob("passes-*")
    return file


def history_in(file):
    with np.load(file) as arrays:
        return json.loads(arrays["entry"].tobytes())["history"]


def assert_same_training(one, other):
    assert_same_model(one, other)
    for ours, theirs in zip(one.levels, other.levels, strict=True):
        untimed = {"seconds": 0, "kernel_seconds": 0}
        assert [record | untimed for record in ours.history] == [record | untimed for record in theirs.history]
        for name in ("alpha", "root", "prior"):
            assert np.array_equal(getattr(ours.inference, name, 0), getattr(theirs.inference, name, 0))
        assert np.array_equal(*(getattr(level.inference.vectors, "sums", 0) for level in (ours, theirs)))


EMBEDDED = [row | {"v": np.random.default_rng(at).normal(size=8).tolist()} for at, row in enumerate(ROWS)]
SELECTION = [{"kind": "topic_selection", "share": 0.2}, {"kind": "phi_sparsing", "share": 0.05, "after": 2}]
KINDS = {
    "offline": (5, {}),
    "top level": (1, {"background_topics": 1, "holdout": 0.1}),
    "online": (4, {"algorithm": "online", "holdout": 0.1}),
    "online, tied by theta": (4, {"algorithm": "online", "interlevel": "theta"}),
    "regularized": (5, {"regularizers": SELECTION}),
    "embedded": (4, {"rows": EMBEDDED, "embedding_column": "v", "init": "random"}),
    "lda": (1, {"model": "lda", "levels": [4], "holdout": 0.1}),
    "finished lda": (3, {"model": "lda", "levels": [4]}),
    "converged lda": (6, {"model": "lda", "levels": [4], "passes": 20, "tolerance": 0.5, "holdout": 0.1}),
    "pachinko": (2, {"model": "pachinko"}),
}


@pytest.mark.parametrize(("passes", "settings"), KINDS.values(), ids=KINDS)
def test_a_run_goes_on_from_its_last_pass(every_pass, tmp_path, passes, settings):
    settings = {"tolerance": 0} | settings
    saved = history_in(kill(tmp_path / "killed", passes, **settings))
    model, resumed = run(tmp_path / "killed", **settings)
    assert resumed == ([1] if passes == 1 else [1, 2][: len(model.levels)])
    assert model.levels[resumed[-1] - 1].history[: len(saved)] == saved  # With their times, so they did not run again.
    assert_same_training(model, run(tmp_path, **settings)[0])


@pytest.mark.parametrize("case", ["offline", "online", "update"])
def test_sparse_levels_go_on_from_a_finished_level_and_a_pass(every_pass, monkeypatch, tmp_path, case):
    monkeypatch.setattr(planning, "SPARSE_FROM", 2)
    settings = {"tolerance": 0}
    settings |= {"old": run(tmp_path / "old", ROWS[:200])[0]} if case == "update" else {"algorithm": case}
    kill(tmp_path / "killed", 4, **settings)
    model, resumed = run(tmp_path / "killed", **settings)
    assert resumed == [1, 2]
    assert all(isinstance(level.inference.phi, SparseMatrix) for level in model.levels)
    assert_same_training(model, run(tmp_path, **settings)[0])


@pytest.mark.parametrize("columns", [{}, {"embedding_column": "v"}])
def test_an_update_goes_on_from_its_last_pass(every_pass, tmp_path, columns):
    settings = {"tolerance": 0, "rows": EMBEDDED[200:], **columns}
    settings["old"] = run(tmp_path / "old", EMBEDDED[:200], embedding_column="v")[0]
    saved = history_in(kill(tmp_path / "killed", 5, **settings))
    model, resumed = run(tmp_path / "killed", **settings)
    assert resumed == [1, 2]
    assert model.levels[1].history[:2] == saved
    assert_same_training(model, run(tmp_path, **settings)[0])
    assert not list((tmp_path / "killed" / ".model.checkpoints").glob("passes-*"))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("phi", lambda phi: phi[1:]),
        ("phi", lambda phi: phi.astype(np.float64)),
        ("phi", lambda phi: phi * np.nan),
        ("phi", lambda phi: phi.astype(object)),
        ("entry", lambda _: np.frombuffer(b'{"history": [{"seconds": "one"}]}', np.uint8)),
        ("entry", lambda _: np.frombuffer(b"[]", np.uint8)),
    ],
)
def test_a_damaged_pass_is_not_resumed(every_pass, tmp_path, caplog, name, change):
    file = kill(tmp_path, 1, levels=[3])
    with np.load(file) as arrays:
        changed = dict(arrays) | {name: change(arrays[name])}
    np.savez(file, **changed)
    assert run(tmp_path, levels=[3])[1] == []
    assert "its checkpoint is damaged" in caplog.text


def test_a_kill_during_a_write_is_not_taken_for_changed_input(every_pass, tmp_path, caplog):
    scratch = kill(tmp_path, 1, levels=[3]).with_name(".scratch")
    scratch.mkdir()
    assert run(tmp_path, levels=[3])[1] == [1]
    assert "afresh" not in caplog.text
    assert not scratch.exists()


def test_passes_are_written_seldom_and_a_failed_write_warns_once(tmp_path, monkeypatch, caplog):
    written = []

    def slow_and_failing(entry, *_):
        written.append(len(entry["history"]))
        raise InputError("the disk is full")

    clock = iter([0, 0.1, 0, 5, 0, 5])  # The first write takes 0.1 s, and the others 5 s.
    monkeypatch.setattr(stored, "_write", slow_and_failing)
    monkeypatch.setattr(stored, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    snapshots = stored._StoredSnapshots(on_local_disk(tmp_path / "file"), 1, lambda: None)
    for passes in range(1, 20):
        snapshots.offer(Snapshot([{"seconds": 10.0}] * passes, {}))
    assert written == [3, 6, 16]
    assert caplog.text.count("the disk is full") == 1


def test_another_device_starts_afresh(killed, monkeypatch):
    monkeypatch.setitem(kernels.KERNELS, "stand-in", kernels.KERNELS["dense"])
    monkeypatch.setitem(kernels.KERNEL_OF_DEVICE, "cuda", "stand-in")
    assert run(killed, device="cuda")[1] == []
