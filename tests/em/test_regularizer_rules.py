"""Each regularizer against the gradient of its criterion, and against its own target."""

import numpy as np
import pytest
import scipy.sparse as sp

import hartm_spark
from hartm_spark import InputError
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.pipeline import Modality
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.em.regularizers import formulas
from hartm_spark.em.regularizers.cooccurrence import companions
from hartm_spark.em.regularizers.interlevel import ParentTopics, update_parents
from hartm_spark.em.regularizers.terms import PhiTerm, theta_gain, theta_prior
from hartm_spark.em.steps import Inference
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import LevelSettings, Rule, Settings
from tests.planted import plant

RANDOM = np.random.default_rng(0)
PHI, N_WT, BETA = RANDOM.dirichlet(np.ones(6), 3).T, 10 * RANDOM.random((6, 3)), RANDOM.dirichlet(np.ones(6))
N_T, ORDER, ALPHA = N_WT.sum(0), RANDOM.permutation(6), np.array([1.0, 0.5, 2.0])
LINKS = np.triu(RANDOM.random((6, 6)) * (RANDOM.random((6, 6)) < 0.7), 1)
LINKS += LINKS.T
SPARSE = sp.csr_array(LINKS)
PLANTED = plant((3, 3), documents=400)


def scaled_gradient(criterion, at):
    steps = 1e-7 * np.eye(at.size).reshape(-1, *at.shape)
    return at * np.array([(criterion(at + step) - criterion(at - step)) / 2e-7 for step in steps]).reshape(at.shape)


def netplsa(phi):
    p_tu = phi * N_T / N_WT.sum(1, keepdims=True)
    return -(LINKS * ((p_tu[:, None] - p_tu[None]) ** 2).sum(2)).sum() / 4


def term(kind, **bound):
    return PhiTerm(Rule(kind=kind, tau=1), Modality("text", 0, 6), slice(None), **bound)(PHI, N_WT, N_T)


@pytest.mark.parametrize(
    ("update", "criterion"),
    [
        (term("phi_smoothing", prior=BETA, emphasis=ALPHA), lambda phi: BETA @ np.log(phi) @ ALPHA),
        (term("phi_sparsing"), lambda phi: -np.log(phi).sum() / 6),
        (term("decorrelation"), lambda phi: -np.triu(phi.T @ phi, 1).sum()),
        (formulas.labels(PHI, N_WT, BETA), lambda phi: BETA @ np.log(phi @ N_T)),
        (formulas.coherence(PHI, N_WT, SPARSE), lambda phi: (LINKS @ N_WT * np.log(phi)).sum()),
        (formulas.biterms(PHI, N_WT, SPARSE), lambda phi: (LINKS * np.log(phi * N_T @ phi.T)).sum() / 2),
        (formulas.time_smoothness(PHI, N_WT, ORDER), lambda phi: -np.abs(np.diff(phi[ORDER], axis=0)).sum()),
        (formulas.graph(PHI, N_WT, SPARSE), netplsa),
    ],
    ids=["smoothing", "sparsing", "decorrelation", "labels", "coherence", "biterms", "time", "graph"],
)
def test_a_phi_update_is_the_gradient_of_its_criterion(update, criterion):
    np.testing.assert_allclose(
        np.broadcast_to(update, PHI.shape), scaled_gradient(criterion, PHI), rtol=1e-4, atol=1e-6
    )


def test_theta_updates_are_the_gradients_of_their_criteria():
    theta, n_d = RANDOM.dirichlet(np.ones(3), 5), np.arange(10.0, 15)
    rules = [{"kind": "theta_sparsing", "tau": 2, "topics": {1: 1, 3: 3}}, {"kind": "topic_selection", "tau": 2}]
    plan = LevelSettings(topics=3, regularizers=rules)
    wanted = scaled_gradient(lambda theta: -2 * (np.log(theta) @ [0.25, 0, 0.75]).sum(), theta)
    np.testing.assert_allclose(np.tile(theta_prior(plan.rules(), 3, 0, 1.0, 0), (5, 1)), wanted, atol=1e-5)
    wanted = scaled_gradient(lambda theta: -2 * np.log(n_d @ theta).sum(), theta)
    np.testing.assert_allclose(
        (theta_gain(plan.rules(), 3, n_d @ theta, 0) - 1) * n_d[:, None] * theta, wanted, atol=1e-5
    )


