"""The entry point, and its exit codes: 0 on success, 2 for bad input or settings, 1 for anything else.

The modules of this folder import the rest of the package only inside their commands, so that `--help` is quick.
"""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import typer
from typer.main import get_group

from hartm_spark.cli import bigartm, browsing, deployment, editing, evaluation, exploring, training
from hartm_spark.cli.printing import print_any_character, show_error, show_log
from hartm_spark.cli.spelling import with_flags
from hartm_spark.engines.spark.cluster import failures
from hartm_spark.errors import InputError, Message

app = typer.Typer(
    help="Turn a text collection into a hierarchy of topics.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (training, browsing, exploring, evaluation, editing, deployment, bigartm):
    for command in group.COMMANDS:
        app.command()(command)
app.command(hidden=True)(deployment.scheduled)
_COMMANDS = get_group(app)


def flags_of(command: str) -> set[str]:
    """Empty if there is no such command."""
    found = _COMMANDS.commands.get(command)
    return {flag for parameter in found.params for flag in parameter.opts} if found else set()


def _collect_garbage_rarely() -> None:
    """A run makes millions of long-lived objects and few cycles. Searching them often, and at exit, is slow."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a `hartm` command, such as ``main(["show", "model"])``, and exit with its status."""
    print_any_character()
    arguments = sys.argv[1:] if arguments is None else arguments
    flags = flags_of(arguments[0]) if arguments else set()
    show_log(flags)
    _collect_garbage_rarely()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # Its idle threads would spin for 2^26 cycles, beside ours.
    warnings.filterwarnings("ignore", module="pyspark")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, so that a partial folder is removed.
    try:
        _COMMANDS(arguments, prog_name="hartm")
    except InputError as error:
        cure = failures.explain(error.__context__) if error.__context__ else None
        show_error(with_flags(Message(error, "; ", cure) if cure else error, flags))
        sys.exit(2)
    except BaseException as error:  # typer turns Ctrl-C into SystemExit.
        if isinstance(error, SystemExit) and error.code != 130:
            raise
        if cure := failures.explain(error):
            show_error(with_flags(cure, flags))
            sys.exit(130 if cure == failures.INTERRUPTED else 1)
        if not isinstance(error, OSError):
            raise
        show_error(str(error))
        sys.exit(2 if isinstance(error, PermissionError | FileNotFoundError) else 1)
