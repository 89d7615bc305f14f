"""Spark's Python daemon, but a task can kill its own executor, so that a test chooses the moment exactly.

The job property `test.kills` names a folder with a file for each kill to come. The file holds a pattern for
"JOB'S DESCRIPTION #PARTITION". The first task that matches takes the file away and kills its JVM.
"""

import os
import re
import signal
from pathlib import Path

from pyspark import TaskContext, daemon
from pyspark.serializers import CloudPickleSerializer

_EXECUTOR = os.getppid()
_loads = CloudPickleSerializer.loads


def _loads_or_kill(self, *arguments):
    """Every task unpickles its function with this."""
    task = TaskContext.get()
    if task and (folder := task.getLocalProperty("test.kills")):
        name = f"{task.getLocalProperty('spark.job.description')} #{task.partitionId()}"
        for order in Path(folder).iterdir():
            if re.search(order.read_text(), name):
                order.unlink()
                os.kill(_EXECUTOR, signal.SIGKILL)
                os._exit(1)
    return _loads(self, *arguments)


if __name__ == "__main__":
    CloudPickleSerializer.loads = _loads_or_kill
    daemon.manager()
