"""What the page needs to offer only those edits that `hartm edit` will take. assets/draft.js reads it."""

from typing import Any

from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.training.editing.apply import is_editable
from hartm_spark.training.editing.operations import KEPT_NAMES


def editing(model: Hierarchy) -> dict[str, Any]:
    return {
        "version": model.version,
        "onlyRenames": not is_editable(model),
        "words": len(model.pipeline),  # A split has at most so many parts.
        "keptNames": [topic.id for topic in model.topics if topic.named_by in KEPT_NAMES],
    }
