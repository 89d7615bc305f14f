"""Each topic's share by period, kept column or tag, and its effect on an outcome. docs/trends.md has the method."""

from hartm_spark.analysis.comparison.columns import groupings
from hartm_spark.analysis.comparison.effects import Outcome
from hartm_spark.analysis.comparison.outcomes import explain
from hartm_spark.analysis.comparison.question import Question
from hartm_spark.analysis.comparison.result import Comparison
from hartm_spark.analysis.comparison.shares import compare

__all__ = ["Comparison", "Outcome", "Question", "compare", "explain", "groupings"]
