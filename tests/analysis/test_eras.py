"""Comparisons of made-up tables that several versions of a model have labelled."""

import json
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from hartm_spark.analysis.comparison import compare, explain
from hartm_spark.model.record import Birth
from hartm_spark.views.comparison import comparison_lines
from tests.analysis.test_comparison import LEAVES, MODEL, Table, mixtures, rows_of

YEARS = np.repeat(np.arange(6), 400)
DATES = (YEARS + 30).astype("datetime64[Y]").astype("datetime64[D]")
VERSIONS = np.array(["first", "second", MODEL.version])
BY_AGE = YEARS // 2  # Each version labelled two years.
EVEN = np.array([0.2, 0.2, 0.2, 0.2, 0.2])
SPLIT = {"L2T2": Birth(since=1, origins={"L2T1": 1})}
CHAIN = SPLIT | {"L2T3": Birth(since=2, origins={"L2T2": 1})}


def born(births):
    return replace(MODEL, record=MODEL.record.changed(earlier_versions=["first", "second"], births=births))


def drawn(slopes=0):
    """The true mixtures, whose expected shares change by `slopes` a year."""
    return mixtures(EVEN + np.outer(YEARS - 2.5, np.zeros(5) + slopes), np.random.default_rng(0))


def labelled(theta, births, places=BY_AGE):
    """A version gives what belongs to a later topic to that one's origins."""
    theta = theta.copy()
    for topic, birth in sorted(births.items(), key=lambda one: -one[1].since):
        old = places < birth.since
        for origin, share in birth.origins.items():
            theta[old, LEAVES.index(origin)] += share * theta[old, LEAVES.index(topic)]
        theta[old, LEAVES.index(topic)] = 0
    return rows_of(theta, date=DATES, desk=[f"desk {year}" for year in YEARS], labelled_by=VERSIONS[places])


def named(found):
    return [{one.topic for one in own if one.level == 2} for own in (found.rising, found.falling, found.distinctive)]


@pytest.mark.parametrize("by", ["date", "desk"])
@pytest.mark.parametrize("births", [SPLIT, CHAIN, {"L2T3": Birth(since=1, origins={"L2T1": 0.5, "L2T2": 0.5})}])
def test_a_split_alone_is_no_finding(births, by):
    table = Table(labelled(drawn(), births))
    assert any("L2T1" in own for own in named(compare(MODEL, table, by)))
    assert named(compare(born(births), table, by)) == [set(), set(), set()]


def test_a_chain_is_followed_through_a_topic_that_has_gone():
    births = {"L2T9": Birth(since=1, origins={"L2T1": 1}), "L2T2": Birth(since=2, origins={"L2T9": 1})}
    found = compare(born(births), Table(labelled(drawn(), {"L2T2": Birth(since=2, origins={"L2T1": 1})})))
    assert (found.falling, found.splits) == ([], {"L2T1": ["L2T2"]})


@pytest.mark.parametrize(
    ("slopes", "rising", "falling"),
    [([-0.06, 0, 0, 0.06, 0], {"L2T4"}, {"L2T1"}), ([0, 0.07, 0, 0, -0.07], {"L2T2"}, {"L2T5"})],
)
def test_true_changes_of_an_origin_and_of_its_offspring_are_found(slopes, rising, falling):
    assert named(compare(born(SPLIT), Table(labelled(drawn(slopes), SPLIT))))[:2] == [rising, falling]


@pytest.mark.parametrize("by", ["date", "desk"])
def test_a_new_topic_has_the_figures_of_its_own_rows_and_an_old_one_those_of_all(by):
    places = np.where((YEARS == 1) & (np.arange(len(YEARS)) % 4 == 0), 2, BY_AGE)  # A quarter of a year came again.
    rows = labelled(drawn([0, 0.07, 0, 0, -0.07]), SPLIT, places)
    found = compare(born(SPLIT), Table(rows), by, level=2)
    own = compare(MODEL, Table(rows.filter(places > 0)), by, level=2)
    plain = compare(MODEL, Table(rows), by, level=2)

    assert (found.documents, found.counted[1].tolist()) == ([400] * 6, [0, 100, 400, 400, 400, 400])
    groups = [found.groups.index(group) for group in own.groups]
    for name in ("share", "low", "high"):
        assert np.isnan(getattr(found, name)[1, 0])
        np.testing.assert_allclose(getattr(found, name)[1, groups], getattr(own, name)[1])
        np.testing.assert_allclose(np.delete(getattr(found, name), 1, 0), np.delete(getattr(plain, name), 1, 0))
    np.testing.assert_allclose(found.overall, [plain.overall[0], own.overall[1], *plain.overall[2:]])
    ours, theirs = (
        [(one.p_value, one.start if by == "date" else one.rest) for one in of if one.topic == "L2T2"]
        for of in (found.rising + found.distinctive, own.rising + own.distinctive)
    )
    assert ours
    assert ours == [pytest.approx(one, rel=1e-6, abs=0) for one in theirs]
    table = found.as_table().to_pandas()
    assert table[table.topic == "L2T2"].documents.tolist() == [100, 400, 400, 400, 400]


