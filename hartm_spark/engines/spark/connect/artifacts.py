"""Send a value that must last as long as a Connect session, since lazy DataFrames and streams refer to it."""

import os
import pickle
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hartm_spark.engines.spark.mapping import mapped_beside
from hartm_spark.engines.spark.workers import use_assigned_card


class Artifact:
    """The server gives each executor a copy, and deletes them with the session. It needs no scratch folder."""

    def __init__(self, spark: Any, value: Any) -> None:
        self._name = f"hartm-{uuid.uuid4().hex}"
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, self._name).open("wb") as file:
                pickle.dump(value, file, 5)
            spark.addArtifact(file.name, file=True)

    def mapped(self, prepare: Callable[[Any], Any]) -> Any:
        from pyspark import SparkFiles  # The thin client has none.

        use_assigned_card()
        path = os.path.abspath(SparkFiles.get(self._name))
        return mapped_beside(path, lambda: prepare(pickle.loads(Path(path).read_bytes())))
