"""The short cuts for thousands of topics give what the plain ways give."""

from types import SimpleNamespace

import numpy as np
import pytest

from hartm_spark.analysis.diagnosis import _duplicates
from hartm_spark.analysis.terms import Term, choose_names
from hartm_spark.em.topic_words import each_column, largest


@pytest.mark.parametrize("count", [0, 1, 7, 50, 60])
def test_the_largest_values_come_as_from_a_stable_sort(count):
    values = np.random.default_rng(1).integers(0, 6, 50).astype(np.float32)
    assert largest(values, count).tolist() == np.argsort(-values, kind="stable")[:count].tolist()


def test_every_column_comes_once_and_in_order():
    phi = np.arange(5 * 80.0).reshape(5, 80)[1:, :70]
    assert np.array_equal(list(each_column(phi)), phi.T)


def test_topics_that_are_alike_only_when_their_words_are_pooled_are_not_twins():
    phi = np.zeros((3000, 5), np.float32)
    phi[[7, 0, 1024, 2999, 0], range(5)] = 1  # Words 0 and 1024 share a pool.
    before = phi.copy()
    topics = [SimpleNamespace(id=name) for name in "abcde"]
    level = SimpleNamespace(inference=SimpleNamespace(phi=phi), psi=np.ones((5, 1)), topics=topics)
    assert _duplicates(level, SimpleNamespace(main=SimpleNamespace(rows=slice(0, 3000)))) == ["e = b"]
    assert np.array_equal(phi, before)


def test_a_term_is_avoided_under_any_shared_parent_and_nowhere_else():
    def terms(other):
        return [Term("apple", ("apple",), 0.1, 1.0, 1.0), Term(other, (other,), 0.1, 0.9, 1.0)]

    edges = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1]], np.float32)
    names = choose_names({1: terms("pear"), 2: terms("plum")}, {1: set(), 2: set()}, {0: {("apple",)}}, edges)
    assert names == {1: "pear, apple", 2: "apple, plum"}
