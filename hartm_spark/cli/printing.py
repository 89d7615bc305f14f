"""Results go to standard output; the log, warnings and errors to standard error."""

import codecs
import io
import json
import logging
import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from hartm_spark.cli.spelling import Flags, log_line

if TYPE_CHECKING:
    from hartm_spark.model.hierarchy import Hierarchy
    from hartm_spark.model.lsi import Lsi

_YELLOW = "\x1b[33m{}\x1b[0m"


class _Handler(logging.Handler):
    def __init__(self, flags: Flags) -> None:
        super().__init__()
        self._flags = flags

    def emit(self, record: logging.LogRecord) -> None:
        from hartm_spark.views.tree import printable

        warning = record.levelno >= logging.WARNING
        line = "Warning: " * warning + printable(log_line(record, self._flags))
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.write(_YELLOW.format(line) if warning else line, sys.stderr)  # above a progress bar
        else:
            print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)


def print_any_character() -> None:
    """The C locale claims ASCII, and gets UTF-8. Any other encoding gets escapes for the characters that it lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_ascii = codecs.lookup(stream.encoding).name == "ascii"
            stream.reconfigure(encoding="utf-8" if is_ascii else None, errors="backslashreplace")


def show_log(flags: Flags) -> None:
    package = logging.getLogger("hartm_spark")
    package.handlers = [_Handler(flags)]
    package.propagate = False
    package.setLevel(logging.INFO)


def show_error(message: str) -> None:
    from hartm_spark.views.tree import printable

    print(f"Error: {printable(message)}", file=sys.stderr)


def show_result(record: Any, lines: Iterable[Any], as_json: bool = False) -> None:
    """The record as JSON, or else the lines. Those wrap on a terminal, and stay whole in a file or a pipe."""
    if as_json:
        print(json.dumps(record, indent=1))
        return
    from rich.console import Console

    console = Console(highlight=False)
    console = console if console.is_terminal else Console(highlight=False, width=10_000)
    for line in lines:
        console.print(line)


def show_model(
    model: "Hierarchy | Lsi", branch: str | None = None, as_json: bool = False, depth: int | None = None
) -> None:
    """A hierarchy's tree, or an LSI model's components."""
    from hartm_spark.model.lsi import Lsi
    from hartm_spark.views import stability
    from hartm_spark.views.graph import Graph
    from hartm_spark.views.latent import component_lines
    from hartm_spark.views.tree import tree

    if isinstance(model, Lsi) and branch is None and depth is None:
        show_result(model.poles(), component_lines(model.poles()), as_json)
    else:
        model = model.with_topics("--depth" if branch is None else "--branch")
        graph = Graph.of(model, branch, depth)
        summary = stability.summary(graph.topics.values())
        show_result(graph.as_json(), filter(None, [tree(model, branch, depth), graph.left_out, summary]), as_json)
        if as_json and graph.left_out:
            logging.getLogger(__name__).info("%s", graph.left_out)
