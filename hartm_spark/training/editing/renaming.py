"""Give topics the names that someone chose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hartm_spark.errors import InputError
from hartm_spark.model.edits import NamedBy
from hartm_spark.model.hierarchy import Hierarchy


@dataclass(frozen=True)
class Renaming:
    """A step among edits. A model keeps its names with its topics, so its record of edits leaves this out."""

    names: Mapping[str, str]  # by topic id


def with_given_names(model: Hierarchy, names: Mapping[str, str], named_by: NamedBy = "user") -> Hierarchy:
    topics = [list(level.topics) for level in model.levels]
    for topic_id, name in names.items():
        depth, column = model.find(topic_id)
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"the new name of {topic_id} is empty, or is not text")
        topics[depth][column] = replace(topics[depth][column], name=name.strip(), named_by=named_by)
    return replace(model, levels=[replace(level, topics=own) for level, own in zip(model.levels, topics, strict=True)])
