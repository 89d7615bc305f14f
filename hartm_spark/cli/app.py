"""The entry point, and its exit codes: 0 on success, 2 for bad input or settings, 1 for anything else.

The modules of this folder import the rest of the package only inside their commands, so that `--help` is quick.
"""

import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from hartm_spark.cli import bigartm, browsing, deployment, editing, evaluation, training
from hartm_spark.cli.printing import show_error, show_log
from hartm_spark.errors import InputError

app = typer.Typer(
    help="Turn a text collection into a hierarchy of topics.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (training, browsing, evaluation, editing, deployment, bigartm):
    for command in group.COMMANDS:
        app.command()(command)
app.command(hidden=True)(deployment.scheduled)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a `hartm` command, such as ``main(["show", "model"])``, and exit with its status."""
    show_log()
    warnings.filterwarnings("ignore", module="pyspark")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, so that a partial folder is removed.
    try:
        app(arguments, prog_name="hartm")
    except (InputError, OSError) as error:
        show_error(str(error))
        sys.exit(2 if isinstance(error, InputError | PermissionError | FileNotFoundError) else 1)
