"""Topics' effects on an outcome, on made-up tables, and against statsmodels."""

import json

import numpy as np
import pytest
import statsmodels.api as sm

from hartm_spark.analysis.comparison import Question, explain
from hartm_spark.errors import InputError
from hartm_spark.serve.comparing import comparison_choices
from tests.analysis.test_comparison import LEAVES, MODEL, USUAL, days, mixtures, said
from tests.analysis.test_controls import table_of

SIZE = 3000
RNG = np.random.default_rng(0)
IS_NEW = RNG.random(SIZE) < 0.5
THETA = mixtures(USUAL + np.outer(IS_NEW, [0.25, -0.25, 0, 0, 0]), RNG)
NOISE = RNG.normal(size=SIZE)
LEFT = RNG.random(SIZE) < 0.1 + 0.5 * THETA[:, 2]
AUTHOR = RNG.integers(200, size=SIZE)


def drivers(found, sign=1):
    return [one.topic for one in found.effects if one.is_finding and one.effect * sign > 0]


@pytest.mark.parametrize(("sign", "offset"), [(1, 3), (-1, 3), (1, 1.7e9)])
def test_a_driver_comes_first_and_no_other_has_its_sign(sign, offset):
    found = explain(MODEL, table_of(THETA, stars=offset + sign * 2 * THETA[:, 2] + NOISE), "stars")
    first = found.effects[0]
    assert (first.topic, first.evidence) == ("L2T3", {"topic": "L2T3"})
    assert first.low < 2 * sign < first.high
    assert set(drivers(found, sign)) == {"L2T3", "L1T1"}  # and its parent
    assert found.mean == pytest.approx(offset + sign * 0.4, abs=0.1)


def test_a_topic_that_only_shares_documents_with_the_driver_is_none():
    together = np.column_stack([THETA[:, 0] * NOISE**2 / (1 + NOISE**2), THETA[:, 0] / (1 + NOISE**2)])
    theta = np.column_stack([together, THETA[:, 1:3], THETA[:, 3:].sum(1)])
    assert drivers(explain(MODEL, table_of(theta, stars=3 * theta[:, 0] + NOISE / 4), "stars", 2)) == ["L2T1"]


def test_a_confounded_effect_goes():
    table = table_of(THETA, stars=2 * IS_NEW + THETA[:, 3] + NOISE / 2, new=IS_NEW)
    assert set(drivers(explain(MODEL, table, "stars", 2))) == {"L2T1", "L2T4"}
    found = explain(MODEL, table, "stars", 2, adjust=["new"])
    assert drivers(found) == ["L2T4"]
    assert found.meaning.endswith("with the same new.")


@pytest.mark.parametrize("cluster", [None, "author"])
def test_effects_and_their_intervals_are_those_of_statsmodels(cluster):
    stars = THETA[:, 2] + IS_NEW + NOISE + NOISE[AUTHOR]
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": AUTHOR}} if cluster else {"cov_type": "HC2"}
    fit = sm.OLS(stars, np.column_stack([THETA, IS_NEW])).fit(**errors)
    found = explain(MODEL, table_of(THETA, stars=stars, new=IS_NEW, author=AUTHOR), "stars", 2, ["new"], cluster)
    for one in found.effects:
        is_own = np.array(LEAVES) == one.topic
        others = THETA.mean(0) * ~is_own
        expected = fit.t_test([*(is_own - others / others.sum()), 0])
        assert one.effect == pytest.approx(expected.effect.item(), abs=1e-5)
        if one.topic != "L2T5":  # A rare topic has few degrees of freedom.
            assert one.high - one.low == pytest.approx(2 * 1.96 * expected.sd.item(), rel=0.04)


@pytest.mark.parametrize(
    ("yes", "no"), [("true", "false"), ("Yes", "no"), ("1", "0"), ("2.0", "1"), ("churned", "stayed"), ("some", "none")]
)
def test_any_two_values_are_a_yes_and_a_no(yes, no):
    found = explain(MODEL, table_of(THETA, churn=np.where(LEFT, yes, no)), "churn", 2)
    record = json.loads(json.dumps(found.as_json(), allow_nan=False))
    assert (record["is_binary"], record["yes"], record["mean"]) == (True, yes, pytest.approx(LEFT.mean()))
    assert drivers(found) == ["L2T3"]
    assert found.effects[0].low < 0.5 < found.effects[0].high
    assert f"the chance is that churn is {yes}" in said(found)


def test_spellings_are_one_answer_and_blanks_are_none():
    churn = np.where(LEFT, np.where(IS_NEW, "YES", "yes"), "No").tolist()
    found = explain(MODEL, table_of(THETA, churn=["n/a", None, "", *churn[3:]]), "churn")
    assert (found.documents, found.missing, found.mean) == (SIZE - 3, 3, pytest.approx(LEFT[3:].mean()))


def test_a_topic_that_no_document_has_gets_no_effect():
    theta = np.column_stack([THETA[:, :3], THETA[:, 3:].sum(1), np.zeros(SIZE)])
    found = explain(MODEL, table_of(theta, stars=NOISE), "stars", 2)
    assert (len(found.effects), found.note) == (4, "These documents cannot tell the effect of L2T5.")


def test_an_effect_that_is_due_to_copies_is_no_finding():
    theta, stars = np.vstack([THETA, [np.eye(5)[3]] * 500]), np.r_[NOISE, [3] * 500]
    found = explain(MODEL, table_of(theta, stars=stars, copy_of=[None] * SIZE + ["d1"] * 500), "stars", 2)
    assert drivers(found) == []
    assert "due to copies" in found.note


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"outcome": "desk"}, "no number and no yes/no: it has over two values, such as 'a'"),
        ({"outcome": "same"}, "only one value"),
        ({"outcome": "date"}, "the date cannot be an outcome"),
        ({"outcome": "list"}, "several values"),
        ({"outcome": "colour"}, "no 'colour' to take as the outcome"),
        ({"outcome": "churn", "adjust": ("churn",)}, "both compared and held fixed"),
        ({"outcome": "churn", "adjust": ("twin",)}, "cannot be told apart"),
        ({"outcome": "churn", "by": "desk"}, "either by or outcome.*adjust='desk'"),
        ({"outcome": "churn", "unit": "year"}, "not with an outcome"),
        ({"cluster": ["desk"]}, "not the name of one column"),
    ],
)
def test_what_cannot_be_an_outcome_is_refused_by_name(question, message):
    columns = {"desk": ["a", "b", "1"] * 1000, "same": ["1", "1.0"] * 1500, "list": ["[1, 2]"] * SIZE}
    table = table_of(THETA, date=days(AUTHOR), churn=LEFT, twin=LEFT, **columns)
    with pytest.raises(InputError, match=message):
        Question(**question).answer(MODEL, table, 200)


def test_the_server_offers_the_columns_that_can_serve():
    def field(name, values, documents=5, kind="column"):
        listed = [{"value": value, "documents": documents} for value in values]
        return {"name": name, "kind": kind, "distinct": len(values), "values": listed}

    fields = [field("price", "123", 1), field("url", "abc", 1), field("churn", "yn"), field("desk", "abc")]
    assert comparison_choices([*fields, field("same", "a"), field("tags", "ab", kind="tag")], has_dates=True) == {
        "compare_by": ["date", "churn", "desk", "tags"],
        "adjustable": ["date", "price", "churn", "desk", "tags"],
        "outcomes": ["price", "churn"],
    }
