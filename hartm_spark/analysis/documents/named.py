"""Each document's path as people read it: a topic, its name and its probability for every level."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from hartm_spark.analysis.documents.fields import fit_column
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.hierarchy import Hierarchy


@dataclass(frozen=True)
class PathNames:
    """All of a model that naming needs, and so small enough for a task to hold."""

    axis: TopicAxis
    ids: pa.Array
    names: pa.Array

    @classmethod
    def of(cls, model: Hierarchy) -> Self:
        names = pa.array([topic.name for topic in model.subjects], pa.string())
        return cls(TopicAxis.of(model), model.subject_ids, names)

    def __call__(self, rows: pa.Table) -> pa.Table:
        """From rows of a documents table: id, status, then topic_1, name_1, probability_1, topic_2 and so on.

        A document without topics has nulls there.
        """
        on_path, probabilities = self.axis.paths(rows)
        columns = {"id": rows["id"], "status": rows["status"]}
        for depth in range(self.axis.levels):
            missing = on_path[:, depth] < 0
            positions = pa.array(on_path[:, depth], mask=missing)
            columns[f"topic_{depth + 1}"] = self.ids.take(positions)
            columns[f"name_{depth + 1}"] = self.names.take(positions)
            columns[f"probability_{depth + 1}"] = pa.array(probabilities[:, depth], mask=missing)
        return pa.table(columns)


def named_paths(model: Hierarchy, rows: pa.Table) -> pa.Table:
    return PathNames.of(model)(rows)


def named_paths_and_fit(model: Hierarchy, rows: pa.Table) -> pa.Table:
    return named_paths(model, rows).append_column("fit", fit_column(rows))
