"""Quality scores: those that the parameters alone give, and those summed over documents."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em import matrices
from hartm_spark.em.matrices import SparseMatrix, dense, part
from hartm_spark.em.steps import perplexity
from hartm_spark.em.topic_words import each_head, parents_from_children
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.tree.edges import edges_of
from hartm_spark.tree.inference import dense_mixtures
from hartm_spark.tree.sorting import encoded

_TOP = 10  # words of a topic, as coherence is usually reported
_KERNEL = 0.1  # A topic's kernel holds the words with at least this p(t|w).
_NEGLIGIBLE = 0.01  # of the uniform probability; sparsity counts what is below it


def structure_scores(model: Hierarchy) -> list[dict[str, float]]:
    """For each level, on the main modality."""
    found, rows = [], model.pipeline.main.rows
    for above, level in zip([None, *model.levels], model.levels, strict=False):
        phi = level.inference.phi
        shares = np.array([topic.share for topic in level.subjects], np.float32)
        top = _top_words(level, model.pipeline)
        scores: dict[str, Any] = {"diversity": len(np.unique(top)) / top.size}
        if isinstance(phi, SparseMatrix):
            scores |= _sparse_word_scores(phi, rows, shares)
        else:
            scores |= _word_scores(phi[rows, : len(shares)], shares)
        if above:
            parents = dense(part(above.inference.phi, rows, slice(len(above.psi))))
            from_children = parents_from_children(phi, level.psi.astype(np.float32))[0][rows]
            scores["hellinger_phi"] = hellinger(parents, from_children, 0).mean()
            scores["parents_per_child"] = edges_of(level).sum(1).mean()
        if measured := [topic.stability for topic in level.subjects if topic.stability is not None]:
            scores["stability"] = np.mean(measured)
        found.append({name: float(value) for name, value in scores.items()})
    return found


def _word_scores(phi: np.ndarray, shares: np.ndarray) -> dict[str, Any]:
    """`phi` is (words, subject topics), and `shares` is p(t)."""
    p_tw = phi * shares
    p_tw /= np.maximum(p_tw.sum(1, keepdims=True), np.float32(1e-30))
    kernel = p_tw >= _KERNEL
    return {
        "phi_sparsity": np.mean(phi < _NEGLIGIBLE / len(phi)),
        "kernel_size": kernel.sum(0).mean(),
        "purity": (phi * kernel).sum(0, dtype=np.float64).mean(),
        "contrast": ((p_tw * kernel).sum(0, dtype=np.float64) / np.maximum(kernel.sum(0), 1)).mean(),
    }


def _sparse_word_scores(phi: SparseMatrix, rows: slice, shares: np.ndarray) -> dict[str, Any]:
    """The same scores, from each topic's own cells. Where it has only the floor, p(t|w) is at most its share."""
    every_word = np.arange(len(phi))[rows]
    negligible = _NEGLIGIBLE / len(every_word)
    p_w = matrices.product(phi, np.pad(shares, (0, phi.shape[1] - len(shares)))[:, None])[:, 0]
    p_w = np.maximum(p_w, np.float32(1e-30))
    low_floors = np.count_nonzero(phi.floor[rows] < negligible)
    by_topic = []
    for topic, share in enumerate(shares):
        words, own = phi.own_cells(topic, rows)
        floor = phi.floor.take(words)
        values = own + floor
        sparsity = (low_floors - np.count_nonzero((floor < negligible) & (values >= negligible))) / len(every_word)
        if share >= _KERNEL:
            words = every_word
            values = matrices.column(phi, topic)[rows]
        p_tw = values * share / p_w.take(words)
        kernel = np.flatnonzero(p_tw >= _KERNEL)
        by_topic.append((sparsity, len(kernel), values[kernel].sum(), p_tw[kernel].sum() / max(len(kernel), 1)))
    return dict(zip(("phi_sparsity", "kernel_size", "purity", "contrast"), np.mean(by_topic, axis=0), strict=True))


