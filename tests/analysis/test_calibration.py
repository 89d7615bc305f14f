"""How often 95% intervals cover the truth, and how often shuffled data gives a finding."""

import numpy as np
import pytest

from hartm_spark.analysis.comparison import compare, explain
from tests.analysis.test_comparison import LEAVES, MODEL, days, mixtures
from tests.analysis.test_controls import table_of

SHARES = np.array([0.25, 0.25, 0.2, 0.2, 0.1])
EFFECTS = np.array([0, 0, 1, 0, 0])
DESKS = 4
CLUSTERS = {
    "none": np.ones(400, int),
    "equal": np.full(80, 6),
    "unequal": np.ceil(np.random.default_rng(0).lognormal(1.5, 1, 80)).astype(int),
}


def expected_shares(is_old, tastes=SHARES):
    return 0.7 * tastes + 0.3 * (np.multiply.outer(is_old, [1, -1, 0, 0, 0]) + np.eye(5)[1])


def drawn(sizes, rng):
    """Authors have a desk, tastes and a mood. Age goes with the desk, with the topics and with the stars."""
    author = np.repeat(np.arange(len(sizes)), sizes)
    desk = author % DESKS
    is_old = rng.random(len(author)) < 0.2 + 0.2 * desk
    theta = mixtures(expected_shares(is_old, rng.dirichlet(3 * SHARES, len(sizes))[author]), rng)
    stars = theta @ EFFECTS + is_old + rng.normal(size=len(author)) + 0.7 * rng.normal(size=len(sizes))[author]
    return table_of(theta, 10**4, desk=desk, old=is_old, author=author, stars=stars), (0.2 + 0.2 * desk).mean()


def coverage(sizes, repeats, seed=0):
    """Of plain shares, of adjusted shares and of effects."""
    rng = np.random.default_rng(seed)
    cluster = "author" if sizes.max() > 1 else None
    covered = [], [], []
    for _ in range(repeats):
        table, old = drawn(sizes, rng)
        overall = expected_shares(old)
        truths = expected_shares(0.2 + 0.2 * np.arange(DESKS)).T, overall[:, None]
        for own, adjust, truth in zip(covered, ([], ["old"]), truths, strict=False):
            found = compare(MODEL, table, "desk", 2, adjust=adjust, cluster=cluster)
            own.append((found.low <= truth) & (truth <= found.high))
        truth = dict(zip(LEAVES, EFFECTS - (overall @ EFFECTS - overall * EFFECTS) / (1 - overall), strict=True))
        effects = explain(MODEL, table, "stars", 2, ["old"], cluster).effects
        covered[2].append([one.low <= truth[one.topic] <= one.high for one in effects])
    return [float(np.mean(own)) for own in covered]


def false_findings(repeats, seed=0):
    """How many of so many shuffled tables give any finding, for each kind of comparison."""
    rng = np.random.default_rng(seed)
    theta = mixtures(np.tile([0.4, 0.3, 0.2, 0.09, 0.01], (1000, 1)), rng)
    counts = np.zeros(6, int)
    for _ in range(repeats):
        columns = {name: rng.zipf(1.5, 1000) % most for name, most in {"desk": 20, "shelf": 5, "author": 300}.items()}
        table = table_of(
            theta, 10**4, date=days(rng.integers(365, size=1000)), likes=rng.lognormal(size=1000), **columns
        )
        flags = []
        for options in ({}, {"adjust": ["shelf"], "cluster": "author"}):
            dated = compare(MODEL, table, **options)
            flags.append(bool(dated.rising + dated.falling + dated.peaks))
            flags.append(bool(compare(MODEL, table, "desk", **options).distinctive))
            flags.append(any(one.is_finding for one in explain(MODEL, table, "likes", **options).effects))
        counts += flags
    return counts


@pytest.mark.parametrize("clusters", CLUSTERS)
def test_intervals_cover_93_to_97_percent(clusters):
    assert coverage(CLUSTERS[clusters], 100) == pytest.approx([0.95] * 3, abs=0.02)


def test_shuffled_data_gives_no_finding():
    assert not false_findings(12).any()


if __name__ == "__main__":  # the figures in docs/trends.md
    for name, sizes in (CLUSTERS | {"few": np.full(12, 40), "one in five": 300 // np.arange(1, 81)}).items():
        print(name, np.round(coverage(sizes, 500, seed=1), 3))
    print("shuffled", false_findings(1000, seed=1))
