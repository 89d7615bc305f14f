"""Each document's path as people read it: a topic, its name and its probability for every level."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.hierarchy import Hierarchy


def named_paths(model: Hierarchy, rows: pa.Table) -> pa.Table:
    """From rows of a documents table: id, status, then topic_1, name_1, probability_1, topic_2 and so on.

    A document without topics has nulls there.
    """
    axis = TopicAxis.of(model)
    name_of = {topic.id: topic.name for level in model.levels for topic in level.topics}
    ids = pa.array(axis.ids, pa.string())
    names = pa.array([name_of[topic] for topic in axis.ids], pa.string())

    paths = rows["path"].combine_chunks()
    steps = axis.positions(paths.flatten())
    on_path = np.full((len(rows), axis.levels), -1)  # each document's position on the axis, for each level
    on_path[pc.list_parent_indices(paths).to_numpy(), axis.depths[steps]] = steps

    lists = rows["topics"].combine_chunks()
    entries = lists.flatten()
    row = pc.list_parent_indices(lists).to_numpy()
    topic = axis.positions(entries.field("topic"))
    chosen = on_path[row, axis.depths[topic]] == topic
    probabilities = np.zeros(on_path.shape, np.float32)
    probabilities[row[chosen], axis.depths[topic[chosen]]] = entries.field("probability").to_numpy()[chosen]

    columns = {"id": rows["id"], "status": rows["status"]}
    for depth in range(axis.levels):
        missing = on_path[:, depth] < 0
        positions = pa.array(on_path[:, depth], mask=missing)
        columns[f"topic_{depth + 1}"] = ids.take(positions)
        columns[f"name_{depth + 1}"] = names.take(positions)
        columns[f"probability_{depth + 1}"] = pa.array(probabilities[:, depth], mask=missing)
    return pa.table(columns)
