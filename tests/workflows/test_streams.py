"""Many updates in a row: what fades, what drifts, and which subjects get topics."""

from dataclasses import replace

import numpy as np
import pytest

import hartm_spark
from hartm_spark.analysis.changes import describe
from hartm_spark.em.matrices import dense
from hartm_spark.model import memory
from hartm_spark.training import planning, recent
from hartm_spark.tree.edges import each_edge
from tests.planted import hellinger, plant
from tests.workflows.helpers import as_model, assert_same_model

PLANTED = plant(documents=9)
TOKENS = np.array(PLANTED.tokens)
KNOWN = range(8)  # Leaf 8 is a sibling of 6 and 7, with which it shares most of its words.


def texts(leaves, seed, phi=PLANTED.leaves):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(TOKENS, 50, p=phi[:, leaf])) for leaf in leaves]


def batch(seed, size=400, new=0, known=KNOWN):
    return texts([*np.resize(known, size - new), *[8] * new], seed)


def topic_of(model, leaf, depth=-1):
    return model.levels[depth].topic_ids[model.transform(texts([leaf] * 10, 99))[depth].mean(0).argmax()]


def changes(model, kind=None):
    return [one for one in model._hierarchy.record.update.changes if kind in (None, one["change"])]


def shares(model):
    return np.array([topic.share for topic in model._hierarchy.subjects])


def until_a_birth(model, batches, **settings):
    for documents in batches:
        model = model.update(documents, **settings)
        if changes(model, "appeared"):
            break
    return model


@pytest.fixture(scope="module")
def old():
    return as_model(hartm_spark.fit(batch(0, 800), [3, 8])._hierarchy)


@pytest.fixture(scope="module")
def flat():
    return as_model(hartm_spark.fit(batch(0, 400), 8)._hierarchy)


@pytest.fixture(scope="module")
def split(old):
    return until_a_birth(old.rename({"L2T1": "Mine"}), (batch(seed, new=4) for seed in range(1, 7)))


def test_thirty_small_updates_give_the_model_of_one_large(flat):
    documents = texts([0] * 60, 1)
    start = as_model(flat.update(batch(2, 1200))._hierarchy)
    many = start
    for first in range(0, 60, 2):
        many = as_model(many.update(documents[first : first + 2])._hierarchy)
        assert not changes(many)
    one = start.update(documents)
    assert np.abs(shares(many) - shares(start)).max() < 0.05
    np.testing.assert_allclose(shares(many), shares(one), atol=0.002)
    assert hellinger(many.levels[0].phi(), one.levels[0].phi()).max() < 0.02


def test_small_updates_leave_seeded_topics_edges_and_the_prior_alone():
    seeds = {"Zero": TOKENS[np.argsort(-PLANTED.leaves[:, 0])[:5]].tolist()}
    start = new = hartm_spark.fit(batch(0, 300), [3, 8], seeds=seeds, background_topics=1)
    for seed in range(1, 6):
        new = new.update([" ".join(texts([seed] * 3, seed))])
    for before, after in zip(start._hierarchy.levels, new._hierarchy.levels, strict=True):
        np.testing.assert_allclose(after.inference.prior, before.inference.prior, rtol=0.05)
    seeded = [topic.name for topic in start._hierarchy.subjects].index("Zero")
    assert hellinger(new.levels[0].phi(), start.levels[0].phi())[seeded] < 0.03
    edges = [{(edge.parent, edge.child) for edge in each_edge(one._hierarchy)} for one in (start, new)]
    assert edges[0] == edges[1]


def test_a_topic_that_rows_name_stops_fading():
    start = hartm_spark.fit(batch(0, 400), 8)
    new = start.update(batch(1, 400, known=[0, 1, 2]), fade=0.9999)
    assert not changes(new, "died")
    assert [topic_of(new, leaf) for leaf in KNOWN] == [topic_of(start, leaf) for leaf in KNOWN]
    assert 0.04 / 8 < shares(new).min() < 0.06 / 8


def test_a_subject_at_one_per_cent_is_split_off(old, split):
    (born,) = changes(split)
    assert born["topic"] == topic_of(split, 8) == "L2T9"
    assert born["parent"] == topic_of(old, 7, 0)
    assert born["split_from"] in (topic_of(old, 6), topic_of(old, 7))
    assert describe(born).endswith(f"split from {born['split_from']}")
    assert [topic_of(split, leaf) for leaf in KNOWN] == [topic_of(old, leaf) for leaf in KNOWN]

    model = split._hierarchy
    birth = model.record.births["L2T9"]
    assert birth.since == len(model.record.earlier_versions) > 1
    assert set(birth.origins) <= {topic_of(old, 6), topic_of(old, 7)}
    its_words = [model.pipeline.rows["text"][word] for word in TOKENS[-25:] if word in model.pipeline.rows["text"]]
    counts = model.levels[1].n_wt[its_words].sum(0)
    assert counts[8] > 0.9 * counts.sum()  # Those of the earlier batches too.
    assert model.levels[1].n_wt.sum() == pytest.approx(model.levels[0].n_wt.sum(), rel=1e-3)


