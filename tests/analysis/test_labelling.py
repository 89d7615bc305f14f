"""Labelling visits only a document's own topics, and gives what the plain formulas give."""

from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pytest

from hartm_spark.analysis.documents import judging, labelling
from hartm_spark.analysis.typical import members
from hartm_spark.corpus.counting import Uses, summed
from hartm_spark.corpus.csr import Csr
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import parse_settings
from hartm_spark.text.interning import StringIndex
from hartm_spark.tree.agreeing_mixtures import agreeing_mixtures
from hartm_spark.tree.edges import cut_edges
from hartm_spark.tree.flat import FlatTree
from hartm_spark.tree.mixtures import Mixtures
from hartm_spark.tree.paths import choose
from tests.sparse_models import dense_model, sparse_model
from tests.views import handmade

DOCUMENTS = 60


def random_model(sizes):
    """Shares, edges, p(parent | child), and mixtures whose levels have nothing to do with each other."""
    rng = np.random.default_rng(len(sizes))
    shares = [rng.dirichlet(np.full(size, 0.7)) for size in sizes]
    parents = [rng.dirichlet(np.full(above, 0.4), below) for above, below in pairwise(sizes)]
    thetas = [rng.dirichlet(np.full(size, 1 / size), DOCUMENTS).astype(np.float32) for size in sizes]
    for theta in thetas:
        theta[5:][theta[5:] < 0.004] = 0
    return shares, [cut_edges(one, 0.25) for one in parents], parents, thetas


def as_mixtures(thetas):
    return Mixtures.of(thetas[:-1], Csr.of(thetas[-1]))


def plain_agreement(thetas, shares, weights):
    """For one document. `weights` are children x parents, and zero off the edges."""
    own = [theta + 1e-3 * share for theta, share in zip(thetas, shares, strict=True)]
    pooled = own[-1]
    splits = []
    for theta, share, weight in zip(own[-2::-1], shares[-2::-1], weights[::-1], strict=True):
        pull = weight * theta / share
        flow = pull * (pooled / pull.sum(1))[:, None]
        splits.append(flow / flow.sum(0))
        pooled = np.sqrt(flow.sum(0) * theta)
    agreed = [pooled / pooled.sum()]
    for split in splits[::-1]:
        agreed.append(split @ agreed[-1])
    kept = [np.where((theta == 0) & (one < 1e-3), 0, one) for one, theta in zip(agreed, thetas, strict=True)]
    return [one / one.sum() for one in kept]


@pytest.mark.parametrize("sizes", [(1, 5), (6, 300), (3, 8, 40), (2, 4, 9, 30)])
def test_agreement_follows_its_formulas_in_any_batch(sizes):
    shares, edges, parents, thetas = random_model(sizes)
    tree = FlatTree.of(shares, edges, parents)
    weights = [linked * np.maximum(one, 1e-6) for linked, one in zip(edges, parents, strict=True)]
    found = np.hstack(agreeing_mixtures(as_mixtures(thetas), tree).by_level(tree.level_starts))
    for d, row in enumerate(found):
        expected = plain_agreement([theta[d] for theta in thetas], shares, weights)
        np.testing.assert_allclose(row, np.concatenate(expected), rtol=1e-5, atol=1e-30)
        alone = agreeing_mixtures(as_mixtures([theta[d : d + 1] for theta in thetas]), tree)
        assert np.array_equal(np.hstack(alone.by_level(tree.level_starts))[0], row)


