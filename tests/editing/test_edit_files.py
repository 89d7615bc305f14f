"""What a file of edits may hold, and which model it may be applied to."""

import json

import pytest

import hartm_spark
from tests.editing.helpers import PLANTED, ROWS, paths, topics


@pytest.fixture
def edit(hartm, model, tmp_path):
    """Runs a file's text on a model. Gives the new model, or with `code=2` the error."""

    def run(text, *more, on=model, code=0):
        on.save(tmp_path / "old", overwrite=True)
        (tmp_path / "edits.yaml").write_text(text, "utf-8")
        flags = ("--edits", tmp_path / "edits.yaml", "--out", tmp_path / "new")
        result = hartm("edit", tmp_path / "old", *more, *flags, code=code)
        assert (tmp_path / "new").exists() == (code == 0)
        return result.err if code else hartm_spark.load(tmp_path / "new")

    return run


def test_a_steps_names_follow_its_edits_and_stay_out_of_the_record(edit, tmp_path):
    text = "merge: [L2T1, L2T2]\nsplit: {L2T4: 2}\nrename: {l2t1: null, L2T10: 1.0, L2T11: no}\n"
    new = topics(edit(text, PLANTED.write(tmp_path / "rows.jsonl")))
    assert dict(new.name[new.named_by == "user"]) == {"L2T1": "null", "L2T10": "1.0", "L2T11": "no"}
    [recorded] = json.loads((tmp_path / "new/model.json").read_text())["edits"]
    assert "rename" not in recorded


@pytest.mark.parametrize("kind", ["hartm", "lda", "pachinko"])
@pytest.mark.parametrize("with_input", [False, True])
def test_names_alone_change_nothing_else_in_any_kind_of_model(edit, tmp_path, kind, with_input):
    old = hartm_spark.fit(ROWS[:60], 3 if kind == "lda" else [2, 4], model=kind, passes=1)
    inputs = [PLANTED.write(tmp_path / "rows.jsonl", range(60))] if with_input else []
    new = edit("rename: {L1T1: Mine}", *inputs, on=old)
    assert dict(topics(new).name) == dict(topics(old).name) | {"L1T1": "Mine"}
    assert new._hierarchy.version == old._hierarchy.version
    assert new._hierarchy.record.warnings == old._hierarchy.record.warnings
    before, after = (one.table("documents").set_index("id").path.map(tuple).to_dict() for one in (old, new))
    assert after == before


def test_a_file_for_one_version_is_refused_by_any_other(edit, model):
    text = f"model: {model._hierarchy.version}\nedits:\n  - hide: [L2T1]\n"
    assert "an earlier version of this model" in edit(text, on=model.edit(merge=["L2T1", "L2T2"]), code=2)
    assert "may mean other topics" in edit(text, on=hartm_spark.fit(ROWS[:100], [3, 9], passes=1), code=2)
    assert "L2T1" not in paths(edit(text, on=model.rename({"L2T3": "Mine"})))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- merge: [L2T1, L2T2]\n- rename: {L2T2: Gone}", "an earlier edit merged it into L2T1"),
        ("rename: {L2T77: Lost}", "no topic 'L2T77'"),
        ("rename: {L2T1: ' '}", "the new name of L2T1 is empty"),
        ("rename: {L2T1: [a, b]}", "is not text"),
        ("rename: L2T1", "rename takes topics with their names"),
        (
            "- hide: L2T1\n- name: {L2T2: x}",
            "step 2: unknown edit 'name'; there are merge, move, hide, split and rename",
        ),
        ("- L2T1", "expected the keys"),
        ("modle: m-1\nedits: [{hide: L2T1}]", "unknown key 'modle'"),
        ("model: [m-1]\nedits: [{hide: L2T1}]", "were made for the model"),
        ("rename:", "nothing to edit"),
        ("", "nothing to edit"),
    ],
)
def test_a_bad_file_is_refused_by_name(edit, text, message):
    assert message in edit(text, code=2)