def test_a_small_topic_lasts_through_saving_and_is_born_once(split, tmp_path):
    split.save(tmp_path / "model")
    new = hartm_spark.load(tmp_path / "model").update(batch(10, new=4))
    assert_same_model(new._hierarchy, split.update(batch(10, new=4))._hierarchy)
    assert not changes(new, "appeared") + changes(new, "died")
    assert topic_of(new, 8) == "L2T9"
    assert new._hierarchy.record.births == split._hierarchy.record.births


def test_a_subject_that_the_model_always_lumped_is_not_new(monkeypatch):
    monkeypatch.setattr(recent, "_DOCUMENTS", 600)
    model = hartm_spark.fit(batch(0, 400, new=20), 2)
    for seed in range(1, 6):
        model = model.update(batch(seed, 200, new=10))
        assert not changes(model)
    assert len(set(model._hierarchy.memory[memory.RECENT_DOCUMENTS]["document"].to_pylist())) == 600


def test_one_burst_that_is_too_small_for_a_topic_gets_none_later(old):
    new = old.update(batch(1, 1000, new=12)).update(batch(2, 100, new=1))
    assert not new._hierarchy.record.births


def test_a_subject_that_comes_alone_a_few_documents_at_a_time_gets_a_topic(flat):
    new = until_a_birth(flat, (texts([8] * 4, seed) for seed in range(1, 6)))
    assert topic_of(new, 8) == "L1T9"


def test_a_private_model_keeps_no_documents_and_still_splits_off_a_subject():
    start = hartm_spark.fit(batch(0, 1200), 8, keep_text=False, passes=3)
    new = until_a_birth(start, (batch(seed, 1200, new=12) for seed in (1, 2)))
    assert [one["split_from"] for one in changes(new)] in ([topic_of(start, 6)], [topic_of(start, 7)])
    assert set(new._hierarchy.memory) == {memory.FIRST_WORDS, memory.NAMED_WORDS}
    assert set(start.update(texts([0], 5))._hierarchy.memory) == {memory.NAMED_WORDS}


def test_a_sparse_level_gives_up_the_counts_too(monkeypatch):
    monkeypatch.setattr(planning, "SPARSE_FROM", 8)
    new = until_a_birth(hartm_spark.fit(batch(0, 800), 8), (batch(seed, new=6) for seed in range(1, 5)))
    level = new._hierarchy.levels[0]
    assert level.inference.sparse
    assert topic_of(new, 8) == "L1T9"
    assert dense(level.n_wt).min() >= 0
    assert dense(level.n_wt)[:, 8].sum() > 1.5 * 6 * 50


def test_a_small_topic_that_grows_large_gets_a_branch_of_its_own():
    known = range(6)
    model = hartm_spark.fit(batch(0, 600, known=known), [2, 6]).update(batch(1, 100, new=40, known=known))
    assert [one["topic"] for one in changes(model, "appeared")] == ["L2T7"]
    model = until_a_birth(model, (batch(seed, 200, new=150, known=known) for seed in range(2, 6)))
    (born,) = changes(model, "appeared")
    assert born["topic"] == topic_of(model, 8, 0) == "L1T3"
    assert [(one["topic"], one["parent"], one["old_parent"]) for one in changes(model, "moved")] == [
        ("L2T7", "L1T3", born["split_from"])
    ]


def test_small_steps_add_up_to_a_drift_which_renames_only_our_own_names(flat):
    ours, theirs = topic_of(flat, 0), topic_of(flat, 3)
    model = flat.rename({theirs: "Mine"})
    first_name = model._hierarchy.topic(ours).name
    later = PLANTED.leaves.copy()
    later[:, 0] = 0.5 * later[:, 0] + 0.5 * np.eye(len(TOKENS))[-6:-3].mean(0)
    later[:, 3] = 0.5 * later[:, 3] + 0.5 * np.eye(len(TOKENS))[-3:].mean(0)
    steps = []
    while not (steps and steps[-1]) and len(steps) < 8:
        model = model.update(texts([0, 3] * 4, len(steps) + 1, later), new_topics=0)
        steps.append({one["topic"]: one for one in changes(model, "drifted")})
    model = model.update(texts([0, 3] * 2, 20, later), new_topics=0)
    steps.append({one["topic"]: one for one in changes(model, "drifted")})

    assert not steps[0]
    (renamed,) = [step[ours] for step in steps if ours in step]
    assert renamed["old_name"] == first_name != model._hierarchy.topic(ours).name
    assert steps[-1][theirs]["name_kept"]
    assert model._hierarchy.topic(theirs).name == "Mine"
    assert any(f"{theirs} (Mine)" in warning for warning in model._hierarchy.record.warnings)

    unaware = as_model(replace(model._hierarchy, memory={}))
    for settled in (model.rename({theirs: "Better"}), unaware):
        assert not changes(settled.update(texts([1, 2], 30)))
