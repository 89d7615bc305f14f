"""A hierarchy's topics and edges as Arrow tables."""

import numpy as np
import pyarrow as pa

from hartm_spark.model.hierarchy import Hierarchy

_WORDS = pa.list_(pa.string())
_TOPICS = pa.schema(
    {
        "topic": pa.string(), "level": pa.int32(), "role": pa.string(), "name": pa.string(), "share": pa.float64(),
        "top_words": _WORDS, "top_tokens": pa.map_(pa.string(), _WORDS), "named_by": pa.string(),
    }
)  # fmt: skip
_EDGES = pa.schema(
    {
        "parent": pa.string(),
        "child": pa.string(),
        "child_given_parent": pa.float64(),
        "parent_given_child": pa.float64(),
    }
)


def topics_table(model: Hierarchy) -> pa.Table:
    main = model.pipeline.main.name
    rows = [
        (topic.id, topic.level, topic.role, topic.name, topic.share, topic.top[main], topic.top, topic.named_by)
        for level in model.levels
        for topic in level.topics
    ]
    return pa.Table.from_pylist([dict(zip(_TOPICS.names, row, strict=True)) for row in rows], _TOPICS)


def edges_table(model: Hierarchy) -> pa.Table:
    rows = []
    for above, level in zip(model.levels, model.levels[1:], strict=False):
        for a, t in np.argwhere(level.edges.T):
            parent, child = above.topics[a], level.topics[t]
            # Ψ also gives a little to children without an edge, so it does not add up over the edges.
            part = child.share * level.parents[t, a] / parent.share if level.agrees else level.psi[t, a]
            rows.append((parent.id, child.id, part, level.parents[t, a]))
    return pa.Table.from_pylist([dict(zip(_EDGES.names, row, strict=True)) for row in rows], _EDGES)