@pytest.mark.parametrize("sizes", [(7,), (4, 30), (3, 6, 12)])
def test_the_path_is_the_best_of_all_chains_and_is_listed_with_the_likely_topics(sizes):
    shares, edges, parents, thetas = random_model(sizes)
    tree = FlatTree.of(shares, edges, parents)
    known = np.arange(DOCUMENTS) != 7
    paths, listed = choose(as_mixtures(thetas), tree, known)
    chains = [
        chain + tree.level_starts[:-1]
        for chain in product(*map(range, sizes))
        if all(linked[child, parent] for linked, (parent, child) in zip(edges, pairwise(chain), strict=True))
    ]
    chains.sort(key=lambda chain: chain[::-1].tolist())
    depths = np.repeat(range(len(sizes)), sizes)
    for d, theta in enumerate(np.hstack(thetas)):
        best = max(chains, key=lambda chain: np.log(theta[chain] + np.float32(1e-6)).cumsum()[-1])
        assert paths[d].tolist() == best.tolist()
        shown = sorted({*np.flatnonzero(theta >= 0.01), *best}, key=lambda t: (depths[t], -theta[t], t)) * int(known[d])
        mine = slice(*listed.starts[d : d + 2])
        assert (listed.indices[mine].tolist(), listed.values[mine].tolist()) == (shown, theta[shown].tolist())


@pytest.mark.parametrize("offsets", [[0, 900], [0, 0, 500, 500, 900, 900]])
@pytest.mark.parametrize("parts", [1, 2, 3])
def test_counts_are_summed_and_sorted(offsets, parts):
    rng = np.random.default_rng(0)
    words = rng.choice([-1, 0, 63, 64, 4095, 4096, 8191, *rng.integers(0, 8192, 200)], 900)
    counts = rng.integers(1, 5, 900).astype(np.float32)
    expected = np.zeros((len(offsets) - 1, 8193))
    np.add.at(expected, (np.repeat(range(len(expected)), np.diff(offsets)), words), parts * counts)
    found = summed([Uses.of(np.array(offsets), np.arange(900), words, counts)] * parts, (len(expected), 8192))
    assert found.has_canonical_format
    assert np.array_equal(found.toarray(), expected[:, :-1])


def test_strings_are_found_by_all_their_bytes():
    fixed = [f"{start}{number}" for start in ("", "дуб", "x" * 40) for number in range(200)]
    index = StringIndex(pa.array(["skipped", *fixed])[1:])
    assert index.places(pa.array(fixed[::-1])).tolist() == list(range(600))[::-1]
    assert index.places(pa.array(["", "skipped", "y" + "x" * 39 + "1", "200"])).tolist() == [-1] * 4


@pytest.mark.parametrize("rows_at_a_time", [7, 100, 1000])
def test_typical_documents_do_not_depend_on_how_the_table_is_cut(rows_at_a_time):
    model = handmade.hierarchy()
    texts = [{"id": f"d{n:03}", "text": "bus " * (n % 3) + "tea " * (n % 7) + "route " * (n % 61)} for n in range(400)]
    rows = handmade.labelled(model, texts)
    cut = MemoryTable(pa.Table.from_batches(rows.take(np.arange(400)[::-1]).to_batches(rows_at_a_time)))
    whole = members(model, MemoryTable(rows.combine_chunks()), 8)
    assert members(model, cut, 8) == whole
    assert members(model, cut, 8, "L2T4") == {"L2T4": whole["L2T4"]}
    assert len(whole["L2T4"].typical) > 1


def test_a_sparse_model_labels_and_predicts_as_its_dense_form_does_in_pieces_of_any_size(monkeypatch):
    sparse = sparse_model(handmade.hierarchy())
    rows = [*handmade.rows(), {"id": "none", "text": ""}, {"id": "last", "text": "bus tea"}]
    [batch] = from_documents(rows, parse_settings(sparse.reading), ["id", "text", "tags"])

    def labelled(model):
        return labelling.labeller(model, batch.columns.schema, "tags").label(batch)

    found, expected = labelled(sparse), labelled(dense_model(sparse))
    assert found["path"].equals(expected["path"])
    np.testing.assert_allclose(found["fit"].to_numpy(), expected["fit"].to_numpy(), atol=1e-3)
    ours, theirs = (table["predicted"].combine_chunks().flatten().field("probability") for table in (found, expected))
    assert len(ours)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    monkeypatch.setattr(judging, "_CELLS", 20)
    assert labelled(sparse).equals(found)