def hellinger(one: np.ndarray, other: np.ndarray, axis: int) -> np.ndarray:
    return np.sqrt(0.5 * np.square(np.sqrt(one) - np.sqrt(other)).sum(axis, dtype=np.float64))


@dataclass(frozen=True)
class Scorer:
    """`add` runs on the executors and returns sums; `finish` turns their total into scores."""

    model: Hierarchy
    label_column: str | None
    tops: list[np.ndarray]  # each level's topics x top words
    pairs: np.ndarray  # the word pairs whose documents are counted, as row * words + row, ascending

    @classmethod
    def of(cls, model: Hierarchy, label_column: str | None) -> Self:
        tops, words = [_top_words(level, model.pipeline) for level in model.levels], len(model.pipeline)
        pairs = [pair for top in tops for topic in top for pair in product(topic, topic)]
        for above, below, level in zip(tops, tops[1:], model.levels[1:], strict=False):
            pairs += [pair for t, a in np.argwhere(edges_of(level)) for pair in product(above[a], below[t])]
        return cls(model, label_column, tops, np.unique(np.array(pairs, np.int64) @ [words, 1]))

    def add(self, tokens: TokenBatch) -> dict[Any, Any]:
        pipeline = self.model.pipeline
        whole, sums = encoded(self.model, tokens), dict[Any, Any]()
        labels = tokens.columns[self.label_column].to_pylist() if self.label_column else [None] * len(tokens)
        first = 0
        for batch in whole.cut(500_000):
            add_into(sums, self._mixtures(batch, labels[first : first + len(batch)]))
            first += len(batch)
        words, pairs = np.unique(np.divmod(self.pairs, len(pipeline)), return_inverse=True)
        occurs = (whole.matrix(len(pipeline))[:, words] > 0).astype(np.int32)
        together = sp.csr_array(occurs.T @ occurs)[*pairs.reshape(2, -1)]
        return sums | {"pairs": together.astype(np.int64), "documents": np.count_nonzero(np.diff(whole.indptr))}

    def _mixtures(self, batch: Batch, labels: list[str | None]) -> dict[Any, Any]:
        pipeline, sums = self.model.pipeline, dict[Any, Any]()
        mixtures, known = dense_mixtures(self.model, batch)
        above = np.empty((0, 0))
        for depth, level in enumerate(self.model.levels):
            # Each half of a document is scored by the mixture of the other, so every token is scored once.
            for flipped in (False, True):
                counts, p = level.inference.complete(batch, pipeline.unigram, flipped)
                terms = np.stack([counts * np.log(p, dtype=np.float64), counts])
                for modality in pipeline.modalities:
                    mine = (batch.words >= modality.start) & (batch.words < modality.stop)
                    add_into(sums, {(depth, "likelihood", modality.name): terms @ mine})
            theta = mixtures[depth]
            main = theta.argmax(1)
            sums[depth, "labelled"] = known.sum()
            sums[depth, "theta_sparsity"] = (theta[known] < _NEGLIGIBLE / theta.shape[1]).mean(1).sum()
            pairs = zip(labels, main.tolist(), known, strict=True)
            sums[depth, "labels"] = Counter((label, topic) for label, topic, ok in pairs if ok and label)
            if depth:
                sums[depth, "hellinger_theta"] = hellinger(above, theta @ level.parents, 1)[known].sum()
                sums[depth, "path"] = edges_of(level)[main, above.argmax(1)][known].sum()
            above = theta
        return sums

    def finish(self, sums: dict[Any, Any]) -> list[dict[str, Any]]:
        found = []
        for depth, (level, structure) in enumerate(zip(self.model.levels, structure_scores(self.model), strict=True)):
            names = (modality.name for modality in self.model.pipeline.modalities)
            coherence = [self._npmi(sums, list(combinations(top, 2))) for top in self.tops[depth]]
            scores: dict[str, Any] = {
                "level": depth + 1,
                "topics": len(level.psi),
                "perplexity": {name: perplexity(sums.get((depth, "likelihood", name))) for name in names},
                "npmi": float(np.mean(coherence)),
                **structure,
            }
            for name in ("theta_sparsity", "hellinger_theta", "path"):
                if (depth, name) in sums:
                    scores[name] = float(sums[depth, name] / max(sums[depth, "labelled"], 1))
            if labels := sums.get((depth, "labels")):
                scores |= _agreement(labels)
            scores["topic_npmi"] = {topic.id: npmi for topic, npmi in zip(level.subjects, coherence, strict=True)}
            scores["topic_stability"] = {topic.id: topic.stability for topic in level.subjects}
            if depth:
                scores["edges"] = [self._edge(sums, depth, a, t) for a, t in np.argwhere(edges_of(level).T)]
                scores["edge_npmi"] = float(np.mean([edge["npmi"] for edge in scores["edges"]]))
            found.append(scores)
        return found

    def _edge(self, sums: dict[Any, Any], depth: int, parent: int, child: int) -> dict[str, Any]:
        pairs = [(a, b) for a, b in product(self.tops[depth - 1][parent], self.tops[depth][child]) if a != b]
        above, level = self.model.levels[depth - 1 : depth + 1]
        return {"parent": above.topics[parent].id, "child": level.topics[child].id, "npmi": self._npmi(sums, pairs)}

    def _npmi(self, sums: dict[Any, Any], pairs: list[tuple[int, int]]) -> float:
        """By co-occurrence in documents: -1 for words that never meet, 1 for words that always do."""
        if not pairs or not sums["documents"]:
            return 0.0

        def p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            codes = first * len(self.model.pipeline) + second
            return sums["pairs"][np.searchsorted(self.pairs, codes)] / sums["documents"]

        a, b = np.array(pairs, np.int64).T
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(p(a, b) / (p(a, a) * p(b, b))) / -np.log(p(a, b))
        return float(np.where(p(a, b) == 0, -1, np.where(p(a, b) == 1, 1, npmi)).mean())


