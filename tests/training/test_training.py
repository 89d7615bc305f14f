import numpy as np
import pytest
import scipy.sparse as sp

import hartm_spark
from hartm_spark.corpus import budget
from hartm_spark.tree.edges import cut_edges, edges_of
from tests.planted import hellinger, plant, spelled


def nearest(phi, truth):
    """For each true topic: the nearest trained one, and its distance."""
    distances = np.array([hellinger(phi, column[:, None]) for column in truth.T])
    return distances.argmin(1), distances.min(1)


def warnings_of(model):
    return " ".join(model._hierarchy.record.warnings)


@pytest.mark.parametrize("algorithm", ["offline", "online"])
def test_a_planted_hierarchy_with_a_two_parent_topic_is_recovered(algorithm):
    planted = plant((3, 3), documents=3000, shared=True, purity=0.55)
    model = hartm_spark.fit(planted.counts, [3, 10], algorithm=algorithm)
    level = model.levels[1]
    found, distances = nearest(level.phi(), planted.leaves)
    assert len(set(found)) == 10
    assert distances.max() < 0.3
    main = model.transform(planted.counts)[0].argmax(1)
    tops = [np.bincount(main[planted.tops == top]).argmax() for top in range(3)]
    parents = [set(np.flatnonzero(level.parents[topic] >= 0.1)) for topic in found]
    assert parents == [{tops[leaf // 3]} for leaf in range(9)] + [{tops[0], tops[1]}]


def test_any_number_of_levels_each_connected_to_the_next():
    model = hartm_spark.fit(plant((2, 2, 2)).counts, [1, 2, 4, 8])
    assert [level.psi.shape for level in model.levels] == [(1, 1), (2, 1), (4, 2), (8, 4)]
    assert model.levels[3].topic_ids == [f"L4T{number}" for number in range(1, 9)]
    assert [edges_of(state).sum(0).tolist() for state in model._hierarchy.levels[1:]] == [[2], [2] * 2, [2] * 4]


def test_the_edge_threshold_is_the_largest_that_connects_unless_the_user_sets_one():
    counts = plant(documents=3000, shared=True, purity=0.55).counts
    level = hartm_spark.fit(counts, [3, 10])._hierarchy.levels[1]
    assert np.array_equal(edges_of(level), level.psi >= level.edge_threshold)
    assert edges_of(level).sum() == 11  # The shared topic's second parent lowers the threshold.
    tree = hartm_spark.fit(plant().counts, [3, 9])._hierarchy.levels[1]
    higher = tree.psi > tree.edge_threshold
    assert not (higher.any(0).all() and higher.any(1).all())
    assert edges_of(hartm_spark.fit(counts, [3, 10], edge_threshold=0.02)._hierarchy.levels[1]).sum() == 11
    assert cut_edges(np.array([[0.6, 0.3], [0.4, 0.7]]), 0.9).tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize("settings", [{}, {"init": "random"}, {"algorithm": "online"}])
def test_one_seed_gives_one_model_in_any_order_on_any_number_of_cores(monkeypatch, settings):
    counts = plant(documents=1500).counts
    first = hartm_spark.fit(counts, [4, 12], **settings)
    monkeypatch.setattr("hartm_spark.corpus.bag.cores", lambda: 1)
    second = hartm_spark.fit(counts[np.random.default_rng(0).permutation(1500)], [4, 12], **settings)
    assert np.array_equal(first.levels[1].phi(), second.levels[1].phi())
    other = hartm_spark.fit(counts, [4, 12], seed=2, **settings)
    assert not np.array_equal(first.levels[1].phi(), other.levels[1].phi())


def test_training_stops_on_held_out_documents_and_still_counts_them():
    counts = plant().counts
    level = hartm_spark.fit(counts, 9, passes=30)._hierarchy.levels[0]
    assert 1 < len(level.history) < 15
    assert level.history[-1]["held_out_perplexity"] > level.history[-1]["perplexity"]
    np.testing.assert_allclose(level.n_wt.sum(1), counts.sum(0), rtol=1e-4)
    history = hartm_spark.fit(counts, 9, passes=30, tolerance=0, holdout=0)._hierarchy.levels[0].history
    assert [record["held_out_perplexity"] for record in history] == [None] * 30


def test_a_random_start_is_not_stopped_on_its_first_plateau():
    planted = plant((4,), documents=2000)
    assert nearest(hartm_spark.fit(planted.counts, 4, init="random").levels[0].phi(), planted.leaves)[1].max() < 0.25


def test_thousands_of_repeats_do_not_take_over_a_topic():
    texts = [row["text"] for row in plant().rows()]
    texts[:3] = [f"{text} {'spam ' * 20_000}" for text in texts[:3]]

    def spam(**settings):
        model = hartm_spark.fit(texts, 3, min_df=1, **settings)
        return model.levels[0].phi()[model.tokens().index("spam")].max()

    assert spam() < 0.01 < 0.5 < spam(repeat_limit=0)


def test_background_topics_take_the_common_words_and_stay_out_of_the_tree():
    counts = plant().counts
    plain, model = hartm_spark.fit(counts, [3, 9]), hartm_spark.fit(counts, [3, 9], background_topics=1)
    level = model.levels[1]
    assert (level.phi().shape[1], level.psi.shape, len(level.topic_ids)) == (9, (9, 3), 9)
    assert (level.background().shape[1], plain.levels[1].background().shape[1]) == (1, 0)
    assert level.phi()[:25].sum() < 0.5 * plain.levels[1].phi()[:25].sum()
    assert level.background()[:25].sum() > 0.5
    np.testing.assert_allclose(model.transform(counts)[1].sum(1), 1, rtol=1e-5)


@pytest.mark.parametrize("by", ["words", "documents"])
def test_a_seed_gets_a_topic_of_its_own_under_its_name(by):
    planted = plant((3, 3))
    own = np.argsort(planted.leaves[:, 3] - planted.leaves[:, 4])[:5]
    seed = {
        "words": [spelled(word) for word in own],
        "documents": [f"d{d}" for d in np.flatnonzero(planted.labels == 4)[:4]],
    }
    model = hartm_spark.fit(list(planted.rows()), 4, seeds={"Mine": {by: seed[by]}})
    main = model.transform(list(planted.rows()))[0].argmax(1)
    assert np.mean((main == model.levels[0].names.index("Mine")) == (planted.labels == 4)) > 0.97
    with pytest.raises(hartm_spark.InputError, match=r"seeds\.Mine"):
        hartm_spark.fit(list(planted.rows()), 4, seeds={"Mine": {by: ["absent"]}})


def test_a_name_says_what_sets_a_topic_apart_from_its_parent_and_siblings():
    planted = plant((3, 3))
    model = hartm_spark.fit(planted.counts, [3, 9], tokens=planted.tokens)
    for leaf, topic in enumerate(nearest(model.levels[1].phi(), planted.leaves)[0]):
        words = [planted.tokens.index(word) for word in model.levels[1].names[topic].split(", ")]
        assert np.flatnonzero(planted.leaves[words].any(0)).tolist() == [leaf]


def test_more_topics_than_the_data_holds_are_named_in_a_warning():
    assert "duplicate topics: L1T" in warnings_of(hartm_spark.fit(["oak elm", "bus tram"], [6, 12]))
    assert warnings_of(hartm_spark.fit(plant().counts, [3, 9])) == ""


def test_function_words_of_another_language_get_a_warning_with_the_fix():
    texts = [f"{row['text']} {'и не на что это как по но ' * 4}" for row in plant(documents=90).rows()]
    assert "language='ru'" in warnings_of(hartm_spark.fit(texts, 3))
    assert warnings_of(hartm_spark.fit(texts, 3, language="ru")) == ""


def test_chinese_without_a_segmenter_gets_a_warning():
    assert "segmenter='zh'" in warnings_of(hartm_spark.fit(["我们喜欢自然语言处理", "oak"], 1, segmenter="th"))
    assert "喜欢" in hartm_spark.fit(["我们喜欢自然语言处理"], 1, segmenter="zh").tokens()


def test_a_collection_of_one_repeated_document_trains():
    for seed in range(4):
        assert hartm_spark.fit([["a", "b"]] * 600, 2, holdout=0.5, seed=seed).levels[0].phi()[0] == pytest.approx(0.5)


def test_phi_follows_the_columns_of_a_matrix():
    model = hartm_spark.fit(sp.csr_matrix([[1, 0, 3], [0, 0, 4]]), 1, phi_smoothing=0)
    assert model.tokens() == ["0", "1", "2"]
    np.testing.assert_allclose(model.levels[0].phi()[:, 0], [0.125, 0, 0.875])


@pytest.mark.parametrize(
    ("documents", "message"),
    [([], "empty"), (["", None], "empty"), ("one text", "list"), ([{"body": "oak"}], "found body"),
     (sp.csr_array([[-1.0]]), "counts from 0"), (sp.csr_array([[np.nan]]), "counts from 0")],
)  # fmt: skip
def test_bad_documents_are_refused(documents, message):
    with pytest.raises(hartm_spark.InputError, match=message):
        hartm_spark.fit(documents, 2)


def test_a_model_that_cannot_fit_is_refused_with_a_vocabulary_that_would():
    need = budget.MemoryEstimate(5_000_000, [100, 5000])
    with pytest.raises(hartm_spark.InputError, match=r"max_words=(\d+)") as error:
        need.check("here", need.driver, 16e9, "a larger driver")
    words = int(str(error.value).split("max_words=")[1].split(",")[0])
    assert 8e9 < budget.MemoryEstimate(words, need.sizes).driver < 16e9


def test_the_memory_check_counts_what_is_dense_and_gives_no_advice_that_makes_it_so():
    need = budget.MemoryEstimate(100_000, [4000, 20_000], start=4e9, cells=[1e6, 2e6])
    assert need.driver > 4e9 + 8 * 100_000 * 4000
    with pytest.raises(hartm_spark.InputError, match="fewer topics") as error:
        need.check("here", need.driver, 2e9, "a larger driver")
    assert "random" not in str(error.value)


def test_the_memory_check_sees_the_levels_that_the_settings_enlarge(monkeypatch):
    checked = []
    monkeypatch.setattr(budget.MemoryEstimate, "check", lambda need, *_: checked.append(need))
    model = hartm_spark.fit(plant(documents=900).counts, min_children=70, passes=1)
    assert checked[-1].sizes == [len(level.topic_ids) for level in model.levels] == [3, 210]
    assert list(checked[-1].cells) == [level.inference.cells for level in model._hierarchy.levels] == [None, None]


@pytest.mark.parametrize("shape", [(4, 3), (3, 6), (2, 3, 3)])
def test_level_sizes_are_chosen_from_the_data(shape):
    model = hartm_spark.fit(plant(shape, documents=2500).counts)
    assert [len(level.topic_ids) for level in model.levels] == pytest.approx(np.cumprod(shape).tolist(), rel=0.2)
    assert model._hierarchy.record.sizing
