from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.corpus.sums import Corpus
from hartm_spark.engines.spark.rdd import RddBag, RddHost


def bag_of(rdd, partitions=None):
    return RddBag(RddHost(rdd.context, partitions), rdd)


def on_spark(rdd, layout, whole, partitions):
    """The corpus of an RDD of batches, which should hold the documents of the batch `whole`."""
    return Corpus(bag_of(rdd, partitions), layout, len(whole.words), Fingerprint.of(whole.keys))
