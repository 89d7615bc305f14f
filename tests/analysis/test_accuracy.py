from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from hartm_spark.analysis.accuracy import accuracy_by_level
from hartm_spark.model.edits import Binding
from tests.views import handmade

TEA, COFFEE, BUFFET = (("L1T1", f"L2T{leaf}") for leaf in (1, 2, 3))
BUS, TRAIN = (("L1T2", f"L2T{leaf}") for leaf in (4, 5))
SEEDS = {
    "L1T1": {"binding": Binding(seed=("Drinks",))},
    "L1T2": {"binding": Binding(seed=("Travel",))},
    "L2T1": {"binding": Binding(("L1T1",), ("Drinks", "Tea"))},
    "L2T2": {"binding": Binding(("L1T1",), ("Drinks", "Coffee"))},
}


def judged(paths, changes=None):
    return list(accuracy_by_level(handmade.with_topics(handmade.hierarchy(), changes or {}), Counter(paths)))


def test_the_matching_is_the_best_of_all_whichever_side_is_larger():
    random = np.random.default_rng(0)
    for labels in [1, 2, 3, 5, 9] * 8:
        counts = random.integers(1, 9, (labels, 5)) * (random.random((labels, 5)) < 0.6)
        paths = {(str(a), ("L1T1", f"L2T{t + 1}")): int(counts[a, t]) for a, t in np.argwhere(counts)}
        found = judged(paths | {("0", ()): 3})[1]
        assert found["accuracy"] == counts[linear_sum_assignment(counts, maximize=True)].sum() / (counts.sum() + 3)
        assert (found["matching"], found["confusion"]["0"]["none"]) == ("overlap", 3)


def test_categories_are_matched_by_name_even_if_another_matching_would_flatter_them():
    top, low = judged({("tea", COFFEE): 5, ("tea", TEA): 1, ("drinks / COFFEE", TEA): 3, ("tea", BUS): 1}, SEEDS)
    assert (low["matching"], low["accuracy"]) == ("name", 0.1)
    tea = {"documents": 7, "right": 1, "mistakes": {"L2T2": 5, "L2T4": 1}, "topics": ["L2T1"], "matched_by": "name"}
    assert low["labels"]["tea"] == tea
    assert low["confusion"] == {"drinks / COFFEE": {"L2T1": 3}, "tea": {"L2T2": 5, "L2T1": 1, "L2T4": 1}}
    assert (top["matching"], top["accuracy"]) == ("name", 0.9)  # A label stands for its category's parent too.


def test_a_label_of_a_higher_level_is_right_anywhere_under_its_category():
    paths = {("Travel", BUS): 2, ("Travel", TRAIN): 3, ("Travel", BUFFET): 1}
    assert [level["matching"] for level in judged(paths, SEEDS)] == ["name", "overlap"]
    low = judged(paths | {("Tea", TEA): 4}, SEEDS)[1]
    assert (low["matching"], low["accuracy"], low["labels"]["Travel"]["mistakes"]) == ("name", 0.9, {"L2T3": 1})


def test_labels_that_name_no_category_share_the_other_topics():
    paths = {("Tea", TEA): 2, ("cocoa", TEA): 4, ("cocoa", BUFFET): 1, ("soup", TEA): 3}
    low = judged(paths, SEEDS)[1]
    assert (low["matching"], low["accuracy"]) == ("both", 0.3)
    matched = {label: (one["topics"], one["matched_by"]) for label, one in low["labels"].items()}
    assert matched == {"Tea": (["L2T1"], "name"), "cocoa": (["L2T3"], "overlap"), "soup": ([], None)}


@pytest.mark.parametrize(("named_by", "accuracy"), [("user", 0), ("words", 1), ("llm", 1)])
def test_only_a_users_name_makes_a_topic_a_category(named_by, accuracy):
    assert judged({("coffee", TEA): 1}, {"L2T2": {"named_by": named_by}})[1]["accuracy"] == accuracy