def test_the_theta_interlevel_step_is_the_gradient_of_r4():
    n_dw, kappa = RANDOM.integers(1, 5, (4, 6)).astype(np.float32), np.ones(6, np.float32)
    batch, theta = Batch.of(sp.csr_array(n_dw), np.arange(4, dtype=np.uint64)), RANDOM.dirichlet(np.ones(3), 4)
    parent = ParentTopics(Inference(RANDOM.dirichlet(np.ones(6), 2).T, kappa, np.zeros(2), 5, 0), np.ones(2) / 2, 7.0)
    above, p_at = parent.inference(batch)[0][:, :2], RANDOM.dirichlet(np.ones(2), 3).T
    n_td = scaled_gradient(lambda x: (n_dw * np.log(x @ PHI.T)).sum() + 7 * (above * np.log(x @ p_at.T)).sum(), theta)
    found = parent.extended(Inference(PHI, kappa, np.zeros(3), 1, 0), p_at)(parent.extend(batch), theta)[0][:, :3]
    np.testing.assert_allclose(found, n_td / n_td.sum(1, keepdims=True), rtol=1e-4)
    sparser = N_WT[:2] + 5 + scaled_gradient(lambda p_at: -3 * np.log(p_at).sum() / 2, p_at)
    np.testing.assert_allclose(update_parents(N_WT[:2] + 5, 3), sparser / sparser.sum(0), rtol=1e-5)


def fit(*rules, documents=PLANTED.counts, levels=9, **settings):
    settings = {"passes": 8, "tolerance": 0, "holdout": 0, "regularizers": list(rules)} | settings
    return hartm_spark.fit(documents, levels, tokens=PLANTED.tokens if sp.issparse(documents) else None, **settings)


def dated():
    """Each document has one of twelve months, and one of twelve authors, at random."""
    months, authors = np.random.default_rng(1).integers(1, 13, (2, 400))
    rows = zip(PLANTED.rows(), months, authors, strict=True)
    return [row | {"month": str(month), "author": f"a{author}"} for row, month, author in rows]


def test_a_word_prior_reaches_only_its_own_topics():
    word = PLANTED.tokens[40]
    plain = fit({"kind": "phi_smoothing", "share": 0, "topics": 2}).levels[0].phi()[40]
    steered = fit({"kind": "phi_smoothing", "share": 1, "topics": 2, "words": word.upper()}).levels[0].phi()[40]
    assert steered[1] > 0.45 > 0.1 > max(plain.max(), np.delete(steered, 1).max())


def test_a_topic_prior_reaches_only_its_own_topics():
    theta = fit({"kind": "theta_smoothing", "share": 1, "topics": {3: 1}}).transform(PLANTED.counts)[0]
    assert theta[:, 2].min() >= 0.49
    assert not np.delete(theta, 2, 1).min(0).any()


def test_a_regularizer_reaches_only_its_own_modality():
    rule = {"kind": "specified_sparsity", "share": 1, "keep": 3, "modalities": "month"}
    level = fit(rule, documents=dated(), modalities={"month": 0}).levels[0]
    assert ((level.phi("month") > 0).sum(0) == 3).all()
    assert (level.phi() > 0).all()


def test_topic_selection_drops_the_topics_that_the_data_lacks():
    model = fit(levels=[3, {"topics": 30, "regularizers": {"kind": "topic_selection", "share": 0.3}}], passes=40)
    assert len(model.levels[1].topic_ids) == 9
    np.testing.assert_allclose(model.levels[1].psi.sum(0), 1)


def test_label_regularization_evens_out_the_classes():
    rows = [row | {"class": "rare" if number % 10 == 0 else "usual"} for number, row in enumerate(PLANTED.rows())]

    def rare(share):
        model = fit(
            {"kind": "labels", "share": share, "modalities": "class"}, documents=rows, modalities={"class": 0.01}
        )
        return model.predict(rows, "class")[:, model.tokens("class").index("rare")].mean()

    assert rare(0) == pytest.approx(0.1, abs=0.02)
    assert rare(3) > 0.3


