"""Several attempts vote on a level's first clusters, and the documents' own words settle the borders."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

import hartm_spark
from hartm_spark import runtime
from hartm_spark.em.init import own_words, start
from hartm_spark.em.init.clustering import cluster
from hartm_spark.em.init.consensus import _consensus, agreed_clusters, best_overlaps, stability
from hartm_spark.em.init.embedding import unit_rows
from tests.planted import spelled


def matched(one, other):
    both = sp.coo_array((np.ones(len(one)), (one, other))).toarray()
    return both[linear_sum_assignment(both, maximize=True)].sum() / len(one)


def documents(subjects, own, shared, own_words=30):
    """Counts: each document has `own` tokens of its subject's words, and `shared` tokens of 300 that all use."""
    random = np.random.default_rng(0)
    theirs = 300 + subjects[:, None] * own_words + random.integers(own_words, size=(len(subjects), own))
    words = np.hstack([theirs, random.integers(300, size=(len(subjects), shared))])
    return sp.csr_array((np.ones(words.size, np.float32), (np.arange(len(words)).repeat(own + shared), words.ravel())))


def test_an_overlap_is_the_jaccard_index_with_the_best_match():
    labels = np.array([0, 0, 0, 0, 1, 1, 3])
    renamed = np.array([2, 2, 2, 2, 0, 0, 1])
    other = np.array([0, 0, 0, 1, 1, 1, 1])
    assert best_overlaps(labels, other, 4) == pytest.approx([3 / 4, 2 / 4, 0, 1 / 4])
    assert stability(labels, np.array([renamed, other]), 4) == pytest.approx([7 / 8, 3 / 4, 0, 5 / 8])


def test_the_vote_overrules_each_attempt_s_own_accident():
    random = np.random.default_rng(0)
    truth = np.arange(1200) % 12
    attempts = np.tile(truth, (6, 1))
    for joined, labels in zip(range(0, 12, 2), attempts, strict=True):
        labels[truth == joined] = joined + 1
        labels[(truth == (joined + 2) % 12) & (random.random(1200) < 0.5)] = joined
        labels[:] = random.permutation(12)[labels]
    assert max(matched(truth, labels) for labels in attempts) < 0.9
    points = unit_rows((np.eye(12)[truth] + random.normal(0, 0.1, (1200, 12))).astype(np.float32))
    assert matched(truth, _consensus(points, np.ones(1200), attempts, 12, 1.0)) == 1


@pytest.mark.parametrize("sizes", [[100] * 10, [1500, 500] + [20] * 8], ids=["even", "uneven"])
def test_clusters_are_as_uneven_as_the_subjects(sizes):
    random = np.random.default_rng(0)
    truth = np.arange(10).repeat(sizes)
    points = unit_rows((np.eye(10)[truth] + random.normal(0, 0.2, (len(truth), 10))).astype(np.float32))
    found = agreed_clusters(points, np.ones(len(truth)), 10, random.spawn(5), points)
    assert matched(truth, found.labels) > 0.95
    if len(set(sizes)) > 1:  # k-means alone cuts the largest subject in parts, and joins small ones.
        assert matched(truth, cluster(points, np.ones(len(truth)), 10, random)) < 0.8


@pytest.mark.parametrize("points", [np.eye(5), np.ones((50, 4)) / 2, np.zeros((9, 3)), np.eye(1)])
@pytest.mark.parametrize("count", [1, 3, 20])
def test_few_alike_or_empty_points_all_get_a_cluster(points, count):
    points = points.astype(np.float32)
    labels, attempts = agreed_clusters(points, np.ones(len(points)), count, np.random.default_rng(0).spawn(3), points)
    assert attempts.shape == (3, len(labels)) == (3, len(points))
    assert set(labels) <= set(range(count))


@pytest.mark.parametrize("method", ["cosine", "bayes"])
def test_a_document_s_rare_words_do_not_hold_it_in_the_wrong_cluster(method):
    truth = np.arange(200) % 4
    rare = sp.kron(sp.eye_array(200), np.ones((1, 12)))
    words = sp.csr_array(unit_rows(sp.hstack([documents(truth, 4, 0, 8), rare]).toarray().astype(np.float32)))
    labels = np.where(np.arange(200) < 20, (truth + 1) % 4, truth)
    if method == "bayes":
        found = own_words.by_bayes(words, labels, 4)
    else:
        found = own_words.by_cosine(words, np.zeros((200, 1), np.float32), np.ones(200), 4, 0.8, np.arange(200), labels)
    assert found.tolist() == truth.tolist()


@pytest.mark.parametrize(("own", "shared"), [(4, 3), (20, 20)], ids=["titles", "paragraphs"])
def test_past_the_sample_seeds_agree_and_threads_do_not_matter(monkeypatch, own, shared):
    monkeypatch.setattr(start, "_SAMPLE_DOCUMENTS", 2500)
    truth = np.arange(5000) % 8
    counts = documents(truth, own, shared)
    models = []
    for seed, threads in ((1, 1), (1, 3), (2, 1)):
        monkeypatch.setattr(runtime, "cores", lambda threads=threads: threads)
        models.append(hartm_spark.fit(counts, 8, seed=seed))
    assert np.array_equal(models[0].levels[0].phi(), models[1].levels[0].phi())
    assert models[0].levels[0].stability == models[1].levels[0].stability
    for model in models[1:]:
        assert matched(truth, model.transform(counts)[0].argmax(1)) > 0.99
        assert min(model.levels[0].stability) > 0.95


def test_the_parts_of_a_subject_that_has_none_are_the_unstable_topics():
    truth = np.minimum(np.arange(1500) % 10, 3)
    counts = documents(truth, 20, 20)
    model = hartm_spark.fit(counts, 7)
    subjects = sp.coo_array((np.ones(1500), (model.transform(counts)[0].argmax(1), truth))).toarray().argmax(1)
    is_part = np.bincount(subjects)[subjects] > 1
    figures = np.array(model.levels[0].stability)
    assert figures[is_part].max() < 0.5
    assert figures[~is_part].min() > 0.8


def test_a_few_unrelated_texts_give_no_stable_topic_however_often_they_are_copied():
    counts = documents(np.arange(30), 20, 20)[np.arange(600) % 30]
    assert max(hartm_spark.fit(counts, 4).levels[0].stability) < 0.8


def test_titles_that_share_no_word_but_its_forms_are_one_subject():
    forms = [["charge", "charges", "charged", "charging"], ["block", "blocks", "blocked", "blocking"]]
    truth = np.arange(400) % 2
    titles = [f"{forms[kind][number // 2 % 4]} {spelled(number)}" for number, kind in enumerate(truth)]
    assert matched(truth, hartm_spark.fit(titles, 2, holdout=0).transform(titles)[0].argmax(1)) == 1
