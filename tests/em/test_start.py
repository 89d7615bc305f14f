import numpy as np
import pytest

import hartm_spark
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import dense
from hartm_spark.settings import LevelSettings


def starter_of(monkeypatch, documents, **settings):
    """The Starter that training on these documents uses."""
    found, start = [], Starter.start
    with monkeypatch.context() as patch:
        patch.setattr(Starter, "start", lambda self, *rest, **more: found.append(self) or start(self, *rest, **more))
        hartm_spark.fit(documents, [2], passes=1, holdout=0, **settings)
    return found[0]


def test_a_sparse_start_is_the_dense_one_and_fills_a_modality_that_a_cluster_lacks(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    with open(tmp_path / "in.vw", "w") as file:
        for number in range(300):
            words = " ".join(f"w{word}" for word in number % 3 * 40 + random.integers(40, size=30))
            print(f"d{number} |text {words}", f"|tag t{number % 4}" if number % 3 else "", file=file)
    starter = starter_of(monkeypatch, tmp_path / "in.vw")
    plan = LevelSettings(topics=3)
    sparse, full = starter.start(plan, sparse=True).phi, starter.start(plan).phi

    text, tags = (modality.rows for modality in starter.problem.pipeline.modalities)
    assert sparse.own[text].nnz == 120
    assert dense(sparse)[text] == pytest.approx(full[text], rel=1e-5)
    assert dense(sparse)[tags] == pytest.approx(full[tags], rel=1e-5)
    assert sparse.own[tags].sum(0) == pytest.approx([0.8] * 3)