def test_cooccurrences_are_counted_by_document():
    texts = ["oak elm elm"] * 4 + ["cod eel"] * 3 + ["ant bee"] * 3 + ["oak cod"]
    collection = MemoryCollection(batches := from_documents(texts, Settings()))
    pipeline = fit_pipeline(collection, Settings(phrases=False))
    pairs, rows = (
        companions(MemoryCorpus(map(pipeline.encode, batches), Layout()), pipeline, pipeline.main),
        pipeline.rows["text"],
    )
    assert (pairs[rows["oak"], rows["elm"]], pairs[rows["eel"], rows["cod"]], pairs.nnz) == (4, 3, 6)


@pytest.mark.parametrize("kind", ["coherence", "biterms"])
def test_words_that_occur_together_come_to_share_a_topic(kind):
    short = plant((3, 3), documents=1500, length=5).counts  # These regularizers are meant for short texts.
    present = (short > 0).toarray().astype(float)
    lift = present.T @ present * len(present) / np.maximum(np.outer(present.sum(0), present.sum(0)), 1)
    np.fill_diagonal(lift, 0)

    def together(share):
        phi = fit({"kind": kind, "share": share}, documents=short, init="random", passes=20).levels[0].phi()
        return np.mean([lift[np.ix_(top, top)] >= 2 for top in np.argsort(-phi, axis=0)[:10].T])

    assert together(1) > 1.1 * together(0)


def test_time_smoothness_flattens_a_topic_between_neighbouring_months():
    def roughness(share):
        rule = {"kind": "time_smoothness", "share": share, "modalities": "month"}
        model = fit(rule, documents=dated(), modalities={"month": 0})
        return np.abs(
            np.diff(model.levels[0].phi("month")[np.argsort(np.array(model.tokens("month"), int))], axis=0)
        ).sum()

    assert roughness(0.15) < 0.8 * roughness(0)


def test_linked_tokens_come_to_share_their_topics(tmp_path):
    (tmp_path / "edges.csv").write_bytes(b"\xef\xbb\xbfSource;Target;Weight\r\na1;a2;2\r\na3;a4;\r\na5;nobody;1\r\n")

    def apart(share):
        rule = {"kind": "graph", "share": share, "modalities": "author", "edges": str(tmp_path / "edges.csv")}
        model = fit(rule, documents=dated(), modalities={"author": 0})
        rows = model.levels[0].phi("author")[[model.tokens("author").index(f"a{number}") for number in (1, 2, 3, 4)]]
        return np.abs(np.diff(rows / rows.sum(1, keepdims=True), axis=0))[::2].sum()

    assert apart(0.03) < 0.7 * apart(0)
    (tmp_path / "edges.csv").write_text("source,target,weight\na1,a2,heavy\n")
    with pytest.raises(InputError, match="line 2: the weight 'heavy'"):
        apart(0.03)


class Ban:
    def __init__(self, tokens, word):
        self.row = tokens.index(word)

    def __call__(self, phi, n_wt):
        return -2 * n_wt * (np.arange(len(phi)) == self.row)[:, None]


@pytest.mark.parametrize("named", [Ban, f"{__name__}:Ban"])
def test_a_users_class_is_a_regularizer(named, hartm, tmp_path):
    model = fit({"kind": "custom", "tau": 1, "python": named, "options": {"word": PLANTED.tokens[3]}}, model="plsa")
    assert np.flatnonzero(~model.levels[0].phi().any(1)).tolist() == [3]
    model.save(tmp_path / "model")
    update = ("update", tmp_path / "model", PLANTED.write(tmp_path / "new.jsonl"), "--out", tmp_path / "new")
    assert "set regularizers again" in hartm(*update, code=2).err  # A folder never makes us import code.


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"kind": "labels"}, "labels needs a share or a tau"),
        ({"kind": "graph", "share": 1, "modalities": "text"}, "graph needs edges"),
        ({"kind": "graph", "share": 1, "modalities": "text", "edges": "absent.csv"}, "absent.csv: cannot read"),
        ({"kind": "biterms", "share": 1, "keep": 3}, "biterms takes no keep"),
        ({"kind": "biterms", "share": 1, "topics": 10}, "has no topic 10"),
        ({"kind": "biterms", "share": 1, "modalities": "tags"}, "no modality 'tags'"),
        ({"kind": "phi_smoothing", "share": 1, "words": "unheard"}, "none of the words"),
        ({"kind": "custom", "share": 1, "python": "absent:Own"}, "cannot make absent:Own"),
    ],
)
def test_a_bad_regularizer_is_named(rule, message):
    with pytest.raises(InputError, match=message):
        fit(rule)
