"""Comparisons of made-up tables, whose true shares are known."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hartm_spark.analysis.comparison import compare, groupings
from hartm_spark.analysis.comparison.statistics import Moments, intervals, spread_of_means
from hartm_spark.analysis.queries import fold
from hartm_spark.errors import InputError
from hartm_spark.views.comparison import comparison_lines
from tests.views import handmade

MODEL = handmade.hierarchy()
LEAVES = ["L2T1", "L2T2", "L2T3", "L2T4", "L2T5"]
USUAL = np.array([0.3, 0.3, 0.2, 0.19, 0.01])


class Table:
    def __init__(self, rows, batch_rows=700):
        self.rows = rows
        self.schema = rows.schema
        self.columns = rows.column_names
        self.batch_rows = batch_rows

    def ask(self, query, columns):
        return fold(query, self.rows.select(columns).to_batches(self.batch_rows))


def mixtures(shares, rng):
    """A document for each row of expected shares. Most lie nearly wholly in one topic, as real ones do."""
    draws = rng.gamma(0.5 * shares) + 1e-200
    return draws / draws.sum(1, keepdims=True)


def rows_of(theta, **columns):
    both = np.column_stack([theta[:, :3].sum(1), theta[:, 3:].sum(1), theta]).astype(np.float32)
    entries = pa.StructArray.from_arrays(
        [pa.array(["L1T1", "L1T2", *LEAVES] * len(theta)), both.ravel()], ["topic", "probability"]
    )
    topics = pa.ListArray.from_arrays(np.arange(len(theta) + 1, dtype=np.int32) * 7, entries)
    return pa.table({"status": ["ok"] * len(theta), "topics": topics, **columns})


def days(offsets):
    return np.datetime64("2020-01-01") + np.asarray(offsets)


@pytest.fixture(scope="module")
def planted():
    """Over two years, L2T4 gains twenty points from L2T1, which is ten between the halves."""
    rng = np.random.default_rng(0)
    time = rng.random(4000)
    theta = mixtures(USUAL + np.outer(time - 0.5, [-0.2, 0, 0, 0.2, 0]), rng)
    desks = rng.choice(["news", "sport", "arts", None], len(time))
    return theta, rows_of(theta, date=days((time * 730).astype(int)), desk=desks.tolist())


@pytest.mark.parametrize("by", ["date", "desk"])
def test_shares_are_the_means_that_pandas_gives(planted, by):
    theta, rows = planted
    frame = pd.DataFrame(theta, columns=LEAVES)
    months = pd.to_datetime(rows["date"].to_pandas()).dt.strftime("%Y-%m-01")
    grouped = frame.groupby(months if by == "date" else rows["desk"].to_pandas())

    found = compare(MODEL, Table(rows), by, level=2).as_table().to_pandas()
    assert list(found) == ["topic", "name", "group", "documents", "share", "low", "high"]
    wide = found.pivot(index="group", columns="topic")
    assert wide["documents"]["L2T1"].to_dict() == grouped.size().to_dict()
    np.testing.assert_allclose(wide["share"], grouped.mean(), atol=1e-6)
    common = LEAVES[:4]  # With many documents, the interval is the textbook's.
    np.testing.assert_allclose((wide["high"] - wide["low"])[common], 2 * 1.96 * grouped.sem()[common], rtol=0.05)


def test_a_planted_riser_and_its_faller_are_found_and_nothing_else(planted):
    found = compare(MODEL, Table(planted[1]), level=2)
    assert ([one.topic for one in found.rising], [one.topic for one in found.falling]) == (["L2T4"], ["L2T1"])
    assert found.rising[0].change == pytest.approx(0.1, abs=0.03)
    assert {one.topic for one in compare(MODEL, Table(planted[1])).rising} == {"L1T2", "L2T4"}


def test_shuffled_dates_and_groups_show_nothing(planted):
    rows = planted[1]
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(rows))
        shuffled = Table(rows.select(["status", "topics"]).append_column("date", rows["date"].take(order)), 4000)
        found = compare(MODEL, shuffled)
        assert found.rising + found.falling == []
    assert compare(MODEL, Table(rows), "desk").distinctive == []


def test_a_few_documents_of_a_rare_topic_are_no_finding():
    theta = np.tile([0.4, 0.3, 0.2, 0.1, 0], (1000, 1))
    theta[[*range(10), 999]] = [0, 0, 0, 0, 1]
    table = Table(rows_of(theta, date=days([0] * 998 + [400] * 2), desk=["news"] * 999 + ["arts"]))
    assert compare(MODEL, table).rising == []
    assert compare(MODEL, table, "desk").distinctive == []


def test_the_answer_does_not_depend_on_how_the_rows_are_cut(planted):
    rows = planted[1]
    reversed_rows = rows.take(np.arange(len(rows))[::-1])
    one = compare(MODEL, Table(rows, 4000))
    other = compare(MODEL, Table(reversed_rows, 333))
    np.testing.assert_allclose([one.share, one.low, one.high], [other.share, other.low, other.high], atol=1e-12)


@pytest.mark.parametrize("size", [3, 20, 300])
def test_intervals_cover_the_true_share_of_common_and_rare_topics(size):
    theta = mixtures(np.tile(USUAL, (1000 * size, 1)), np.random.default_rng(1)).reshape(1000, size, -1)
    groups = Moments(np.full(1000, size), theta.sum(1), (theta**2).sum(1))
    low, high = intervals(groups, spread_of_means(groups))
    covered = ((low <= USUAL) & (high >= USUAL)).mean(0)
    assert covered.min() > 0.93
    assert size < 20 or covered.mean() < 0.97


def test_empty_periods_are_gaps_and_undated_documents_are_counted():
    dates = [datetime.date(2001, 1, 1)] * 40 + [datetime.date(2004, 1, 1)] * 2 + [None]
    found = compare(MODEL, Table(rows_of(np.tile(USUAL, (43, 1)), date=dates)), level=2)
    assert (found.unit, found.documents, found.ungrouped) == ("year", [40, 0, 0, 2], 1)
    record = json.loads(json.dumps(found.as_json(), allow_nan=False))["topics"][0]
    assert record["share"] == [0.3, None, None, 0.3]
    assert record["high"][3] - record["low"][3] > 5 * (record["high"][0] - record["low"][0])
    assert set(found.as_table()["group"].to_pylist()) == {"2001-01-01", "2004-01-01"}


@pytest.mark.parametrize("stored_as", ["tags", "kept list"])
def test_a_document_counts_for_each_of_its_tags(stored_as):
    theta = np.repeat(np.eye(5)[[0, 3, 4]], 50, axis=0)
    tags = [["tea", "all"]] * 50 + [["bus", "all"]] * 50 + [[]] * 50
    if stored_as == "tags":
        columns = {"document_tags": [[{"modality": "tags", "token": tag} for tag in own] for own in tags]}
    else:
        columns = {"tags": list(map(json.dumps, tags))}
    table = Table(rows_of(theta, **columns))
    found = compare(MODEL, table, "tags", level=2)
    assert groupings(MODEL, table) == ["tags"]
    assert (found.groups, found.documents, found.ungrouped) == (["all", "bus", "tea"], [100, 50, 50], 50)
    apart = [(one.group, one.topic, one.share, one.rest) for one in found.distinctive if one.group != "all"]
    assert apart == [("bus", "L2T4", 1, 0), ("tea", "L2T1", 1, 0)]
    assert found.distinctive[0].evidence == {"topic": "L2T4", "filter": ["tags:bus"]}
    assert compare(MODEL, table, "tags", most_groups=1).other_groups == 2


def test_elsewhere_leaves_out_documents_with_no_value():
    theta = np.repeat(np.eye(5)[[0, 1, 0, 1, 4]], [100, 100, 100, 100, 600], axis=0)
    found = compare(MODEL, Table(rows_of(theta, desk=["news"] * 200 + ["arts"] * 200 + [None, ""] * 300)), "desk", 2)
    assert (found.distinctive, found.ungrouped, found.overall[0]) == ([], 600, 0.5)


def test_numbers_are_in_their_order():
    values = ["10", "2", "-3", "2.5", "NA", "1e3", "10", "-20"]
    table = Table(rows_of(np.tile(USUAL, (8, 1)), size=values, code=[*values[:-1], "x"]))
    found = compare(MODEL, table, "size").as_json()
    assert [one["group"] for one in found["groups"]] == ["-20", "-3", "2", "2.5", "10", "1e3", "NA"]
    assert found["ordered"]
    assert (compare(MODEL, table, "code").ordered, compare(MODEL, table, "code").groups[0]) == (False, "10")


def said(found, in_full=False):
    return "\n".join(line.plain for line in comparison_lines(found, in_full))


def test_the_terminal_says_what_it_cuts_and_can_list_all():
    theta = np.repeat(np.eye(5)[np.arange(35) % 5], 60, axis=0)
    found = compare(MODEL, Table(rows_of(theta, desk=[f"desk {at // 60}" for at in range(len(theta))])), "desk", 2)
    assert len(found.distinctive) == 35
    assert "and 5 more with topics of their own; --all lists them" in said(found)
    assert said(found, in_full=True).count("#documents?topic=L2T1&filter=desk%3Adesk+") == 7

    theta = np.repeat([[0.25, 0.25, 0.25, 0.25, 0], [0, 0, 0, 0, 1]], 400, axis=0)
    found = compare(MODEL, Table(rows_of(theta, desk=["a"] * 400 + ["b"] * 400)), "desk", 2)
    assert "and 1 more on level 2; --all lists them" in said(found)
    assert "more on level" not in said(found, in_full=True)


def test_a_thin_period_does_not_scale_a_sparkline():
    sizes = [300, 300, 2, 300, 300, 1]
    theta = np.repeat([[1 - share, 0, 0, share, 0] for share in (0, 0.1, 1, 0.2, 0.35, 1)], sizes, axis=0)
    found = compare(MODEL, Table(rows_of(theta, date=days(np.repeat(np.arange(6) * 366, sizes)))), level=2, unit="year")
    assert "  ▁▃·▅█  L2T4" in said(found)


@pytest.mark.parametrize(
    ("offsets", "unit"),
    [
        (np.arange(4000) % 731, "month"),
        (np.r_[np.arange(4000) % 731, 732], "month"),  # a thin last month
        (np.r_[np.arange(4000) % 280, -18_000, -9000, -700_000, 20_000], "week"),  # strays
        (np.r_[np.arange(1000) % 731, np.full(50_000, 400)], "month"),  # a burst
        (np.repeat([10 + 91 * at + day for at in range(12) for day in range(3)], 100), "quarter"),  # bursts only
        (np.arange(300) * 7 % 1461, "year"),  # few documents
    ],
)
def test_the_default_period_gives_an_unbroken_line(offsets, unit):
    found = compare(MODEL, Table(rows_of(np.tile(USUAL, (len(offsets), 1)), date=days(offsets)), 10**5), level=1)
    assert (found.unit, sum(found.documents)) == (unit, len(offsets))
    assert set(np.diff(np.flatnonzero(np.array(found.documents) >= 20))) == {1}


def test_a_long_hole_in_the_dates_does_not_make_the_period_longer():
    offsets = np.tile(np.r_[:547, 731:1096], 3)
    assert compare(MODEL, Table(rows_of(np.tile(USUAL, (len(offsets), 1)), date=days(offsets)), 10**5)).unit == "month"


def test_a_period_has_its_last_day(planted):
    groups = compare(MODEL, Table(planted[1])).as_json()["groups"]
    assert (groups[1]["group"], groups[1]["last"]) == ("2020-02-01", "2020-02-29")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "shelf"}, "no 'shelf' to compare by; it has date, desk"),
        ({"level": 3}, "levels 1 to 2"),
        ({"unit": "fortnight"}, "no period 'fortnight'"),
        ({"by": "desk", "unit": "year"}, "goes with dates"),
    ],
)
def test_what_cannot_be_compared_is_refused_by_name(planted, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(MODEL, Table(planted[1]), **arguments)
