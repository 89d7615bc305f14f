import json
import os
import re
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.paths import LocalDisk, Location
from hartm_spark.storage import root as storage
from hartm_spark.storage.scratch import exclusively
from hartm_spark.workflows.deployment import publish as workflow
from hartm_spark.workflows.deployment.scheduled import publish_interval
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.request import Request
from tests.publishing.helpers import as_released, pointer, publish, runs
from tests.workflows.helpers import contents, nonsense, opened, planted_rows, write_rows

DAYS = [f"2025030{day}T000000" for day in range(1, 7)]


def test_cron_writes_one_folder_every_night_and_what_it_published_stays(hartm, made, root, tmp_path):
    nightly = root / "next"
    hartm("publish", made / "first", "--root", root)
    for night in ("second", "third"):
        hartm("update", root, made / f"{night}.jsonl", "--out", nightly, "--overwrite", "--passes", 2)
        result = hartm("publish", nightly, "--root", root, "--reference", made / "reference.jsonl", "--keep", 2)
    found = pointer(root)
    assert list(found) == ["version", "model", "published", "with_stop_words"]
    assert result.out.strip() == found["model"] == str(root / "runs" / found["version"] / "model")
    assert [share is None for share in found["published"].values()] == [True, False, False]
    assert runs(root) == set(list(found["published"])[1:])

    before = contents(nightly)
    (nightly / "vocabulary.parquet").write_bytes(b"changed in place")
    shutil.rmtree(nightly)
    assert contents(Path(found["model"])) == before
    assert (root / "report.html").read_bytes() == before[Path("report.html")]
    assert opened(root.rename(tmp_path / "moved")).version == opened(made / "third").version


def test_the_gate_refuses_with_its_reasons_unless_it_is_widened_or_forced(hartm, made, root, tmp_path):
    publish(made / "first", root)
    before = contents(root)
    gated = ("--root", root, "--reference", made / "reference.jsonl")
    assert "100% of the new tokens are unknown" in hartm("publish", made / "nonsense", *gated, code=2).err
    hartm_spark.fit(made / "first.jsonl", 1, passes=1).save(tmp_path / "crude")
    assert "perplexity on the reference set rose" in hartm("publish", tmp_path / "crude", *gated, code=2).err
    hartm_spark.fit(made / "first.jsonl", 3, passes=1, max_words=20).save(tmp_path / "mute")
    assert "it lacks words" in hartm("publish", tmp_path / "mute", *gated, code=2).err
    assert contents(root) == before
    wide = ("--max-unknown-rise", 1, "--max-perplexity-rise", 9, "--max-npmi-drop", 2)
    assert "Warning" not in hartm("publish", made / "nonsense", *gated, *wide).err
    assert "published although" in hartm("publish", made / "second", *gated, "--force").err


def test_stop_words_hide_no_foreign_documents_from_the_gate_in_a_root_of_any_age(hartm, root, tmp_path):
    def padded(rows):
        """Four tokens in five are stop words."""
        return [row | {"text": row["text"].replace(" ", " of the and a ") + " of the and a"} for row in rows]

    def updated(name, rows, old_share=None):
        hartm("update", root, write_rows(tmp_path / "new.jsonl", padded(rows)), "--out", tmp_path / name, "--passes", 1)
        if old_share:  # as an earlier release recorded it
            manifest = json.loads((tmp_path / name / "model.json").read_text())
            del manifest["update"]["with_stop_words"]
            manifest["update"]["unknown_share"] = old_share
            (tmp_path / name / "model.json").write_text(json.dumps(manifest))
        return tmp_path / name

    rows = planted_rows()
    hartm_spark.fit(padded(rows[:150]), 3, passes=2, drop_boilerplate=False).save(tmp_path / "first")
    as_released(root, **{DAYS[0]: tmp_path / "first"})
    (root / "current.json").write_text(json.dumps(pointer(root) | {"published": {DAYS[0]: 0.81}}))
    gated = ("--root", root, "--reference", write_rows(tmp_path / "reference.jsonl", padded(rows[300:360])))
    refusal = hartm("publish", updated("foreign", nonsense(20) + rows[150:170]), *gated, code=2).err
    assert re.search(r"5\d% of the new tokens are unknown to the published model; 5% is usual", refusal)
    hartm("publish", updated("made earlier", rows[170:200], old_share=0.81), *gated)
    hartm("publish", updated("made now", rows[200:230]), *gated)
    assert pointer(root)["with_stop_words"] == list(pointer(root)["published"])[:2]


