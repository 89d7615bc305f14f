"""A kill leaves the disk as it is at that moment. So these tests stop before each file operation, and look."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from hartm_spark.paths import current, on_local_disk
from hartm_spark.training.updating import UpdateLimits
from hartm_spark.workflows import train
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.training_run import Target
from tests.publishing.helpers import pointer, publish, runs
from tests.workflows.helpers import contents, opened

OPERATIONS = (io.open, os.open, os.mkdir, os.rename, os.replace, os.link, os.unlink, os.remove, os.rmdir)


@contextmanager
def before_each_operation(look):
    sys.setprofile(lambda _, event, function: look() if event == "c_call" and function in OPERATIONS else None)
    try:
        yield
    finally:
        sys.setprofile(None)


def test_a_kill_at_any_point_of_an_update_leaves_the_current_model_and_a_whole_output(made, root):
    model = publish(made / "first", root)
    out = shutil.copytree(made / "sibling", root / "next")
    before = pointer(root), contents(model)
    outputs = []

    def look():
        assert (pointer(root), contents(model)) == before
        outputs.append(contents(Path(current(on_local_disk(out)).path)))

    request = Request([str(made / "second.jsonl")], [{"passes": 1}])
    with before_each_operation(look):
        train.update(open_model(str(root)), request, UpdateLimits(), Target(str(out), overwrite=True))
    look()
    old, new = outputs.count(contents(made / "sibling")), outputs.count(contents(out))
    assert old > 20
    assert old + new == len(outputs)


def test_a_kill_at_any_point_of_publishing_leaves_a_whole_model_and_the_next_run_tidies_up(made, root, tmp_path):
    publish(made / "first", root)
    whole = [contents(made / name) for name in ("first", "second")]
    seen, stages = [], {}

    def look():
        seen.append(whole.index(contents(Path(pointer(root)["model"]))))
        # One copy for each stage: what lies in the root, and in each run, and whether each model has begun to go.
        stage = (*root.glob("*"), *root.glob("runs/*/*"), *root.glob("runs/2*/model/[em]*"), seen[-1])
        if stage not in stages:
            stages[stage] = shutil.copytree(root, tmp_path / f"killed-{len(stages)}")

    with before_each_operation(look):
        publish(made / "second", root, keep=1)
    assert seen == sorted(seen)
    assert min(seen.count(0), seen.count(1)) > 20
    for killed in stages.values():
        publish(made / "second", killed, keep=1)
        assert runs(killed) == {pointer(killed)["version"]}
        assert contents(open_folder(killed)) == whole[1]


def open_folder(root):
    return Path(open_model(str(root)).folder.path)


@pytest.mark.slow
def test_of_two_publishers_at_once_one_wins_and_its_model_is_whole(made, tmp_path):
    names = ("first", "second", "sibling")
    command = [sys.executable, "-m", "tests.publishing.racers", tmp_path, *(made / name for name in names)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=Path(__file__).parents[2])
    rounds = [[int(code) for code in line.split()] for line in done.stdout.splitlines()]
    assert len(rounds) == 4, done.stderr
    for number, codes in enumerate(rounds):
        assert codes in ([0, 2], [2, 0], [0, -9], [2, -9])
        winner = made / ("second" if codes[0] == 0 else "sibling")
        assert opened(tmp_path / str(number)).version == opened(winner).version
        assert contents(open_folder(tmp_path / str(number))) == contents(winner)
