"""An update or a new level undoes no edit."""

import json

import numpy as np

import hartm_spark
from tests.editing.helpers import PLANTED, ROWS, assert_sound, branches, edges, leaves, parents_of, paths, topics, words
from tests.planted import hellinger, plant

IDS = [row["id"] for row in ROWS]


def reworded(number):
    """The planted documents again, each with one more word, so that an update takes them for new ones."""
    return [row | {"text": f"{row['text']} {row['text'].split()[number]}"} for row in ROWS]


def test_every_edit_lasts_through_saving_and_updates(model, tmp_path):
    leaf, top = leaves(model), branches(model)
    edited = model.edit(ROWS, merge=[leaf[:2]], move={leaf[3]: top[0]}, hide=[leaf[6]], split={leaf[8]: 2})
    edited.rename({leaf[2]: "Mine"}).save(tmp_path / "edited")
    new = hartm_spark.load(tmp_path / "edited")
    for number in range(3):
        new = new.update(reworded(number), fade=0.5)
    assert_sound(new, IDS)
    assert edges(new) == edges(edited)
    assert dict(topics(new)["role"]) == dict(topics(edited)["role"])
    assert list(topics(new).loc[leaf[2], ["name", "named_by"]]) == ["Mine", "user"]
    np.testing.assert_allclose(topics(new)["share"], topics(edited)["share"][topics(new).index], atol=0.02)
    assert set(paths(new)[PLANTED.labels == 3, 0]) == {top[0]}
    for sibling in (leaf[4], leaf[7]):  # The moved and the hidden words do not seep into them.
        assert hellinger(words(new, sibling), words(model, sibling)) < 0.1
    new.save(tmp_path / "new")
    assert json.loads((tmp_path / "new/model.json").read_text())["edits"][0]["move"] == {leaf[3]: top[0]}


def test_a_merged_topic_does_not_come_back_as_a_new_subject():
    flat = plant((8,), documents=400)
    rows = list(flat.rows())
    old = hartm_spark.fit(rows, 8)
    merged = old.edit(merge=[old.levels[0].topic_ids[:7]])
    new = merged.update([row for row, label in zip(rows, flat.labels, strict=True) if label < 3] * 4)
    assert new.levels[0].topic_ids == merged.levels[0].topic_ids


def test_a_new_level_leaves_a_hidden_topic_out(hartm, tmp_path):
    old = hartm_spark.fit(ROWS, 3)
    junk = branches(old)[1]
    old.edit(hide=[junk]).save(tmp_path / "old")
    source = PLANTED.write(tmp_path / "rows.jsonl")
    hartm("add-level", tmp_path / "old", source, "--topics", 6, "--out", tmp_path / "new")
    new = hartm_spark.load(tmp_path / "new")
    assert_sound(new, IDS)
    assert topics(new)["role"][junk] == "hidden"
    kept = [leaves(new)[leaf] for leaf in (0, 1, 2, 6, 7, 8)]
    assert sorted(kept) == sorted(new.levels[1].topic_ids)
    assert [parents_of(new, leaf) for leaf in kept] == [{branches(old)[0]}] * 3 + [{branches(old)[2]}] * 3
