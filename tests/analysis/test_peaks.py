"""Peaks and lasting changes, planted in L2T4 over one year."""

import numpy as np
import pytest

from hartm_spark.analysis.comparison import compare, grouping
from tests.analysis.test_comparison import MODEL, Table, days, mixtures, rows_of, said


def planted(share_on, extra=(), span=365, threads=None, **options):
    """`share_on(days)` gives L2T4's shares. `extra` are the days of more documents, which are in `threads`."""
    rng = np.random.default_rng(0)
    day = np.concatenate([rng.integers(span, size=4000), extra]).astype(int)
    share = share_on(day)
    theta = mixtures(np.outer(1 - share, [0.35, 0.35, 0.28, 0, 0.02]) + np.outer(share, [0, 0, 0, 1, 0]), rng)
    thread = np.arange(len(day))
    thread[4000:] = 4000 + thread[4000:] % (threads or len(day))
    return compare(MODEL, Table(rows_of(theta, date=days(day), thread=thread.astype(str)), 10**4), level=2, **options)


def peaks(found):
    return [(one.topic, one.first, one.last) for one in found.peaks]


@pytest.mark.parametrize("documents", [30, 3000])
@pytest.mark.parametrize("day", [0, 1, 10, 180, 300, 350, 364])
def test_a_spike_is_a_peak_of_one_day_and_nothing_else(day, documents):
    found = planted(lambda on: np.where(on == day, 0.9, 0.1), [day] * documents)
    assert peaks(found) == [("L2T4", str(days(day)), str(days(day)))]
    assert found.rising + found.falling == []
    assert ("too early to say" in said(found)) == (day == 364)


def test_a_peak_has_its_figures_and_its_evidence_whatever_the_period():
    found = [planted(lambda on: np.where(on == 45, 0.9, 0.1), [45] * 200, unit=unit) for unit in ("week", "year")]
    (peak,) = found[0].as_json()["peaks"]
    assert found[1].as_json()["peaks"] == [peak]
    assert (peak["share"], peak["rest"]) == (pytest.approx(0.9, abs=0.04), pytest.approx(0.1, abs=0.02))
    assert 200 < peak["documents"] < 225
    assert peak["evidence"] == {"topic": "L2T4", "from": "2020-02-15", "to": "2020-02-15"}
    assert "#documents?topic=L2T4&from=2020-02-15&to=2020-02-15" in said(found[0])


@pytest.mark.parametrize("day", [30, 300, 364])
def test_a_rise_under_a_spike_is_found_at_its_own_size(day):
    found = planted(lambda on: np.where(on == day, 0.9, 0.1 + 0.25 * on / 365), [day] * 1000)
    assert peaks(found) == [("L2T4", str(days(day)), str(days(day)))]
    (rise,) = found.rising
    assert (rise.topic, rise.change) == ("L2T4", pytest.approx(0.125, abs=0.03))
    assert rise.evidence["from"][:7] in ("2020-06", "2020-07")


@pytest.mark.parametrize(
    "share_on",
    [
        *(lambda on, day=day: np.where(on >= day, 0.4, 0.1) for day in (40, 180, 330)),
        lambda on: np.select([on >= 355, on >= 220], [0.3, 0.6], 0.05),  # with a lull at the end
        lambda on: 0.02 + 0.8 * on / 365,
        lambda on: 0.01 + 0.6 * np.exp((on - 365) / 40),
    ],
)
def test_what_lasts_is_a_rise_and_no_peak(share_on):
    found = planted(share_on)
    assert ([one.topic for one in found.rising], found.peaks) == (["L2T4"], [])


@pytest.mark.parametrize(("first", "last"), [(300, 306), (200, 320), (200, 350), (30, 90)])
def test_what_came_and_went_is_a_peak_of_any_length(first, last):
    found = planted(lambda on: np.where((on >= first) & (on <= last), 0.6, 0.1))
    ((topic, *dates),) = peaks(found)
    assert (topic, found.rising, found.falling) == ("L2T4", [], [])
    assert np.abs(np.array(dates, "datetime64[D]") - days([first, last])).astype(int).max() <= 2


@pytest.mark.parametrize("tops", [[180], [60, 180, 300]])
@pytest.mark.parametrize("width", [5, 20])
def test_each_gradual_swell_is_one_peak(tops, width):
    found = planted(lambda on: 0.1 + sum(0.4 * np.exp(-(((on - top) / width) ** 2) / 2) for top in tops))
    spans = sorted(np.array(dates, "datetime64[D]").tolist() for topic, *dates in peaks(found) if topic == "L2T4")
    assert all(first <= top <= last for (first, last), top in zip(spans, days(tops), strict=True))
    assert found.rising + found.falling == []


def test_a_spike_is_found_on_top_of_a_long_peak_and_in_one_week_of_data():
    found = planted(lambda on: np.where(on == 150, 0.95, np.where(abs(on - 160) < 50, 0.5, 0.1)), [150] * 100)
    assert ("L2T4", "2020-05-30", "2020-05-30") in peaks(found)
    found = planted(lambda on: np.where(on == 6, 0.6, 0.1), span=7)
    assert (peaks(found), found.rising) == ([("L2T4", "2020-01-07", "2020-01-07")], [])


def test_a_busy_day_that_is_too_low_for_a_peak_is_no_rise():
    found = planted(lambda on: np.where(on == 360, 0.135, 0.1), [360] * 30_000)
    assert found.rising + found.falling + found.peaks == []


@pytest.mark.parametrize(("threads", "is_peak"), [(1, False), (200, True)])
def test_one_long_thread_is_no_peak_if_threads_are_clusters(threads, is_peak):
    found = planted(lambda on: np.where(on == 300, 0.9, 0.1), [300] * 200, threads=threads, cluster="thread")
    assert bool(found.peaks) == is_peak


def test_dates_share_cells_where_the_sums_would_be_too_many(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_SUMS", 7 * 125)
    found = planted(lambda on: np.where(on == 301, 0.9, 0.1), [301] * 300)
    assert peaks(found) == [("L2T4", "2020-10-27", "2020-10-29")]
