"""Edits and new levels keep the rows whose documents are not given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hartm_spark
from hartm_spark.analysis.documents.carrying import Carrying
from hartm_spark.model.record import Birth
from hartm_spark.tree.dealing import dealing_of_update
from tests.editing.helpers import ROWS, assert_sound, branches, edges, leaves, paths, topics
from tests.workflows.helpers import opened, write_rows

IDS = [row["id"] for row in ROWS]
GIVEN = 200  # The first so many are given again, and the others are carried.


def carried(model):
    """The probabilities of the rows that were not given, as documents x topics."""
    entries = model.table("documents").set_index("id").loc[IDS[GIVEN:], "topics"]
    return pd.DataFrame([{one["topic"]: one["probability"] for one in row} for row in entries]).fillna(0)


def births(model):
    return model._hierarchy.record.births


def test_a_split_deals_out_what_a_row_cannot_tell(model, caplog):
    leaf = leaves(model)
    merged = model.edit(merge=[leaf[:2]])
    new = merged.edit(ROWS[:GIVEN], split={leaf[0]: 2})
    assert_sound(new, IDS)
    parts = ["L2T10", "L2T11"]
    before, after = carried(merged), carried(new)
    shares = topics(new).loc[parts, "share"].to_numpy()
    np.testing.assert_allclose(after[parts], np.outer(before[leaf[0]], shares / shares.sum()), atol=0.01)
    pd.testing.assert_frame_equal(after.drop(columns=parts), before.drop(columns=leaf[0]), check_like=True)
    old_paths = paths(merged)[GIVEN:]
    np.testing.assert_array_equal(paths(new)[GIVEN:], np.where(old_paths == leaf[0], parts[0], old_paths))
    assert set(paths(new)[:GIVEN, 1]) >= set(parts)

    versions = new.table("documents").set_index("id").loc[IDS, "labelled_by"].tolist()
    assert versions == [new._hierarchy.version] * GIVEN + [model._hierarchy.version] * (len(IDS) - GIVEN)
    assert f"{(after[parts].sum(axis=1) > 0).sum()} documents were not given" in caplog.text
    assert births(new) == dict.fromkeys(parts, Birth(since=2, origins={leaf[0]: 1}))
    assert births(new.edit(merge=[parts])) == {}


def test_the_parts_of_a_branch_are_told_apart_by_their_children(model):
    top = branches(model)
    new = model.edit(ROWS[:GIVEN], merge=[top[:2]], split={top[0]: 2})
    assert_sound(new, IDS)
    np.testing.assert_array_equal(paths(new)[GIVEN:, 1], paths(model)[GIVEN:, 1])
    after = carried(new)
    for part in ("L1T4", "L1T5"):
        children = [child for parent, child in edges(new) if parent == part]
        np.testing.assert_allclose(after[part], after[children].sum(axis=1), atol=0.05)


@pytest.mark.parametrize("flags", [("--topics", 14), ("--topics", 6, "--replace-last")])
def test_a_new_level_keeps_every_row_as_it_was_above(hartm, model, tmp_path, flags):
    model.save(tmp_path / "old")
    source = write_rows(tmp_path / "some.jsonl", ROWS[:GIVEN])
    told = hartm("add-level", tmp_path / "old", source, *flags, "--passes", 2, "--out", tmp_path / "new").err
    assert f"{len(IDS) - GIVEN} documents were not given" in told
    new = hartm_spark.load(tmp_path / "new")
    assert_sound(new, IDS)
    kept = len(new.levels) - 1
    np.testing.assert_array_equal(paths(new)[GIVEN:, :kept], paths(model)[GIVEN:, :kept])
    above, lowest = (level.topic_ids for level in new.levels[-2:])
    after = carried(new)
    pd.testing.assert_frame_equal(after[above], carried(model)[above])
    joint = new.levels[-1].parents * topics(new).loc[lowest, ["share"]].to_numpy()
    dealt = after[above].to_numpy() @ (joint / joint.sum(0)).T
    np.testing.assert_allclose(after.reindex(columns=lowest, fill_value=0), dealt, atol=0.01)
    assert births(new) == dict.fromkeys(lowest, Birth(since=1))
    assert opened(tmp_path / "new").memory.keys() == model._hierarchy.memory.keys() != set()


@pytest.mark.parametrize("documents", [None, ROWS[:GIVEN]], ids=["alone", "with input"])
def test_a_path_along_a_lost_edge_is_mended(model, documents):
    """After a move, the rows from before it stand for those that an update has left as they were."""
    leaf, top = leaves(model), branches(model)
    moved = model.edit(ROWS, move={leaf[0]: top[1]})
    stale = hartm_spark.Model(replace(model._opened, model=moved._hierarchy))
    assert (top[0], leaf[0]) in {tuple(path) for path in paths(stale)} - edges(stale)
    edit = {"split": {leaf[8]: 2}} if documents else {"hide": [leaf[8]]}
    assert_sound(stale.edit(documents, **edit), IDS)


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        ({"L2T1": 1.0}, None),
        ({"L2T3": 1.0}, Birth(since=4, origins={"L2T3": 0.5})),
        ({}, Birth(since=4)),
    ],
    ids=["from the other member", "from a third topic", "plainly new"],
)
def test_a_merged_topic_dates_from_the_first_rows_that_had_all_of_it(model, origins, expected):
    born = {"L2T2": Birth(since=4, origins=origins), "L2T5": Birth(since=6, origins={"L2T2": 0.5, "L2T1": 0.25})}
    old = model._hierarchy
    old = hartm_spark.Model(replace(model._opened, model=replace(old, record=old.record.changed(births=born))))
    found = births(old.edit(merge=[["L2T1", "L2T2"]]))
    assert found.pop("L2T5") == Birth(since=6, origins={"L2T1": 0.75})
    assert {name: (birth.since, birth.origins) for name, birth in found.items()} == (
        {"L2T1": (expected.since, pytest.approx(expected.origins, abs=0.1))} if expected else {}
    )


def test_rows_follow_a_topic_that_an_update_has_split_or_hidden(model):
    old = model._hierarchy
    rows = model._documents()
    child = old.levels[1].subjects[0].id
    split = model.edit(ROWS, split={child: 2})._hierarchy
    parts = {topic.id for topic in split.subjects} - {topic.id for topic in old.subjects}
    paths = Carrying.of(old, [dealing_of_update(old, split)], split)(rows)["path"].to_pylist()
    assert [path[1] in parts for path in paths] == [path[1] == child for path in rows["path"].to_pylist()]

    merged = model.edit(merge=[["L1T1", "L1T2"]])._hierarchy
    paths = Carrying.of(old, [dealing_of_update(old, merged)], merged)(rows)["path"].to_pylist()
    assert paths == [[top.replace("L1T2", "L1T1"), leaf] for top, leaf in rows["path"].to_pylist()]
