"""A sparse level is stored sparse, and none of its indices reaches a kernel unchecked."""

import hashlib
import json

import numpy as np
import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.em.matrices import SparseMatrix, dense
from hartm_spark.em.snapshots import Snapshot
from hartm_spark.engines.choice import locate
from hartm_spark.storage.checkpoints import _StoredSnapshots
from tests.cli.helpers import manifest
from tests.sparse_models import dense_model, sparse_model
from tests.workflows.helpers import as_model, opened, planted_rows


@pytest.fixture(scope="module")
def sparse():
    return sparse_model(hartm_spark.fit(planted_rows()[:100], [2, 4], passes=1)._hierarchy)


def test_only_a_model_with_a_sparse_level_needs_format_3(sparse, tmp_path):
    as_model(sparse).save(tmp_path / "sparse")
    as_model(dense_model(sparse)).save(tmp_path / "dense")
    assert [manifest(tmp_path / name)["format_version"] for name in ("sparse", "dense")] == [3, 3]
    for ours, theirs in zip(opened(tmp_path / "sparse").levels, sparse.levels, strict=True):
        for found, stored in ((ours.inference.phi, theirs.inference.phi), (ours.n_wt, theirs.n_wt)):
            assert found.own.nnz == stored.own.nnz
            assert found.own.indices.dtype == found.own.indptr.dtype == np.int32
            assert np.array_equal(dense(found), dense(stored))


def put(place, value):
    def change(array):
        array[place] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("phi-starts", put(0, 1)),
        ("phi-starts", put(1, 2**40)),
        ("phi-starts", put(2, -1)),
        ("phi-starts", put(-1, 2**31)),
        ("phi-starts", lambda array: array[1:]),
        ("phi-words", put(0, -1)),
        ("phi-words", put(-1, 10**6)),
        ("phi-words", put(slice(2), 0)),
        ("phi-words", lambda array: array.astype(np.float32)),
        ("phi-words", lambda array: array.astype(">i4")),
        ("phi-values", put(3, np.nan)),
        ("phi-values", put(3, 0)),
        ("phi-values", lambda array: array[:-1]),
        ("phi-floor", put(3, -1)),
        ("phi-floor", lambda array: array[:-1]),
        ("n_wt-values", put(3, np.inf)),
        ("n_wt-floor", put(3, np.nan)),
    ],
)
def test_a_damaged_sparse_array_is_refused_even_with_a_right_checksum(sparse, tmp_path, name, change):
    folder = tmp_path / "model"
    as_model(sparse).save(folder)
    file = f"parameters/level-2-{name}.npy"
    np.save(folder / file, change(np.load(folder / file)))
    found = manifest(folder)
    found["checksums"][file] = hashlib.sha256((folder / file).read_bytes()).hexdigest()
    (folder / "model.json").write_text(json.dumps(found))
    with pytest.raises(InputError, match=f"is damaged.*level 2: {name}"):
        hartm_spark.load(folder)


def test_a_snapshot_holds_sparse_matrices(sparse, tmp_path):
    phi = sparse.levels[1].inference.phi
    snapshots = _StoredSnapshots(locate(str(tmp_path / "passes.npz")), 2, lambda: None)
    record = {"seconds": 1e6, "kernel_seconds": 1.0, "perplexity": None, "held_out_perplexity": None}
    snapshots.offer(Snapshot([record], {"phi": phi}))
    assert np.array_equal(dense(snapshots.latest({"phi": (phi.shape, SparseMatrix)}).arrays["phi"]), dense(phi))
    assert snapshots.latest({"phi": (phi.shape, np.float32)}) is None
    assert snapshots.latest({"phi": ((len(phi) - 1, 4), SparseMatrix)}) is None