def test_estimates_in_old_rows_do_not_count():
    estimated = labelled(drawn(), {})
    found = compare(born(SPLIT), Table(estimated), level=2)
    assert np.isnan(found.share[1, :2]).all()
    assert found.overall[1] == pytest.approx(drawn()[BY_AGE > 0, 1].mean())


@pytest.mark.parametrize("by", ["date", "desk"])
def test_controls_keep_to_each_topics_own_rows(by):
    numbers = np.arange(len(YEARS))
    rows = labelled(drawn(), SPLIT).append_column("author", pa.array((numbers % 97).astype(str)))
    rows = rows.append_column("shelf", pa.array((numbers % 3).astype(str)))
    found = compare(born(SPLIT), Table(rows), by, 2, adjust=["shelf"], cluster="author")
    own = compare(MODEL, Table(rows.filter(BY_AGE > 0)), by, 2, adjust=["shelf"], cluster="author")
    assert named(found) == [set(), set(), set()]
    assert np.isnan(found.share[1, :2]).all()
    np.testing.assert_allclose([found.share[1, 2:], found.low[1, 2:]], [own.share[1], own.low[1]], rtol=1e-3)


def test_an_origin_does_not_take_the_effect_of_its_offspring():
    theta = drawn()
    stars = 2 * theta[:, 1] + np.random.default_rng(0).normal(size=len(theta)) / 4
    table = Table(labelled(theta, SPLIT).append_column("stars", pa.array(stars.astype(str))))
    assert {one.topic for one in explain(MODEL, table, "stars", 2).effects if one.effect > 0} == {"L2T1", "L2T2"}
    assert {one.topic for one in explain(born(SPLIT), table, "stars", 2).effects if one.effect > 0} == {"L2T2"}


@pytest.mark.parametrize("versions", [[MODEL.version], ["second", "unknown", None], []])
def test_once_no_row_is_older_than_a_topic_the_table_is_plain(versions):
    rows = labelled(drawn([-0.06, 0.06, 0, 0, 0]), {}).drop_columns("labelled_by")
    plain = compare(MODEL, Table(rows))
    if versions:
        rows = rows.append_column("labelled_by", pa.array(versions * (len(rows) // len(versions))))
    assert named(plain)[:2] == [{"L2T2"}, {"L2T1"}]  # Given its offspring back, the origin would not fall.
    assert compare(born(SPLIT), Table(rows)).as_json() == plain.as_json()


def test_a_level_that_was_added_later_sums_to_1_where_it_has_figures():
    births = {leaf: Birth(since=2, origins={"L1T1": 1}) for leaf in LEAVES}
    rows = labelled(drawn(), {})
    lists = rows["topics"].to_pylist()
    shallow = pa.array([own if place == 2 else own[:2] for own, place in zip(lists, BY_AGE, strict=True)])
    found = compare(born(births), Table(rows.set_column(1, "topics", shallow)))
    np.testing.assert_allclose(found.share[2:].sum(0), [np.nan] * 4 + [1, 1])
    np.testing.assert_allclose(found.share[:2].sum(0), 1)
    assert (found.rising, found.falling, found.splits) == ([], [], {})


@pytest.mark.parametrize("by", ["date", "desk"])
def test_a_topic_that_no_row_could_have_has_no_figures(by):
    found = compare(born(CHAIN), Table(labelled(drawn(), CHAIN, np.minimum(BY_AGE, 1))), by, level=2)
    topic = json.loads(json.dumps(found.as_json(), allow_nan=False))["topics"][2]
    assert (topic["overall"], topic["share"], topic["documents"]) == (None, [None] * 6, [0] * 6)
    assert found.findings()["note"].startswith("Newer topics (L2T2, L2T3) ")


def test_the_terminal_draws_gaps_and_says_how_to_fill_them():
    def lines(births):
        rows = labelled(drawn([-0.079, 0.05, 0, 0.029, 0]), births)
        return [line.plain for line in comparison_lines(compare(born(births), Table(rows), level=2))]

    said = lines(SPLIT)
    assert any(re.search("% {4}[▁-█]{4}  L2T2 coffee", line) for line in said)  # Two years are blank.
    assert any(re.search("% {2}[▁-█]{6}  L2T1 .* went to the new L2T2", line) for line in said)
    assert "Newer topics (L2T2)" in said[-1]
    assert "give the old inputs to hartm update again" in said[-1]
    assert not any("hartm update" in line for line in lines({}))
