import json
import os
import subprocess
import sys

import numpy as np
import pytest

import hartm_spark
from hartm_spark.paths import LocalDisk, Location
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage.outputs import Output
from hartm_spark.tree.edges import edges_of
from tests.planted import plant

ROWS = list(plant(documents=200).rows())


@pytest.fixture(scope="module")
def model():
    return hartm_spark.fit(ROWS, [3, 9], modalities={"tags": 0.1}, theta_smoothing=0.1, background_topics=1)


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_loaded_model_gives_the_same_answers(model, saved):
    loaded = hartm_spark.load(saved)
    assert (loaded.modalities, loaded.tokens("tags")) == (["text", "tags"], model.tokens("tags"))
    for found, expected in zip(loaded.transform(ROWS), model.transform(ROWS), strict=True):
        assert np.array_equal(found, expected)
    for found, expected in zip(loaded._hierarchy.levels, model._hierarchy.levels, strict=True):
        assert found.topics == expected.topics
        assert np.array_equal(found.n_wt, expected.n_wt)
        assert np.array_equal(edges_of(found), edges_of(expected))


def test_loading_and_transforming_never_import_spark(saved):
    code = "import sys, hartm_spark as h; h.load(sys.argv[1]).transform(['x']); sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, saved], check=False).returncode == 0


@pytest.mark.parametrize("damage", [os.remove, lambda file: file.write_bytes(file.read_bytes()[:-9])])
def test_a_missing_or_cut_file_is_named(saved, damage):
    files = [file for file in saved.rglob("*") if file.is_file() and file.suffix != ".html"]
    files = [file for file in files if file.parent.name != "documents"]  # That table is read only when asked for.
    assert len(files) > 10
    for file in files:
        whole = file.read_bytes()
        damage(file)
        with pytest.raises(hartm_spark.InputError, match=file.name):
            hartm_spark.load(saved)
        file.write_bytes(whole)


def test_a_newer_format_is_refused(saved):
    (saved / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(hartm_spark.InputError, match="upgrade"):
        hartm_spark.load(saved)


def test_only_a_model_is_replaced_and_only_when_asked(model, saved):
    with pytest.raises(hartm_spark.InputError, match="overwrite=True"):
        model.save(saved)
    with pytest.raises(hartm_spark.InputError, match="not replaced"):
        model.save(saved.parent, overwrite=True)
    hartm_spark.fit(ROWS, 2).save(saved, overwrite=True)
    assert len(hartm_spark.load(saved).levels) == 1
    assert [path.name for path in saved.parent.iterdir() if path.is_dir()] == ["model"]


def test_a_failed_save_leaves_the_old_model_and_nothing_else(saved, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    other = hartm_spark.fit(ROWS, 2)
    monkeypatch.setattr(storage, "write_topics", full)
    with pytest.raises(OSError, match="No space"):
        other.save(saved, overwrite=True)
    assert len(hartm_spark.load(saved).levels) == 2
    assert [path.name for path in saved.parent.iterdir() if path.is_dir()] == ["model"]


def test_a_kill_between_the_two_renames_leaves_the_old_model_readable(saved):
    saved.rename(saved.with_name(".model.previous"))
    assert len(hartm_spark.load(saved).levels) == 2


def test_a_store_without_atomic_renames_takes_new_paths_only(model, tmp_path):
    class Store(LocalDisk):
        renames_atomically, mv = False, None

    output = Output(Location(Store(), str(tmp_path / "model")), storage.MODEL_FOLDER, overwrite=True)
    with output.staged() as (_, local):
        storage.write_model(model._hierarchy, local)
    assert hartm_spark.load(output.folder.path).tokens() == model.tokens()
    with pytest.raises(hartm_spark.InputError, match="choose a new path"):
        output.check()
