"""Find the parts of one topic, by training a small model on that topic's share of the documents."""

from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Layout
from hartm_spark.em import matrices
from hartm_spark.em.init.start import Starter
from hartm_spark.em.level import train_level
from hartm_spark.em.problem import Problem
from hartm_spark.em.steps import Inference
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import LevelSettings
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.training.editing.dividing import divide
from hartm_spark.training.editing.draft import Draft
from hartm_spark.training.planning import plan_trial

_LEAST_THETA = 0.25  # A document that merely touches on a topic says little about the topic's parts.
_EVEN_COUNT = 0.1  # of each word, dealt out by the parts' sizes, so that no part rules a word out


def split_topic(model: Hierarchy, topic_id: str, parts: int, collection: Collection) -> tuple[Hierarchy, list[str]]:
    """Also returns the parts' ids, the largest first."""
    draft = Draft(model)
    check_children(draft, topic_id, parts)
    with threadpool_limits(1):  # BLAS rounds differently on different numbers of threads.
        part_given_word, vectors = _fit_parts(model, topic_id, parts, collection, model.record.settings.get("seed", 1))
    nodes = divide(draft, draft.by_id()[topic_id], part_given_word, vectors)
    return draft.hierarchy(), [node.id for node in nodes]


def check_children(draft: Draft, topic_id: str, parts: int) -> None:
    node = draft.by_id()[topic_id]
    if node.depth + 1 < len(draft.levels) and (children := len(draft.children(node))) < parts:
        raise InputError(
            f"cannot split {topic_id} into {parts}: each part needs a subtopic, and it has {children}",
            cure="split a subtopic in the same edit",
        )


def _fit_parts(
    model: Hierarchy, topic_id: str, parts: int, collection: Collection, seed: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """p(part | word, topic) as words x parts, and the parts' summed vectors if the documents have embeddings."""
    depth, column = model.find(topic_id)
    pipeline = model.pipeline
    fields = {name: getattr(pipeline, name) for name in pipeline.__dataclass_fields__}
    encoder = _TopicShare(**fields, inference=replace(model.levels[depth].inference), column=column)
    problem = Problem.of(collection.encode(encoder, Layout(seed)), pipeline)
    starter = Starter(problem, parts, seed)
    if (found := problem.documents and len(starter.sample)) < parts:
        raise InputError(f"cannot split {topic_id} into {parts}: only {found} distinct documents given are about it")
    plan = plan_trial(problem, pipeline, LevelSettings(topics=parts))
    trained = train_level(problem, plan, starter.start(plan))
    n_wt = matrices.dense(trained.n_wt)
    sizes = n_wt[pipeline.main.rows].sum(0, dtype=np.float64) + 1e-9
    counts = n_wt + (_EVEN_COUNT * sizes / sizes.sum()).astype(np.float32)
    vectors = trained.inference.vectors
    return counts / counts.sum(1, keepdims=True), vectors.sums if vectors else None


@dataclass(frozen=True)
class _TopicShare(Pipeline):
    """Encodes a document as the part of it that one topic explains: n_dw p(t|d,w)."""

    inference: Inference = field(kw_only=True)
    column: int = field(kw_only=True)

    def encode(self, batch: TokenBatch) -> Batch:
        return Batch.join([self._share(piece) for piece in super().encode(batch).cut(200_000)])

    def _share(self, batch: Batch) -> Batch:
        theta, z = self.inference(batch)
        own = theta[:, self.column]
        own = np.where((own >= _LEAST_THETA) | (own >= theta.max(1)), own, 0)
        counts = batch.matrix(len(self))
        p_w = matrices.column(self.inference.phi, self.column)
        counts.data *= p_w[batch.words] * own[batch.rows()] / np.maximum(z, 1e-30)
        counts.data[counts.data < 0.01] = 0
        counts.eliminate_zeros()
        vectors = None if batch.vectors is None else batch.vectors * (own > 0)[:, None]
        return Batch.of(counts, batch.keys, batch.weights, vectors)