def _flip(file):
    data = file.read_bytes()
    file.write_bytes(data[:-12] + bytes(12))


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: (model / "model.json").unlink(),
        lambda model: _flip(model / "parameters/level-1-phi.npy"),
        lambda model: _flip(max(model.glob("documents/*.parquet"))),
        lambda model: max(model.glob("documents/*.parquet")).unlink(),
        lambda model: shutil.rmtree(model / "documents"),
    ],
)
def test_a_damaged_model_is_refused(models, root, damage):
    publish(models / "first", root)
    before = contents(root)
    damage(models / "second")
    with pytest.raises(InputError):
        publish(models / "second", root)
    assert contents(root) == before


def test_a_root_is_not_a_model_and_a_users_files_are_not_replaced(models, root):
    for wrong in (models / "first", models / "first/root", models / "second", models / "first.jsonl"):
        with pytest.raises(InputError, match=r"is a (model|file)"):
            publish(models / "first", wrong)
    root.mkdir()
    (root / "report.html").write_text("mine")
    (root / "current.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match=r"current\.json is damaged"):
        publish(models / "first", root)
    (root / "current.json").unlink()
    publish(models / "first", root)
    assert (root / "report.html").read_text() == "mine"


def test_publishing_an_earlier_version_rolls_back(hartm, made, root):
    first, second = publish(made / "first", root), publish(made / "second", root)
    assert f"To roll back, publish {first}" in hartm("publish", made / "second", "--root", root).err
    assert len(pointer(root)["published"]) == 2
    assert "is an earlier version" in hartm("publish", first, "--root", root).err
    assert opened(root).version == opened(made / "first").version
    assert (root / "report.html").read_bytes() == (first / "report.html").read_bytes()
    with pytest.raises(InputError, match="which has been rolled back"):
        publish(made / "third", root)
    assert publish(second, root) == second
    assert publish(made / "first", root) == first

    newest = publish(made / "sibling", root, keep=2)  # The version to go back to is the one that was current last.
    assert runs(root) == {first.parent.name, newest.parent.name}
    (newest / "vocabulary.parquet").unlink()
    with pytest.raises(InputError, match="the current model cannot be read"):
        publish(made / "fresh", root)
    assert publish(first, root) == first


def test_forgotten_documents_do_not_come_back(hartm, made, root, tmp_path):
    first = publish(made / "first", root)
    for what in (["--before", 2001], [planted_rows()[1]["id"]]):
        hartm("forget", root, *what, "--out", tmp_path / "next", "--overwrite")
        publish(tmp_path / "next", root)
        with pytest.raises(InputError, match="not made from the current version"):
            publish(made / "second", root)
    with pytest.raises(InputError, match="were deleted"):
        publish(first, root)


@pytest.mark.parametrize("stale", ["sibling", "relabelled"])
def test_a_model_made_from_a_version_that_is_no_longer_current_is_refused(made, root, stale):
    publish(made / "first", root)
    second = publish(made / "second", root)
    with pytest.raises(InputError, match="not made from the current version"):
        publish(made / stale, root)
    assert pointer(root)["model"] == str(second)


def test_a_model_with_the_same_version_and_a_new_table_is_a_step_of_its_own(hartm, made, root):
    assert opened(made / "relabelled").version == opened(made / "first").version
    assert publish(made / "first", root) != (relabelled := publish(made / "relabelled", root))
    assert contents(relabelled) == contents(made / "relabelled")
    with pytest.raises(InputError, match="not made from the current version"):
        publish(made / "second", root)
    hartm("update", root, made / "second.jsonl", "--out", root / "next", "--passes", 1)
    assert contents(publish(root / "next", root)) == contents(root / "next")


def test_a_publisher_that_is_overtaken_while_copying_judges_again(made, root, monkeypatch):
    publish(made / "first", root)
    copy_model = workflow.copy_model

    def overtaken(*arguments):
        copy_model(*arguments)
        monkeypatch.undo()
        publish(made / "second", root, keep=1)

    monkeypatch.setattr(workflow, "copy_model", overtaken)
    with pytest.raises(InputError, match="not made from the current version"):
        publish(made / "sibling", root, keep=1)
    assert runs(root) == {pointer(root)["version"]}
    assert opened(root).version == opened(made / "second").version


def test_a_reader_whose_version_is_pruned_under_it_gets_the_next(made, root, monkeypatch):
    publish(made / "first", root)

    def overtaken(folder):
        monkeypatch.undo()
        publish(made / "second", root, keep=1)
        return storage.read_model(folder)

    monkeypatch.setattr(storage, "read_model", overtaken)
    assert opened(root).version == opened(made / "second").version


def test_names_given_while_the_next_model_is_being_made_are_kept(hartm, models, root):
    for name in ("first", "second"):
        hartm("rename", models / name, "L1T1", "Old name")
    publish(models / "first", root)
    hartm("rename", root, "L1T1", "Newer name")
    hartm("rename", root, "L1T2", "Named meanwhile")
    hartm("rename", models / "second", "L1T3", "Its own")
    assert opened(models / "first").topic("L1T1").name == "Old name"
    for _ in range(2):  # A job may be retried.
        publish(models / "second", root)
        assert [topic.name for topic in opened(root).subjects] == ["Newer name", "Named meanwhile", "Its own"]
    assert "Named meanwhile" in (root / "report.html").read_text()


def test_a_published_version_is_not_overwritten_except_by_itself(hartm, made, root):
    first = publish(made / "first", root)
    assert "has been published" in hartm("train", made / "fresh.jsonl", "--out", first, "--overwrite", code=2).err
    hartm_spark.load(root).rename({"L1T1": "Mine"}).save(first, overwrite=True)
    assert opened(root).topic("L1T1").name == "Mine"


def test_pruning_clears_the_dags_old_runs_and_nothing_else(hartm, models, root):
    as_released(root, **{DAYS[0]: models / "first", DAYS[1]: models / "first", DAYS[2]: models / "second"})
    oldest, annotated, _, abandoned, building, linked = (root / "runs" / day for day in DAYS)
    hartm("prepare", models / "first.jsonl", "--out", oldest / "corpus")
    hartm("transform", oldest / "model", oldest / "corpus", "--out", oldest / "documents")
    for run in (abandoned, building, root / "runs/under-review"):
        shutil.copytree(models / "sibling", run / "model")
    (annotated / "model/notes.txt").write_text("mine")
    shutil.copytree(models / "fresh", models / "elsewhere/model")
    linked.symlink_to(models / "elsewhere")
    for path in (*root.rglob("*"), *models.rglob("*")):
        os.utime(path, (time.time() - 8 * 24 * 3600,) * 2)
    (building / ".model.checkpoints").mkdir()
    outside = contents(models)

    newest = publish(models / "third", root, keep=1)
    assert runs(root) == {newest.parent.name, annotated.name, building.name, linked.name, "under-review"}
    assert contents(annotated) == {Path("model/notes.txt"): b"mine"}
    assert contents(building / "model") == contents(root / "runs/under-review/model") == contents(models / "sibling")
    assert contents(models) == outside
    assert list(pointer(root)["published"])[:3] == DAYS[:3]  # The DAG learns no date twice.


def test_the_dag_publishes_in_place_once_and_leaves_a_refusal_in_the_verdict(made, root):
    def step(day, name):
        shutil.copytree(made / name, root / "runs" / day / "model", dirs_exist_ok=True)
        publish_interval(Request([str(made / "reference.jsonl")]), str(root), day, workflow.Policy())
        return json.loads((root / "runs" / day / "assessment/verdict.json").read_text())["objections"]

    as_released(root, **{DAYS[0]: made / "first"})
    assert step(DAYS[1], "second") == step(DAYS[0], "first") == []
    assert "not made from the current version" in step(DAYS[2], "fresh")[0]
    assert pointer(root)["model"] == str(root / "runs" / DAYS[1] / "model")
    assert list(pointer(root)["published"]) == DAYS[:2]


class WithoutLocks(Location):
    is_local = False


class ObjectStore(LocalDisk):
    renames_atomically = False


def test_without_locks_a_publisher_waits_for_the_other(made, root, monkeypatch):
    remote = WithoutLocks(ObjectStore(), str(root))
    first = publish(made / "first", root)
    other = exclusively(remote / "current.json")
    other.__enter__()

    def finish(_):
        assert pointer(root)["model"] == str(first)
        other.__exit__(None, None, None)

    # Py4J's threads sleep too, so the module's own `time` is replaced.
    monkeypatch.setattr("hartm_spark.storage.scratch.time", SimpleNamespace(**vars(time) | {"sleep": finish}))
    monkeypatch.setattr(WithoutLocks, "downloaded", lambda self, **_: Location(self.fs, self.path).downloaded())
    monkeypatch.setattr(workflow, "_check_tables", lambda *_: None)  # That takes Spark.
    found = workflow.publish(open_model(str(made / "second")), remote, Request(), workflow.Policy(keep=1))
    assert runs(root) == {found.version}
    assert contents(Path(found.model)) == contents(made / "second")
    assert not list(root.glob(".current.json*"))
