"""The chain: dense reference = in memory = Spark, over two levels with every regularizer on."""

import numpy as np
import pytest

from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.em.level import train_level
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import LevelSettings, parse_settings
from tests.em import reference
from tests.em.planned import planned
from tests.engines.helpers import on_spark
from tests.planted import plant

TAU = {
    "phi_smoothing": 9.0,
    "phi_sparsing": 4.0,
    "theta_smoothing": 1.5,
    "theta_sparsing": 0.5,
    "decorrelation": 20.0,
    "hierarchy_sparsing": 150.0,
}


@pytest.fixture(scope="module")
def collection():
    settings = parse_settings({"modalities": {"tags": 0.2}, "phrases": False})
    batches = from_documents(plant((2, 2), documents=120, length=40, own_words=10).rows(), settings)
    pipeline = fit_pipeline(MemoryCollection(batches), settings)
    return pipeline, pipeline.encode(batches[0])


def two_levels(pipeline, train):
    random, rows, parent, found = np.random.default_rng(0), [m.rows for m in pipeline.modalities], None, []
    for topics in (2, 5):
        start = np.vstack([reference.norm(random.random((r.stop - r.start, topics)), 0) for r in rows])
        phi, psi, n_wt = train(start.astype(np.float32), parent)
        parent = n_wt, reference.norm(n_wt[rows[0]].sum(0, dtype=float), 0), 0.7
        found += [phi, n_wt] if psi is None else [phi, n_wt, psi]
    return found


def through(corpus, pipeline):
    def train(phi, parent):
        taus = {name: {"tau": tau} for name, tau in TAU.items()}
        plan = LevelSettings(topics=phi.shape[1], passes=6, tolerance=0, document_tolerance=0, **taus)
        start = Start(phi, parent and np.full((plan.topics, 2), 1 / plan.topics))
        pseudodocuments = parent and Pseudodocuments(parent[0], pipeline.kappa, *parent[1:])
        problem = Problem.of(corpus, pipeline)
        trained = train_level(problem, planned(problem, plan), start, pseudodocuments)
        return trained.inference.phi, trained.psi, trained.n_wt

    return two_levels(pipeline, train)


def test_memory_matches_the_dense_reference(collection):
    pipeline, batch = collection
    n_dw, rows = batch.matrix(len(pipeline)).toarray().astype(float), [m.rows for m in pipeline.modalities]
    expected = two_levels(
        pipeline,
        lambda phi, parent: reference.train_level(n_dw, phi.astype(float), rows, pipeline.kappa, 6, TAU, parent),
    )
    assert pipeline.modalities[1].coefficient == pytest.approx(0.2 * 40)
    for found, wanted in zip(through(MemoryCorpus([batch], Layout()), pipeline), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=2e-4, atol=2e-6 * wanted.max())


@pytest.mark.parametrize("partitions", [1, 8])
def test_spark_matches_memory_to_the_last_bit(collection, spark, partitions):
    pipeline, batch = collection
    pieces = spark.sparkContext.parallelize(list(batch.cut(200)), 3)
    corpus = on_spark(pieces, Layout(), batch, partitions)
    found = through(corpus, pipeline)
    corpus.batches.host.close()
    for array, wanted in zip(found, through(MemoryCorpus([batch], Layout()), pipeline), strict=True):
        assert np.array_equal(array, wanted)
