"""How the command line spells the options that errors and warnings name."""

import copy
import logging
import shlex

from hartm_spark.errors import InputError, Message, Option, Words, spelled

# The settings that have a flag of their own. Any other is given with --set.
_FLAGS = {
    name: name.replace("_", "-")
    for name in (
        *("levels", "passes", "seed", "engine", "format", "encoding", "language", "min_df", "max_df", "max_words"),
        *("id_column", "text_column", "title_column", "date_column"),
    )
} | {"modalities": "modality"}


def with_flags(words: Words) -> str:
    return spelled(words, _flag)


def log_line(record: logging.LogRecord) -> str:
    """The record's message, with flags for the options among its arguments."""
    record = copy.copy(record)
    if isinstance(record.args, tuple):
        record.args = tuple(map(_argument, record.args))
    record.msg = _argument(record.msg)
    return record.getMessage()


def _argument(value: object) -> object:
    return with_flags(value) if isinstance(value, Option | Message | InputError) else value


def _flag(option: Option) -> str:
    from hartm_spark.settings import Settings

    if option.name in Settings.model_fields and option.name not in _FLAGS:
        return option.name if option.value is None else f"--set {option.name}={_typed(option.value)}"
    flag = "--" + _FLAGS.get(option.name, option.name.replace("_", "-"))
    return flag if option.value is None or option.value is True else f"{flag} {_typed(option.value)}"


def _typed(value: object) -> str:
    """A value as it is typed in a shell."""
    if isinstance(value, bool):
        return str(value).lower()
    return shlex.quote(",".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
