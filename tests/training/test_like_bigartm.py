"""From BigARTM's own starting Φ, ten passes here end where ten passes there do."""

import os
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp

from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.sums import Layout
from hartm_spark.corpus.vocabulary import fit_pipeline, in_column_order
from hartm_spark.em.level import train_level
from hartm_spark.em.problem import Problem, Start
from hartm_spark.inputs import objects as in_memory
from hartm_spark.settings import parse_settings
from tests.em.planned import planned
from tests.planted import hellinger, plant

pytestmark = pytest.mark.skipif(
    "BIGARTM_PYTHON" not in os.environ, reason="set BIGARTM_PYTHON to a Python that has BigARTM"
)
TOPICS = 15
TRAIN = """
import sys, artm, numpy as np
sparsing, theta_sparsing, decorrelation = map(float, sys.argv[2:])
batches = artm.BatchVectorizer(data_path="in.vw", data_format="vowpal_wabbit", target_folder="batches")
dictionary = artm.Dictionary()
dictionary.gather("batches")
model = artm.ARTM(int(sys.argv[1]), dictionary=dictionary, regularizers=[
    artm.SmoothSparsePhiRegularizer(tau=-sparsing),
    artm.SmoothSparseThetaRegularizer(tau=-theta_sparsing),
    artm.DecorrelatorPhiRegularizer(tau=decorrelation),
])
for name, passes in (("start", 0), ("end", 10)):
    if passes:
        model.fit_offline(batches, passes)
    phi, tokens, _ = model.get_phi_dense()
    np.save(name, phi[np.argsort([int(token if isinstance(token, str) else token[1]) for token in tokens])])
"""


def planted():
    return plant(documents=500).counts


def long_tailed():
    """Like real text: thousands of words, most of them rare, in documents of very unequal lengths."""
    random = np.random.default_rng(0)
    phi = random.gamma(0.2, size=(25, 6000)) / np.arange(20, 6020)
    p_dw = random.dirichlet(np.full(len(phi), 0.1), 1500) @ (phi / phi.sum(1, keepdims=True))
    lengths = 5 + random.lognormal(4.5, 0.8, len(p_dw)).astype(int)
    return sp.csr_array(random.multinomial(lengths, p_dw))


@pytest.mark.parametrize("taus", [(0, 0, 0), (0.05, 0.1, 1000)], ids=["plsa", "sparse and decorrelated"])
@pytest.mark.parametrize("collection", [planted, long_tailed])
def test_phi_matches_after_ten_passes(collection, taus, tmp_path):
    counts = collection()
    counts = counts[:, np.flatnonzero(counts.sum(0))]
    cells = (
        " ".join(f"{word}:{n}" for word, n in zip(row.coords[-1], row.data, strict=True))
        for row in map(sp.coo_array, counts)
    )
    (tmp_path / "in.vw").write_text("".join(f"d{number} {line}\n" for number, line in enumerate(cells)))
    subprocess.run([os.environ["BIGARTM_PYTHON"], "-c", TRAIN, *map(str, (TOPICS, *taus))], cwd=tmp_path, check=True)

    tokens = [str(word) for word in range(counts.shape[1])]
    ours = {"phi_sparsing": taus[0] * len(tokens), "theta_sparsing": taus[1] * TOPICS, "decorrelation": taus[2]}
    plain = {
        "model": "plsa",
        "levels": TOPICS,
        "passes": 10,
        "tolerance": 0,
        "document_tolerance": 0,
        "repeat_limit": 0,
    }
    settings = parse_settings(plain, {key: {"tau": tau} for key, tau in ours.items()})
    held = MemoryCollection(in_memory.from_matrix(counts, tokens))
    pipeline = in_column_order(fit_pipeline(held, settings), tokens, settings)
    problem, start = Problem.of(held.encode(pipeline, Layout()), pipeline), Start(np.load(tmp_path / "start.npy"))
    trained = train_level(problem, planned(problem, settings.resolve(settings.levels[0])), start)
    distance = hellinger(trained.inference.phi, np.load(tmp_path / "end.npy")).max()
    print(f"largest Hellinger distance: {distance:.1e}")
    assert distance < 1e-4
