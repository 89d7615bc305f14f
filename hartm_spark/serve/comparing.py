"""The server's comparisons, and what the page may offer for them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from hartm_spark.analysis.comparison import Comparison, Outcome, Question
from hartm_spark.analysis.comparison.columns import DATE, are_numbers
from hartm_spark.analysis.comparison.outcomes import can_be_outcome
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy

_MOST_GROUPS = 200


def comparer(
    model: Hierarchy, table: DocumentTable, is_current: Callable[[], bool]
) -> Callable[..., Comparison | Outcome]:
    """A function that takes the fields of a `Question`, and remembers its latest answers."""

    @lru_cache(maxsize=16)
    def compare(*arguments: Any, **options: Any) -> Comparison | Outcome:
        if not is_current():  # Only comparisons read the table itself.
            raise InputError("the documents table has changed since the server started", cure="restart it")
        return Question(*arguments, **options).answer(model, table, _MOST_GROUPS)

    return compare


def comparison_choices(fields: list[dict[str, Any]], has_dates: bool) -> dict[str, list[str]]:
    """The collection's `compare_by`, `adjustable` and `outcomes`, from its `fields` with their commonest values."""
    groups, adjustable, outcomes = [DATE] * has_dates, [DATE] * has_dates, []
    for field in fields:
        values = [one["value"] for one in field["values"]]
        if field["distinct"] < 2:
            continue
        repeats = field["values"][0]["documents"] > 1  # Groups are of no use if every document is alone in its own.
        if repeats:
            groups.append(field["name"])
        if repeats or are_numbers(values):
            adjustable.append(field["name"])
        if field["kind"] == "column" and can_be_outcome(values):
            outcomes.append(field["name"])
    return {"compare_by": groups, "adjustable": adjustable, "outcomes": outcomes}
