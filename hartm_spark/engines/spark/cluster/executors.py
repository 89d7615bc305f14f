"""Use every executor of a cluster: ask for them, and give each its share of the partitions."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from pyspark import RDD, SparkContext

from hartm_spark.engines.spark.transport import only_partitions

log = logging.getLogger(__name__)

_T = TypeVar("_T")
_WAIT_SECONDS = 60  # for missing executors, since the last one came


def executor_locations(context: SparkContext) -> list[str]:
    """The live executors, as Spark's scheduler spells a preferred location. Local mode has none."""
    summaries = context._jsc.sc().statusStore().executorList(True)
    found = (summaries.apply(number) for number in range(summaries.size()))
    addresses = {one.id(): one.hostPort() for one in found}
    addresses.pop("driver", None)
    return [f"executor_{address.rpartition(':')[0]}_{name}" for name, address in sorted(addresses.items()) if address]


def spread(rdd: RDD, tasks: int) -> RDD:
    """The same partitions, with each run of `tasks` of them preferring different executors.

    Left alone, Spark computes a shuffle's partitions on the host that wrote most of its input, and they stay cached
    there. The setting against that is fixed when a session starts, and the session may be the user's.
    """
    context = rdd.context
    locations = executor_locations(context)[:tasks] if tasks > 1 else []
    if len(locations) < 2:
        return rdd
    # Python cannot state a preference. A product with one-item partitions that have one inherits it.
    jvm = context._jvm
    assert jvm is not None
    sequence = jvm.PythonUtils.toSeq
    places = sequence([jvm.scala.Tuple2(b"", sequence([place])) for place in locations])
    anchors = context._jsc.sc().makeRDD(places, rdd._jrdd.classTag())
    product: RDD = RDD(rdd._jrdd.cartesian(anchors.toJavaRDD()).keys(), context, rdd._jrdd_deserializer)
    width = len(locations)
    return only_partitions(product, [row * width + row % tasks % width for row in range(rdd.getNumPartitions())])


def one_on_each_executor(context: SparkContext) -> RDD:
    """A number in a partition on every executor. One that stays busy for seconds may be passed over."""
    count = max(1, len(executor_locations(context)))
    return spread(context.parallelize(range(count), count), count)


def on_each_executor(context: SparkContext, ask: Callable[[], _T]) -> list[_T]:
    """The answer of a Python worker on every executor."""
    return one_on_each_executor(context).map(lambda _: ask()).collect()


def await_executors(context: SparkContext, useful: int, earlier: int) -> None:
    """Wait for the executors that training should have, since it stays on those that it starts with.

    It can keep `useful` of them busy, and had `earlier` when the reading began. Under dynamic allocation they must
    be asked for: a pass has one task per executor, so Spark never sees the backlog that would make it add any.
    """
    conf = context.getConf()
    scala = context._jsc.sc()
    if scala.isLocal():
        return
    dynamic = conf.get("spark.dynamicAllocation.enabled", "false").lower() == "true"
    limit = conf.get("spark.dynamicAllocation.maxExecutors") if dynamic else None
    if not dynamic and str(context.master).startswith(("yarn", "k8s")):
        limit = conf.get("spark.executor.instances")
    wanted = min(useful, int(limit or earlier))
    present = len(executor_locations(context))
    if present < wanted:
        log.info("Waiting for %d executors; there are %d", wanted, present)
    deadline = time.monotonic() + _WAIT_SECONDS
    while present < wanted and time.monotonic() < deadline:
        if dynamic:  # Again each time, since Spark lowers the target of an idle job.
            scala.requestTotalExecutors(wanted, 0, context._jvm.PythonUtils.toScalaMap({}))  # type: ignore[union-attr]
        time.sleep(0.5)
        before = present
        present = len(executor_locations(context))
        if present > before:
            deadline = time.monotonic() + _WAIT_SECONDS
    if present < wanted:
        log.warning("Training stays on %d executors, since the cluster did not give all %d", present, wanted)
    elif dynamic and not limit and present < useful:
        log.warning(
            "Training stays on the %d executors that dynamic allocation has given so far; "
            "set spark.dynamicAllocation.maxExecutors to the number that it should use",
            present,
        )
