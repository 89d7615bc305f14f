"""A hierarchy's topics and edges as Arrow tables."""

import pyarrow as pa

from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.tree.edges import each_edge

_WORDS = pa.list_(pa.string())
_TOPICS = pa.schema(
    {
        "topic": pa.string(), "level": pa.int32(), "role": pa.string(), "name": pa.string(), "share": pa.float64(),
        "top_words": _WORDS, "top_tokens": pa.map_(pa.string(), _WORDS), "named_by": pa.string(),
        "stability": pa.float64(),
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
        (one.id, one.level, one.role, one.name, one.share, one.top[main], one.top, one.named_by, one.stability)
        for one in model.topics
    ]
    return pa.Table.from_pylist([dict(zip(_TOPICS.names, row, strict=True)) for row in rows], _TOPICS)


def edges_table(model: Hierarchy) -> pa.Table:
    return pa.Table.from_pylist(list(map(vars, each_edge(model))), _EDGES)
