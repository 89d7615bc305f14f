"""Use every executor of a cluster: ask for them, and give each its share of the partitions."""

import logging
import time

from pyspark import RDD, SparkContext

from hartm_spark.engines.spark.transport import only_partitions

log = logging.getLogger(__name__)

_WAIT_SECONDS = 120  # for requested executors, since the last one came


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
    locations = executor_locations(context)[:tasks]
    if len(locations) < 2:
        return rdd
    # Python cannot state a preference. A product with one-item partitions that have one inherits it.
    jvm = context._jvm
    assert jvm is not None
    sequence = jvm.PythonUtils.toSeq
    places = sequence([jvm.scala.Tuple2(b"", sequence([place])) for place in locations])
    anchors = context._jsc.sc().makeRDD(places, rdd._jrdd.classTag())
    product = RDD(rdd._jrdd.cartesian(anchors.toJavaRDD()).keys(), context, rdd._jrdd_deserializer)
    width = len(locations)
    return only_partitions(product, [row * width + row % tasks % width for row in range(rdd.getNumPartitions())])


def request_executors(context: SparkContext, useful: int) -> None:
    """Under dynamic allocation, ask for the executors that training can use, and wait for them.

    A pass has one task per executor, so Spark never sees the backlog that would make it add any.
    """
    conf = context.getConf()
    scala = context._jsc.sc()
    if scala.isLocal() or conf.get("spark.dynamicAllocation.enabled", "false").lower() != "true":
        return
    limit = conf.get("spark.dynamicAllocation.maxExecutors")
    present = len(executor_locations(context))
    wanted = min(useful, int(limit or useful))
    if limit and present < wanted:
        log.info("Waiting for %d executors; dynamic allocation has given %d", wanted, present)
        no_hosts = context._jvm.PythonUtils.toScalaMap({})  # type: ignore[union-attr]
        deadline = time.monotonic() + _WAIT_SECONDS
        while present < wanted and time.monotonic() < deadline:
            scala.requestTotalExecutors(wanted, 0, no_hosts)  # Again each time: Spark lowers an idle job's target.
            time.sleep(1)
            before = present
            present = len(executor_locations(context))
            if present > before:
                deadline = time.monotonic() + _WAIT_SECONDS
    if present < wanted:
        cure = "the cluster gave no more" if limit else "set spark.dynamicAllocation.maxExecutors to the number to use"
        log.warning("Dynamic allocation: training stays on the %d executors that it has now; %s", present, cure)
