"""A third engine, written against the seam alone. It pickles every item and function, and reverses every order."""

import math
import pickle
from contextlib import nullcontext
from types import SimpleNamespace

from pyspark import cloudpickle

from hartm_spark.corpus.bag import Bag, Host, Task, Tasks
from hartm_spark.engines.memory import MemoryEngine


def copied(value):
    return pickle.loads(cloudpickle.dumps(value))


class PicklingHost(Host):
    def send(self, value):
        return nullcontext(SimpleNamespace(value=pickle.loads(pickle.dumps(value)), release=lambda: None))

    def result_budget(self):
        return 20_000  # So little that matrices and samples come back in pieces.

    def training_tasks(self, useful):
        return Tasks(3, 2)

    def labelling_tasks(self):
        return Tasks(2, 2)


class PicklingBag(Bag):
    def __init__(self, host, parts):
        self.host = host
        self.partitions = len(parts)
        self._parts = [[copied(item) for item in part][::-1] for part in parts]

    def map(self, work, threads=1):
        parts = [copied(work)(Task(number, threads), iter(part)) for number, part in enumerate(self._parts)]
        return PicklingBag(self.host, parts)

    def shuffle(self, partitions, spread=1):
        pairs = list(self.collect())
        return PicklingBag(self.host, [[value for to, value in pairs if to == number] for number in range(partitions)])

    def keep(self, size=math.inf):
        return self

    def only(self, partitions):
        return PicklingBag(self.host, [self._parts[number] for number in partitions])

    def collect(self, partition_bytes=0):
        return (copied(item) for part in reversed(self._parts) for item in part)


class PicklingEngine(MemoryEngine):
    """It reads and writes files as the memory engine does."""

    name = "pickling"

    def bag(self, chunks):
        return PicklingBag(PicklingHost(), [chunks[first::5] for first in range(5)])
