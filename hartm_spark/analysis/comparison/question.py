"""All that a user can ask of `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass

from hartm_spark.analysis.comparison.columns import DATE
from hartm_spark.analysis.comparison.effects import Outcome
from hartm_spark.analysis.comparison.outcomes import explain
from hartm_spark.analysis.comparison.result import Comparison
from hartm_spark.analysis.comparison.shares import compare
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy


@dataclass(frozen=True)
class Question:
    by: str = DATE
    level: int | None = None
    unit: str | None = None  # the length of a period
    adjust: Sequence[str] = ()
    cluster: str | None = None
    outcome: str | None = None

    def __post_init__(self) -> None:
        for name in (self.by, *self.adjust, self.cluster, self.outcome):
            if name is not None and not isinstance(name, str):
                raise InputError(f"{name!r} is not the name of one column")
        if self.outcome is not None and self.by != DATE:
            cause = Message("give either ", Option("by"), " or ", Option("outcome"))
            raise InputError(cause, cure=Message("to hold the groups fixed, use ", Option("adjust", self.by)))
        if self.outcome is not None and self.unit:
            raise InputError("a period goes with dates, not with an outcome")

    def answer(self, model: Hierarchy, table: DocumentTable, most_groups: int) -> Comparison | Outcome:
        if self.outcome is not None:
            return explain(model, table, self.outcome, self.level, self.adjust, self.cluster)
        return compare(model, table, self.by, self.level, self.unit, most_groups, self.adjust, self.cluster)
