"""How the command line spells the options that errors and warnings name."""

import copy
import logging
import shlex
from collections.abc import Collection
from functools import partial

from hartm_spark.errors import InputError, Message, Option, Words, spelled

Flags = Collection[str]
"""Those of the command that is running. Where it lacks a setting's flag, it takes the setting with --set."""


def with_flags(words: Words, flags: Flags) -> str:
    return spelled(words, partial(_as_flag, flags=flags))


def log_line(record: logging.LogRecord, flags: Flags) -> str:
    """The record's message, with flags for the options among its arguments."""

    def shown(value: object) -> object:
        return with_flags(value, flags) if isinstance(value, Option | Message | InputError) else value

    record = copy.copy(record)
    if isinstance(record.args, tuple):
        record.args = tuple(map(shown, record.args))
    record.msg = shown(record.msg)
    return record.getMessage()


def _as_flag(option: Option, flags: Flags) -> str:
    from hartm_spark.settings import Settings

    flag = "--modality" if option.name == "modalities" else "--" + option.name.replace("_", "-")
    if option == Option("levels") and "--topics" in flags:  # add-level sizes its one level so.
        flag = "--topics"
    elif option.name in Settings.model_fields and flag not in flags:
        return option.name if option.value is None else f"--set {option.name}={_typed(option.value)}"
    return flag if option.value is None or option.value is True else f"{flag} {_typed(option.value)}"


def _typed(value: object) -> str:
    """A value as it is typed in a shell."""
    if isinstance(value, bool):
        return str(value).lower()
    return shlex.quote(",".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
