"""What the cuda kernel does beyond the shared suite. It needs a card, or the interpreter that test_gpu.py sets up."""

import gc

import numpy as np
import pytest
import torch

import hartm_spark
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.em.kernels import cuda
from hartm_spark.em.steps import EStep
from hartm_spark.errors import InputError
from tests.em.test_kernels import WORDS, batch_of, documents, n_wt_of, random_inference
from tests.planted import plant


@pytest.fixture
def launches(monkeypatch):
    """The name and the number of programs of each launch."""
    seen = []
    launch = cuda._launch

    def recorded(program, count, *arguments):
        seen.append((program.fn.__name__, count))
        launch(program, count, *arguments)

    monkeypatch.setattr(cuda, "_launch", recorded)
    return seen


def test_a_batch_is_sent_once_and_freed_with_its_corpus(monkeypatch):
    n_wt_of(random_inference("cuda", 3, passes=1), [batch_of(documents())])  # The first batch is also checked.
    gc.collect()
    before = len(cuda._kept)
    sent = []
    send = cuda._Entries.of
    monkeypatch.setattr(cuda._Entries, "of", lambda batch, card: sent.append(len(batch)) or send(batch, card))
    corpus = MemoryCorpus([batch_of(documents())], Layout(), threads=2)
    for topics in (3, 5):
        corpus.run(EStep(random_inference("cuda", topics, passes=1), 2.0**20, WORDS, np.ones(WORDS)))
    assert sent == [len(documents())]
    del corpus
    gc.collect()
    assert len(cuda._kept) == before


def test_batches_that_do_not_fit_stream_and_give_the_same_sums(monkeypatch):
    inference = random_inference("cuda", 3, passes=1)
    expected = n_wt_of(inference, [batch_of(documents())])
    monkeypatch.setattr(cuda, "_has_room", lambda *_: False)
    assert np.array_equal(n_wt_of(inference, [batch_of(documents())]), expected)


def test_a_card_that_disagrees_with_the_cpu_stops_the_run_with_both_figures(monkeypatch):
    launch = cuda._launch
    monkeypatch.setattr(cuda, "_checked", set())
    monkeypatch.setattr(cuda, "_launch", lambda program, count, *rest: launch(program, count - 1, *rest))
    with pytest.raises(InputError, match=r"disagree on θ: 0\.333333 on the card, [\d.e-]+ on the CPU"):
        random_inference("cuda", 3)(batch_of(documents()))
    assert not cuda._checked


def test_too_little_memory_and_too_many_topics_are_refused(monkeypatch):
    with pytest.raises(InputError, match="at most 4,096 topics in a level, not 5,000"):
        random_inference("cuda", 5000)(batch_of(documents()))

    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(cuda, "_tensor", full)
    with pytest.raises(InputError, match="too little free memory"):
        random_inference("cuda", 3)(batch_of(documents()))


@pytest.mark.parametrize("length", [8, 100], ids=["short, with vectors", "long"])
def test_training_and_labelling_give_the_cpus_hierarchy(length, launches):
    rows = list(plant((2, 2), documents=16, length=length, own_words=4).rows())
    settings = {"passes": 2, "document_passes": 3, "min_df": 1, "modalities": {"tags": 0.2}, "theta_smoothing": 0.05}
    expected = hartm_spark.fit(rows, [2, 3], **settings)
    assert not launches
    found = hartm_spark.fit(rows, [2, 3], device="cuda", **settings)
    for ours, theirs in zip(found.levels, expected.levels, strict=True):
        np.testing.assert_allclose(ours.phi(), theirs.phi(), atol=1e-5)
    assert ("add_words", len(found.tokens()) + len(found.tokens("tags"))) in launches
    assert launches[-2:] == [("infer_documents", 16)] * 2  # the labelling of both levels
    assert list(map(list, found.table("documents")["path"])) == list(map(list, expected.table("documents")["path"]))
