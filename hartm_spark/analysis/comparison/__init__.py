"""Each topic's share by period, kept column or tag. docs/trends.md describes the method."""

from hartm_spark.analysis.comparison.grouping import compare, groupings
from hartm_spark.analysis.comparison.result import Comparison

__all__ = ["Comparison", "compare", "groupings"]
