"""Send a value that must last as long as a Connect session, since lazy DataFrames and streams refer to it."""

import pickle
import tempfile
import uuid
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from hartm_spark.engines.spark.mapping import mapped_beside
from hartm_spark.engines.spark.workers import use_assigned_card


class Artifact:
    """The server gives each executor a copy, so it needs no scratch folder."""

    def __init__(self, spark: Any, value: Any) -> None:
        self._name = f"hartm-{uuid.uuid4().hex}"
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, self._name).open("wb") as file:
                pickle.dump(value, file, 5)
            spark.addArtifact(file.name, file=True)

    def mapped(self, prepare: Callable[[Any], Any]) -> Any:
        from pyspark import SparkFiles  # The thin client has none.

        use_assigned_card()
        root = Path(SparkFiles.getRootDirectory()).absolute()
        # A stream's tasks are not told which session's folder is theirs. Any copy will do.
        path = next(chain(root.glob(self._name), root.glob(f"*/{self._name}")))
        return mapped_beside(str(path), lambda: prepare(pickle.loads(path.read_bytes())))
