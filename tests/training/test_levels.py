"""The Θ interlevel regularizer, and levels that are added later."""

import numpy as np
import pytest
import scipy.sparse as sp

import hartm_spark
from tests.cli.helpers import documents
from tests.planted import hellinger, plant

PLANTED = plant((3, 3), documents=600)


def families(model):
    level = model.levels[1]
    rows = [PLANTED.tokens.index(token) for token in model.tokens()]
    leaves = (np.sqrt(PLANTED.leaves[rows]).T @ np.sqrt(level.phi())).argmax(1)
    return sorted(level.parents.argmax(1)[leaves].reshape(3, 3).tolist())


def fit(**below):
    return hartm_spark.fit(PLANTED.counts, [3, {"topics": 9, "interlevel": "theta", **below}], tokens=PLANTED.tokens)


@pytest.mark.parametrize("more", [{}, {"algorithm": "online"}, {"background_topics": 1}])
def test_parents_as_a_modality_recover_the_tree(more):
    model = fit(**more)
    assert families(model) == [[0] * 3, [1] * 3, [2] * 3]
    np.testing.assert_allclose(model.levels[1].psi.sum(0), 1)


def test_its_weight_tightens_the_fit_of_theta_and_its_sparsing_cuts_edges():
    random = np.random.default_rng(0)  # Twenty topics that form no tree.
    mixed = random.dirichlet(np.full(20, 0.1), 500) @ random.dirichlet(np.full(200, 0.1), 20)
    counts = sp.csr_array(random.multinomial(80, mixed))

    def misfit(weight):
        model = hartm_spark.fit(counts, [3, 9], interlevel="theta", parent_weight=weight, init="random")
        above, below = model.transform(counts)
        return hellinger(above.T, (below @ model.levels[1].parents).T).mean()

    assert misfit(1) < 0.7 * misfit(1e-4)
    dense, sparse = (fit(init="random", passes=4, hierarchy_sparsing=share).levels[1].psi for share in (0, 0.5))
    assert np.count_nonzero(sparse) < np.count_nonzero(dense)


def test_spark_gives_the_same_level_as_memory(hartm, tmp_path):
    flags = ("--levels", "3,9", "--passes", 3, "--set=interlevel=theta", "--set=partitions=3")
    rule = "--set=regularizers=[{kind: biterms, share: 0.1}]"
    hartm("train", PLANTED.write(tmp_path / "in.jsonl"), "--out", tmp_path / "model", *flags, rule)
    wanted = hartm_spark.fit(
        PLANTED.rows(), [3, 9], passes=3, interlevel="theta", regularizers=[{"kind": "biterms", "share": 0.1}]
    )
    assert np.array_equal(hartm_spark.load(tmp_path / "model").levels[1].psi, wanted.levels[1].psi)


def test_a_level_is_added_and_replaced_under_untouched_parents(hartm, tmp_path):
    source, top = PLANTED.write(tmp_path / "in.jsonl"), hartm_spark.fit(PLANTED.rows(), 3)
    top.save(tmp_path / "top")
    hartm("rename", tmp_path / "top", "L1T2", "Mine")
    hartm("add-level", tmp_path / "top", source, "--topics", 5, "--out", tmp_path / "first")
    hartm("add-level", tmp_path / "first", source, "--topics", 9, "--replace-last", "--out", tmp_path / "second")
    model = hartm_spark.load(tmp_path / "second")
    assert np.array_equal(model.levels[0].phi(), top.levels[0].phi())
    assert model.levels[0].names[1] == "Mine"
    assert model.levels[1].topic_ids == [f"L2T{number}" for number in range(6, 15)]  # An id is never used twice.
    assert families(model) == [[0] * 3, [1] * 3, [2] * 3]
    assert {row["path"][1] for row in documents(tmp_path / "second/documents")} == set(model.levels[1].topic_ids)
    refusal = hartm("add-level", tmp_path / "second", source, "--topics", 9, "--out", tmp_path / "third", code=2)
    assert "more topics than the 9 above it" in refusal.err
    hartm("update", tmp_path / "second", source, "--out", tmp_path / "third")
    assert hartm_spark.load(tmp_path / "third").levels[1].topic_ids == model.levels[1].topic_ids
