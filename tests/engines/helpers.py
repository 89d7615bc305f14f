from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.corpus.sums import Corpus
from hartm_spark.engines.choice import is_connect_session
from hartm_spark.engines.spark.connect.host import ConnectHost
from hartm_spark.paths import on_local_disk


def host_of(spark, scratch):
    """For either kind of session."""
    if not is_connect_session(spark):
        return bag_of(spark.sparkContext.emptyRDD()).host
    host = ConnectHost(spark)
    host.open_scratch(on_local_disk(scratch))
    return host


def bag_of(rdd, partitions=None):
    from hartm_spark.engines.spark.rdd import RddBag, RddHost  # The thin client cannot import it.

    return RddBag(RddHost(rdd.context, partitions), rdd)


def on_spark(rdd, layout, whole, partitions):
    """The corpus of an RDD of batches, which should hold the documents of the batch `whole`."""
    return Corpus(bag_of(rdd, partitions), layout, len(whole.words), Fingerprint.of(whole.keys))
