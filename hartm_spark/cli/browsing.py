"""The commands that show a model."""

import os
from pathlib import Path

from rich.console import Console

from hartm_spark.cli import options as o
from hartm_spark.model import folders
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.tree import tree


def show(model: o.ModelPath) -> None:
    """Print a model's tree."""
    print_tree(open_model(model))


def print_tree(model: Hierarchy) -> None:
    """Lines wrap on a terminal, and stay whole in a file or a pipe."""
    console = Console(highlight=False)
    (console if console.is_terminal else Console(highlight=False, width=10_000)).print(tree(model))


def locate(path: str, master: str | None = None) -> tuple[folders.FileSystem, str]:
    """A path on the local disk needs no JVM. Under spark-submit, a path without a scheme is Hadoop's to resolve."""
    local = folders.local_path(path)
    if local and "PYSPARK_GATEWAY_PORT" not in os.environ and (os.path.exists(local) or not master):
        return folders.LOCAL, os.path.realpath(local)
    from hartm_spark.spark import hadoop, session

    return hadoop.locate(session.session(master), path)


def open_model(path: str, master: str | None = None) -> Hierarchy:
    return folders.open_model(*locate(path, master))


def add_report(model: Hierarchy, documents_uri: str, local: Path) -> None:
    """Add what people browse to a model folder that is being written."""


COMMANDS = (show,)
