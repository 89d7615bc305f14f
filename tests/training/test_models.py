import json

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

import hartm_spark
from hartm_spark import InputError
from hartm_spark.em.init.start import Starter
from hartm_spark.em.snapshots import Snapshots
from hartm_spark.training.checkpoints import Checkpoints
from tests.cli.helpers import documents, manifest
from tests.planted import hellinger, plant

PLANTED = plant((3, 3), documents=600)


def matched(found, truth):
    """For each true topic, the column of the found one that is most like it."""
    return linear_sum_assignment(-np.sqrt(truth).T @ np.sqrt(found))[1]


def test_plsa_is_hartm_without_regularizers():
    plain = hartm_spark.fit(PLANTED.counts, 9, phi_smoothing=0, decorrelation=0)
    plsa = hartm_spark.fit(PLANTED.counts, 9, model="plsa")
    assert (plsa.kind, plain.kind) == ("plsa", "hartm")
    assert np.array_equal(plsa.levels[0].phi(), plain.levels[0].phi())


def test_lda_learns_the_topics_and_the_priors_that_made_the_documents():
    random, alpha = np.random.default_rng(0), np.array([0.6, 0.3, 0.15, 0.1, 0.05])
    phi = random.dirichlet(np.full(300, 0.05), 5).T
    counts = sp.csr_array(random.multinomial(150, random.dirichlet(alpha, 1500) @ phi.T))
    model = hartm_spark.fit(counts, 5, model="lda", passes=40, tolerance=0, repeat_limit=0)
    state = model._hierarchy.levels[0]
    columns = matched(state.inference.phi, phi)
    assert hellinger(state.inference.phi[:, columns], phi).max() < 0.1
    np.testing.assert_allclose(state.inference.alpha[0, columns], alpha, rtol=0.3)
    assert state.history[-1]["word_prior"] == pytest.approx(0.05, rel=0.5)


def test_pachinko_allocation_recovers_planted_super_topics():
    model = hartm_spark.fit(PLANTED.counts, [3, 9], model="pachinko")
    top, below = model.levels
    families = below.parents.argmax(1)[matched(below.phi(), PLANTED.leaves)].reshape(3, 3)
    assert sorted(families.tolist()) == [[0] * 3, [1] * 3, [2] * 3]
    assert below.parents.max(1).min() > 0.9
    assert np.mean(model.transform(PLANTED.counts)[0].argmax(1) == families[PLANTED.tops, 0]) > 0.98
    assert hellinger(top.phi(), np.roll(top.phi(), 1, 1)).min() > 0.8


@pytest.mark.parametrize(("kind", "levels"), [("lda", "9"), ("pachinko", "3,9")])
def test_spark_stores_the_model_that_memory_gives(hartm, tmp_path, kind, levels):
    source, rows = PLANTED.write(tmp_path / "in.jsonl", range(599, -1, -1)), list(PLANTED.rows())
    flags = ("--levels", levels, "--passes", 3, f"--set=model={kind}", "--set=partitions=3", "--modality=tags")
    hartm("train", source, "--out", tmp_path / "model", *flags)
    stored, wanted = (
        hartm_spark.load(tmp_path / "model"),
        hartm_spark.fit(rows, levels, model=kind, passes=3, modalities={"tags": {}}),
    )
    assert manifest(tmp_path / "model")["kind"] == stored.kind == kind
    for found, expected in zip(stored.transform(rows), wanted.transform(rows), strict=True):
        assert np.array_equal(found, expected)
    assert {len(row["path"]) for row in documents(tmp_path / "model/documents")} == {len(stored.levels)}
    assert json.loads(hartm("evaluate", tmp_path / "model", source, "--json").out)["levels"][-1]["npmi"] > 0.2
    assert (
        f"kind {kind} cannot be trained on"
        in hartm("update", tmp_path / "model", source, "--out", tmp_path / "new", code=2).err
    )


@pytest.mark.parametrize(("kind", "sizes"), [("plsa", [9]), ("lda", [9]), ("pachinko", [3, 9])])
def test_sizes_are_chosen_when_none_are_given(kind, sizes):
    assert [len(level.psi) for level in hartm_spark.fit(PLANTED.counts, model=kind, passes=2).levels] == sizes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "lda", "levels": [3, 9]}, "model=lda takes one size"),
        ({"model": "pachinko", "levels": 3}, "model=pachinko takes two sizes"),
        ({"model": "lsi", "decorrelation": 0.1}, "decorrelation: it does not apply to model=lsi"),
        ({"model": "lda", "algorithm": "online"}, "trained offline"),
    ],
)
def test_a_setting_that_does_not_apply_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        hartm_spark.fit(PLANTED.counts, **settings)


def test_lda_makes_no_start_when_it_goes_on_from_a_pass(monkeypatch):
    class LastPass(Snapshots):
        kept = None

        def latest(self, expected):
            return self.kept

        def offer(self, snapshot):
            self.kept = snapshot

    snapshots = LastPass()
    monkeypatch.setattr(Checkpoints, "snapshots", lambda *_: snapshots)
    texts = ["oak elm", "oak ash", "cod eel", "cod ray"]
    first = hartm_spark.fit(texts, 2, model="lda", passes=2)
    monkeypatch.delattr(Starter, "start")
    assert np.array_equal(hartm_spark.fit(texts, 2, model="lda", passes=2).levels[0].phi(), first.levels[0].phi())
