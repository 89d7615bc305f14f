import numpy as np
import pytest
import scipy.sparse as sp

import hartm_spark
from hartm_spark import runtime
from hartm_spark.em.init import space, start
from hartm_spark.em.init.start import Starter
from hartm_spark.em.init.word_clustering import _divide_largest, cluster_by_words
from hartm_spark.em.matrices import dense
from hartm_spark.settings import LevelSettings
from hartm_spark.training import planning
from tests.em.planned import planned


def starter_of(monkeypatch, documents, **settings):
    """The Starter that training on these documents uses."""
    found, real = [], Starter.start
    with monkeypatch.context() as patch:
        patch.setattr(Starter, "start", lambda self, *rest, **more: found.append(self) or real(self, *rest, **more))
        hartm_spark.fit(documents, [2], passes=1, holdout=0, **settings)
    return found[0]


def test_a_sparse_start_is_the_dense_one_and_fills_a_modality_that_a_cluster_lacks(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    with open(tmp_path / "in.vw", "w") as file:
        for number in range(300):
            words = " ".join(f"w{word}" for word in number % 3 * 40 + random.integers(40, size=30))
            print(f"d{number} |text {words}", f"|tag t{number % 4}" if number % 3 else "", file=file)
    starter = starter_of(monkeypatch, tmp_path / "in.vw")
    sparse, full = (
        starter.start(planned(starter.problem, LevelSettings(topics=3), form)).phi for form in (True, False)
    )

    text, tags = (modality.rows for modality in starter.problem.words.modalities)
    assert sparse.own[text].nnz == 120
    assert dense(sparse)[text] == pytest.approx(full[text], rel=1e-5)
    assert dense(sparse)[tags] == pytest.approx(full[tags], rel=1e-5)
    assert sparse.own[tags].sum(0) == pytest.approx([0.8] * 3)


TOPICS, DOCUMENTS = 150, 3000


def planted():
    """Each topic has 30 words of its own. Half of a document's 40 tokens are from 200 words that all share."""
    random = np.random.default_rng(0)
    own = 200 + np.arange(DOCUMENTS)[:, None] % TOPICS * 30 + random.integers(30, size=(DOCUMENTS, 20))
    words = np.hstack([own, random.integers(200, size=own.shape)])
    return sp.csr_array((np.ones(words.size), (np.arange(DOCUMENTS).repeat(40), words.ravel())))


@pytest.mark.parametrize("limits", [{"_MOST_TOPICS": 100}, {}], ids=["by words", "by LSI"])
@pytest.mark.parametrize("settings", [{}, {"min_children": 2}], ids=["free", "grouped"])
def test_many_topics_are_found_and_alike_on_any_number_of_threads(monkeypatch, limits, settings):
    for name, value in limits.items():
        monkeypatch.setattr(space, name, value)
    models = []
    for threads in (1, 3):
        monkeypatch.setattr(runtime, "cores", lambda threads=threads: threads)
        models.append(hartm_spark.fit(planted(), [2, TOPICS], passes=1, **settings))
    assert np.array_equal(*(model.levels[1].phi() for model in models))
    found = models[0].transform(planted())[1].argmax(1)
    meetings = sp.coo_array((np.ones(DOCUMENTS), (found, np.arange(DOCUMENTS) % TOPICS))).toarray()
    assert meetings.max(1).sum() > 0.9 * DOCUMENTS


@pytest.mark.parametrize(("topics", "both"), [(TOPICS, True), (2 * TOPICS, False)])
def test_the_lsi_alone_serves_a_large_level_that_has_few_documents_a_topic(monkeypatch, topics, both):
    monkeypatch.setattr(space, "_MOST_RANK", 100)
    problem = starter_of(monkeypatch, planted()).problem
    assert Starter(problem, topics, seed=0).tries_both(topics) == both


@pytest.mark.parametrize("spoilt", ["cluster", "cluster_by_words"])
def test_the_held_out_documents_choose_the_better_of_two_clusterings(monkeypatch, spoilt):
    monkeypatch.setattr(space, "_MOST_RANK", 100)
    monkeypatch.setattr(space, "_FEW_PER_TOPIC", 0)
    monkeypatch.setattr(planning, "_ATTEMPTED_CLUSTERS", 0)
    monkeypatch.setattr(start, spoilt, lambda _, weights, count, random: random.integers(count, size=len(weights)))
    model = hartm_spark.fit(planted(), TOPICS, passes=1)
    found = model.transform(planted())[0].argmax(1)
    meetings = sp.coo_array((np.ones(DOCUMENTS), (found, np.arange(DOCUMENTS) % TOPICS))).toarray()
    assert meetings.max(1).sum() > 0.9 * DOCUMENTS
    assert np.mean([topic.stability for topic in model._opened.model.subjects]) > 0.8


def test_clusters_that_took_a_broad_subject_are_divided_into_its_topics():
    random = np.random.default_rng(0)
    topics = np.arange(1600) % 40
    labels = topics % 4
    own = 4000 + topics[:, None] * 30 + random.integers(30, size=(1600, 20))
    words = np.hstack([own, labels[:, None] * 1000 + random.integers(1000, size=(1600, 40))])
    matrix = sp.csr_array((np.full(words.size, 0.12, np.float32), (np.arange(1600).repeat(60), words.ravel())))
    _divide_largest(matrix, np.ones(1600), labels, 40, random)
    assert sp.coo_array((np.ones(1600), (labels, topics))).toarray().max(1).sum() > 0.9 * 1600


@pytest.mark.parametrize("words", [np.eye(5), np.ones((50, 4)) / 2, np.zeros((9, 3)), np.zeros((9, 0)), np.eye(1)])
@pytest.mark.parametrize("count", [1, 3, 20])
def test_few_alike_or_empty_documents_all_get_a_cluster_by_words(words, count):
    matrix = sp.csr_array(words, dtype=np.float32)
    labels = cluster_by_words(matrix, np.ones(len(words)), count, np.random.default_rng(0))
    assert len(labels) == len(words)
    assert set(labels) <= set(range(count))