def add_into(sums: dict[Any, Any], more: dict[Any, Any]) -> dict[Any, Any]:
    for key, value in more.items():
        sums[key] = sums[key] + value if key in sums else value
    return sums


def _top_words(level: LevelState, pipeline: Pipeline) -> np.ndarray:
    """Phrases are left out: they always co-occur with their own words."""
    tokens = pipeline.tokens(pipeline.main)
    is_word = ~(pc.match_substring(tokens, " ").to_numpy(zero_copy_only=False) & pipeline.phrases)
    count = min(_TOP, int(is_word.sum()))
    phi = level.inference.phi
    tops = []
    for topic, (rows, values) in enumerate(each_head(phi, pipeline.main.rows, len(level.psi))):
        if len(words := np.flatnonzero(is_word[rows])) < count:  # Its likeliest tokens are nearly all phrases.
            rows = np.arange(len(tokens))
            values = matrices.column(phi, topic)
            words = np.flatnonzero(is_word)
        tops.append(rows[words[np.argpartition(-values[words], count - 1)[:count]]])
    return np.array(tops, np.int64)


def _agreement(counts: Counter[tuple[str, int]]) -> dict[str, float]:
    """Between labels and main topics: NMI, by the mean of the entropies, and the share under a topic's usual label."""
    labels, topics = zip(*counts, strict=True)
    joint = sp.coo_array((list(counts.values()), (np.unique(labels, return_inverse=True)[1], topics))) / counts.total()

    def entropy(p: np.ndarray) -> float:
        return float(-(p[p > 0] * np.log(p[p > 0])).sum())

    both = entropy(joint.sum(0)) + entropy(joint.sum(1))
    nmi = 2 * (both - entropy(joint.data)) / both if both > 1e-12 else 1.0
    return {"nmi": nmi, "label_purity": float(joint.max(0).sum())}
