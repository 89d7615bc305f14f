"""Comparisons with columns held fixed or with clusters, on made-up tables, and against statsmodels."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

from hartm_spark.analysis.comparison import Question, compare, regression
from hartm_spark.errors import InputError
from tests.analysis.test_comparison import MODEL, USUAL, Table, days, mixtures, rows_of, said

SIZE = 3000


def table_of(theta, batch_rows=700, **columns):
    """Kept columns are stored as strings."""
    kept = {name: own if name == "date" else pa.array(own).cast(pa.string()) for name, own in columns.items()}
    return Table(rows_of(theta, **kept), batch_rows)


@pytest.fixture(scope="module")
def confounded():
    """L2T1 goes with age, and desk b has the older documents. Only L2T4 is truly commoner there."""
    rng = np.random.default_rng(0)
    is_b = rng.random(SIZE) < 0.4
    is_old = rng.random(SIZE) < np.where(is_b, 0.8, 0.2)
    shares = USUAL + np.outer(is_old, [0.25, -0.25, 0, 0, 0]) + np.outer(is_b, [0, 0, -0.12, 0.12, 0])
    age = (rng.random(SIZE) + is_old) * 40
    return mixtures(shares, rng), {
        "desk": np.where(is_b, "b", "a"),
        "band": np.where(is_old, "old", "young"),
        "age": age,
        "date": days((age * 9).astype(int)),
        "shop": 2 * rng.integers(30, size=SIZE) + is_old,
        "labels": [json.dumps(["old", "any"] if one else ["any"]) for one in is_old],
        "author": rng.integers(150, size=SIZE),
    }


def apart(found):
    return {one.topic for one in found.distinctive if one.group == "b"}


@pytest.mark.parametrize("cluster", [None, "author"])
@pytest.mark.parametrize(
    "adjust", [["band"], ["age"], ["date"], ["shop"], ["labels"], ["band", "age", "band"], ["band", "author"]]
)
def test_a_confounded_difference_goes_and_a_true_one_stays(confounded, adjust, cluster):
    table = table_of(confounded[0], **confounded[1])
    assert apart(compare(MODEL, table, "desk", 2)) == {"L2T1", "L2T4"}
    found = compare(MODEL, table, "desk", 2, adjust=adjust, cluster=cluster)
    assert apart(found) == {"L2T4"}
    assert found.share[0] == pytest.approx([0.41, 0.41], abs=0.035)
    assert (found.high - found.low).max() < 0.09
    np.testing.assert_allclose(found.share.sum(0), 1, atol=1e-6)


@pytest.mark.parametrize("cluster", [None, "author"])
def test_adjusted_shares_and_their_intervals_are_those_of_statsmodels(confounded, cluster):
    theta, columns = confounded
    frame = pd.DataFrame(columns).assign(y=theta[:, 0])
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": frame.author}} if cluster else {"cov_type": "HC2"}
    fit = smf.ols("y ~ desk + band", frame).fit(**errors)
    young = (frame.band == "young").astype(float)
    expected = fit.t_test([[1, is_b, young.mean()] for is_b in (0, 1)])
    error = np.hypot(expected.sd, fit.params.iloc[2] * young.sem())  # The mix of bands is a sample's too.

    found = compare(MODEL, table_of(theta, **columns), "desk", 2, adjust=["band"], cluster=cluster)
    np.testing.assert_allclose(found.share[0], expected.effect, atol=1e-6)
    np.testing.assert_allclose(found.high[0] - found.low[0], 2 * 1.96 * error, rtol=0.03 if cluster else 0.005)


def test_a_trend_that_is_due_to_a_changing_source_goes_and_a_true_one_stays():
    rng = np.random.default_rng(1)
    time = rng.random(SIZE)
    is_blog = rng.random(SIZE) < 0.1 + 0.8 * time
    shares = USUAL + np.outer(is_blog, [0.25, -0.25, 0, 0, 0]) + np.outer(time, [0, 0, -0.17, 0.17, 0])
    columns = {"date": days((time * 730).astype(int)), "blog": is_blog, "author": rng.integers(300, size=SIZE)}
    table = table_of(mixtures(shares, rng), **columns)
    assert {one.topic for one in compare(MODEL, table, level=2).rising} == {"L2T1", "L2T4"}
    for cluster in (None, "author"):
        found = compare(MODEL, table, level=2, adjust=["blog"], cluster=cluster)
        assert ([one.topic for one in found.rising], found.peaks) == (["L2T4"], [])
        assert found.share[0, :6].mean() == pytest.approx(found.share[0, -6:].mean(), abs=0.05)


@pytest.mark.parametrize("by", ["desk", "date", "tags"])
def test_prolific_authors_make_no_finding_once_they_are_clusters(by):
    rng = np.random.default_rng(0)
    author = rng.integers(40, size=SIZE)
    tastes = rng.dirichlet(3 * USUAL, 40)
    tags = [json.dumps([f"x{one % 4}", f"y{one % 3}"]) for one in author]
    columns = {"author": author, "desk": author % 4, "date": days(author * 9 + rng.integers(20, size=SIZE))}
    table = table_of(mixtures(tastes[author], rng), tags=tags, **columns)
    plain, clustered = (compare(MODEL, table, by, 2, cluster=cluster) for cluster in (None, "author"))
    assert plain.distinctive + plain.peaks + plain.rising
    assert clustered.distinctive + clustered.peaks + clustered.rising + clustered.falling == []
    np.testing.assert_allclose(clustered.share, plain.share)
    assert np.median((clustered.high - clustered.low) / (plain.high - plain.low)) > 2


def test_tags_are_compared_with_controls(confounded):
    theta, columns = confounded
    tags = [json.dumps([desk, f"x{at % 3}"]) for at, desk in enumerate(columns["desk"].tolist())]
    table = table_of(theta, tags=tags, **columns)
    as_tags, as_column = (compare(MODEL, table, by, 2, adjust=["band"], cluster="author") for by in ("tags", "desk"))
    assert apart(as_tags) == {"L2T4"}
    np.testing.assert_allclose([as_tags.low[:, :2], as_tags.high[:, :2]], [as_column.low, as_column.high], atol=0.002)


def test_many_clusters_are_pooled_and_the_sums_stay_few(monkeypatch):
    rng = np.random.default_rng(0)
    author = np.repeat(np.arange(4000), 3)
    theta = mixtures(np.tile(USUAL, (4000, 1)), rng)
    desk = rng.integers(2, size=4000)
    once = compare(MODEL, table_of(theta, desk=desk), "desk", 2)
    thrice = table_of(theta[author], 5000, desk=desk[author], author=author)
    found = compare(MODEL, thrice, "desk", 2, cluster="author")
    np.testing.assert_allclose((found.high - found.low)[:4], (once.high - once.low)[:4], rtol=0.06)
    monkeypatch.setattr(regression, "_MOST_ESTIMATES", 19)
    with pytest.raises(InputError, match="20 estimates, and the limit with clusters is 19"):
        compare(MODEL, thrice, "desk", 2, cluster="author")


def test_the_answer_does_not_depend_on_how_the_rows_are_cut(confounded):
    rows = table_of(confounded[0], **confounded[1]).rows
    rows = rows.set_column(0, "status", pa.array(["empty"] * 400 + ["ok"] * (SIZE - 400)))  # Some parts have none.
    tables = Table(rows, 333), Table(rows.take(np.arange(SIZE)[::-1]), SIZE)
    for options in ({"adjust": ["age", "labels"]}, {"adjust": ["date"], "cluster": "age"}):
        one, other = (compare(MODEL, table, "desk", **options) for table in tables)
        np.testing.assert_allclose([one.share, one.low, one.high], [other.share, other.low, other.high], atol=1e-9)


def test_rows_that_lack_a_control_are_left_out_and_counted(confounded):
    theta, columns = confounded
    age = ["NA"] * 30 + [None] * 20 + columns["age"][50:].astype(str).tolist()
    author = [*columns["author"][:-7].tolist(), *[None] * 7]
    table = table_of(theta, **columns | {"age": age, "author": author})
    found = compare(MODEL, table, "desk", adjust=["age"], cluster="author")
    assert (found.left_out, sum(found.documents), found.ungrouped) == (57, SIZE - 57, 0)
    assert found.as_json().items() >= {"left_out": 57, "cluster": "author"}.items()
    assert "57 documents have no age or no author" in said(found)


def test_groups_are_compared_within_a_wider_column_and_a_lone_one_has_no_figures():
    desk = np.arange(SIZE) % 5
    shares = np.array([[0.8, 0.2, 0, 0, 0], [0.6, 0.4, 0, 0, 0], *[[0.2, 0.3, 0.5, 0, 0]] * 3])
    table = table_of(mixtures(shares[desk], np.random.default_rng(0)), desk=desk, floor=desk // 2)
    found = compare(MODEL, table, "desk", 2, adjust=["floor"])
    assert [(one.group, one.topic) for one in found.distinctive] == [("0", "L2T1"), ("1", "L2T2")]
    assert np.isnan(found.share[:, 4]).all()
    assert "cannot be told apart from floor have no figures: 1 (4)" in found.note


@pytest.mark.parametrize(
    ("by", "options", "message"),
    [
        ("band", {"adjust": ["shop"]}, "'shop' fully determines 'band'"),
        ("band", {"adjust": ["age"]}, "'age' fully determines 'band'"),
        ("desk", {"adjust": ["desk"]}, "both compared and held fixed"),
        ("date", {"adjust": ["date"]}, "both compared and held fixed"),
        ("desk", {"cluster": "desk"}, "both compared and the clusters"),
        ("desk", {"cluster": "twin"}, "each group has one value of 'twin'"),
        ("desk", {"cluster": "same"}, "'same' has one value"),
        ("desk", {"adjust": ["name"]}, "too many to hold fixed.*cluster='name'"),
        ("desk", {"adjust": ["colour"]}, "no 'colour' to adjust for"),
        ("desk", {"cluster": "colour"}, "no 'colour' to cluster by"),
    ],
)
def test_what_cannot_be_held_fixed_is_refused_by_name(confounded, by, options, message):
    theta, columns = confounded
    table = table_of(theta, **columns, twin=columns["desk"], same=["x"] * SIZE, name=[f"n{at}" for at in range(SIZE)])
    with pytest.raises(InputError, match=message):
        compare(MODEL, table, by, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_any_small_table_gets_plain_figures_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([1, 2, 3, 8, 40, 200])
    theta = (
        np.eye(5)[rng.integers(rng.integers(1, 6), size=size)] if seed % 2 else mixtures(np.tile(USUAL, (size, 1)), rng)
    )
    columns = {name: rng.integers(rng.choice([1, 2, 3, 50]), size=size) for name in ("a", "b", "c", "date")}
    columns = {
        name: pa.array(days(own) if name == "date" else own, mask=rng.random(size) < 0.1)
        for name, own in columns.items()
    }
    table = table_of(theta, 30, **columns, copy_of=pa.array(["d"] * size, mask=rng.random(size) < 0.7))
    for asked, adjust, cluster in product([{}, {"by": "a"}, {"outcome": "a"}], [[], ["b"]], [None, "c"]):
        try:
            found = Question(adjust=adjust, cluster=cluster, **asked).answer(MODEL, table, 10)
        except InputError:
            continue
        assert said(found)
        json.dumps(found.as_json(), allow_nan=False)
        figures = found.as_table().to_pandas()
        middle = figures["effect" if "outcome" in asked else "share"]
        assert ((figures.low <= middle) & (middle <= figures.high)).all()
