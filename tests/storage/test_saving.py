import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.paths import LocalDisk, Location, on_local_disk
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage.outputs import Output
from tests.workflows.helpers import contents, opened, planted_rows


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Folders of models with 2, 3 and 4 topics."""
    folder = tmp_path_factory.mktemp("models")
    for topics in (2, 3, 4):
        hartm_spark.fit(planted_rows()[:100], [topics], passes=1).save(folder / str(topics))
    return [folder / str(topics) for topics in (2, 3, 4)]


def saver(*arguments):
    command = [sys.executable, Path(__file__).with_name("saver.py"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    return [[int(word) for word in line.split()] for line in done.stdout.splitlines()]


@pytest.mark.slow
def test_a_kill_at_any_step_of_saving_leaves_the_old_model_or_the_new(models, tmp_path):
    *kills, unbroken = saver("kill", *models[:2], tmp_path / "out")
    assert unbroken == [0, 3]
    assert len(kills) > 20
    found = [topics for _, topics in kills]
    assert found == sorted(found)
    assert set(found) == {2, 3}


@pytest.mark.slow
def test_of_two_runs_aimed_at_one_output_a_winners_model_is_left_whole(models, tmp_path):
    for first, second, topics in saver("race", *models, tmp_path / "out"):
        assert {first, second} <= {0, 2}
        assert topics in ([size for size, code in ((3, first), (4, second)) if code == 0] or [2])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("file", ["vocabulary.parquet", "topics.parquet", "model.json"])
def test_a_full_disk_leaves_the_old_model_whole(models, tmp_path, file):
    hartm_spark.load(models[0]).save(out := tmp_path / "out")
    before = contents(out)

    def save():
        with Output(on_local_disk(out), storage.MODEL_FOLDER, True).staged() as (_, local):
            (local / file).symlink_to("/dev/full")
            storage.write_model(opened(models[1]), local)

    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        save()
    assert contents(out) == before
    assert os.listdir(tmp_path) == ["out"]


class ObjectStore(LocalDisk):
    renames_atomically = False


def test_on_a_store_without_renames_the_second_run_is_turned_away(models, tmp_path, monkeypatch):
    output = Output(Location(ObjectStore(), str(tmp_path / "out")), storage.MODEL_FOLDER, False)
    with output.staged() as (_, local):
        with pytest.raises(InputError, match="another run"):
            output.check()
        monkeypatch.setattr(Output, "check", lambda _: None)  # It may have looked a moment earlier.
        with pytest.raises(InputError, match="another run"), output.staged():
            pass
        storage.write_model(opened(models[0]), local)
    assert contents(tmp_path / "out").keys() == {name for name in contents(models[0]) if "documents" not in name.parts}
