"""A planted tree of three branches with three leaves each, and ways to read a model as a person would."""

from collections import Counter
from itertools import pairwise

import numpy as np

from tests.planted import plant

PLANTED = plant((3, 3), documents=600)
ROWS = list(PLANTED.rows())


def paths(model):
    """Documents x levels, in the order of ROWS."""
    found = model.table("documents").set_index("id")["path"]
    return np.array([list(found[row["id"]]) for row in ROWS])


def topic_of(model, level, planted):
    """The topic that most documents of a planted branch (level 1) or leaf (level 2) go through."""
    members = (PLANTED.tops if level == 1 else PLANTED.labels) == planted
    return Counter(paths(model)[members, level - 1].tolist()).most_common(1)[0][0]


def leaves(model):
    return [topic_of(model, 2, leaf) for leaf in range(9)]


def branches(model):
    return [topic_of(model, 1, top) for top in range(3)]


def edges(model):
    return set(model.table("edges")[["parent", "child"]].itertuples(index=False, name=None))


def parents_of(model, child):
    return {parent for parent, below in edges(model) if below == child}


def topics(model):
    return model.table("topics").set_index("topic")


def words(model, topic):
    level = model.levels[int(topic[1]) - 1]
    return level.phi()[:, level.topic_ids.index(topic)]


def assert_sound(model, ids):
    """Distributions sum to 1, the tree is connected, paths follow edges, and each document is there once."""
    table = topics(model)
    links = edges(model)
    for number, level in enumerate(model.levels, 1):
        np.testing.assert_allclose(level.phi().sum(0, dtype=float), 1, rtol=1e-4)
        np.testing.assert_allclose(level.psi.sum(0), 1, rtol=1e-6)
        np.testing.assert_allclose(level.parents.sum(1), 1, rtol=1e-6)
        np.testing.assert_allclose(table.loc[level.topic_ids, "share"].sum(), 1, rtol=1e-6)
        assert number == 1 or set(level.topic_ids) <= {child for _, child in links}
        assert number == len(model.levels) or set(level.topic_ids) <= {parent for parent, _ in links}
    assert table.index.is_unique
    assert all(table["name"])
    documents = model.table("documents")
    assert sorted(documents["id"]) == sorted(ids)
    visible = {topic for level in model.levels for topic in level.topic_ids}
    for path, entries in zip(documents["path"], documents["topics"], strict=True):
        assert len(path) == len(model.levels)
        assert set(pairwise(path)) <= links
        assert set(path) <= {entry["topic"] for entry in entries} <= visible
        sums = np.bincount([entry["level"] - 1 for entry in entries], [entry["probability"] for entry in entries])
        assert ((sums > 0.9) & (sums < 1.001)).all(), entries  # The table leaves out small probabilities.
