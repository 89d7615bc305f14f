"""The entry point, and its exit codes: 0 on success, 2 for bad input or settings, 1 for anything else."""

import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from hartm_spark.cli import browsing, building, judging, moving, operating
from hartm_spark.cli.progress import show_log
from hartm_spark.errors import InputError
from hartm_spark.views.tree import printable

app = typer.Typer(
    help="Turn a text collection into a hierarchy of topics.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for group in (building, browsing, judging, operating, moving):
    for command in group.COMMANDS:
        app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    show_log()
    warnings.filterwarnings("ignore", module="pyspark")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, so that a partial folder is removed.
    try:
        app(arguments, prog_name="hartm")
    except (InputError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | PermissionError | FileNotFoundError) else 1)
