"""Comparisons of made-up tables, whose true shares are known."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hartm_spark.analysis.comparison import compare, groupings
from hartm_spark.analysis.comparison.statistics import Moments, intervals
from hartm_spark.analysis.queries import fold
from hartm_spark.errors import InputError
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
    low, high = intervals(Moments(np.full(1000, size), theta.sum(1), (theta**2).sum(1)))
    assert (((low <= USUAL) & (high >= USUAL)).mean(0) > 0.93).all()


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
    assert compare(MODEL, table, "tags", most_groups=1).other_groups == 2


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
