"""One level's plan from its settings alone, for tests that call EM directly."""

from dataclasses import replace

from hartm_spark.training.planning import plan_level


def planned(problem, level, sparse=False):
    """In the form that the test asks for, whatever the level's size."""
    plan = plan_level(problem, problem.words, level, ("random" if level.init == "random" else "clusters", ""), "a test")
    return replace(plan, sparse=True, kernel="sparse") if sparse else plan
