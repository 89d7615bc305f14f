"""From a file, flags and assignments to validated settings, with one clear message for a mistake."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from pydantic import ValidationError

from hartm_spark.errors import InputError, Message, Option, Words
from hartm_spark.settings.conflicts import refuse_conflicts
from hartm_spark.settings.schema import STORED_KEYS, ModalitySettings, Settings
from hartm_spark.settings.training import Rule, Seed, Training
from hartm_spark.settings.values import as_list


def parse_settings(*layers: Mapping[str, Any]) -> Settings:
    """Validate the layers, each overriding those before it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = _merge(merged, layer)
    try:
        settings = Settings.model_validate(merged)
    except ValidationError as error:
        raise _mistake(error.errors()[0]) from None
    refuse_conflicts(settings)
    return settings


def parse_given(*layers: Mapping[str, Any]) -> Settings:
    """`parse_settings` for a user's own layers, which may not set what only a stored folder does."""
    for key in STORED_KEYS:
        if any(key in layer for layer in layers):
            raise InputError(f"unknown setting {key}", cure="leave it out, since a model or a corpus brings its own")
    return parse_settings(*layers)


def parse_yaml(text: str | bytes, origin: Words) -> Any:
    """Read YAML with every scalar left as typed, so that the language `no` and the id `007` survive."""
    try:
        return _nulls(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise InputError(Message(origin, " is not valid YAML: ", " ".join(str(error).split()))) from None


def parse_assignments(assignments: Iterable[str]) -> list[dict[str, Any]]:
    """Turn each ``a.b=value`` into the layer ``{"a": {"b": value}}``."""
    layers = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(Message(Option("set"), f" takes KEY=VALUE, not {assignment!r}"))
        value = parse_yaml(text, Option("set", key)) if text.startswith(("[", "{")) else _nulls(text)
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        layers.append(value)
    return layers


def _nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _nulls(item) for key, item in value.items()}
    return None if value in ("null", "~", "") else [_nulls(item) for item in value] if type(value) is list else value


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        old = merged.get(key)
        if isinstance(value, Mapping) and key == "levels":
            value = _merge_levels(list(as_list(old)), value)
        elif isinstance(value, Mapping) and old is not None:
            short = {"share": old} if key in Training.model_fields else {"weight": old}
            value = _merge(old if isinstance(old, Mapping) else short, value)
        merged[key] = value
    return merged


def _merge_levels(levels: list[Any], over: Mapping[str, Any]) -> list[Any]:
    """Apply ``levels.2.passes=5``, where levels count from 1."""
    for number, keys in over.items():
        if not (str(number).isdecimal() and 1 <= int(number) <= len(levels) and isinstance(keys, Mapping)):
            raise InputError(f"levels.{number}: expected levels.N.KEY=VALUE, for one of the {len(levels)} levels given")
        level = levels[int(number) - 1]
        levels[int(number) - 1] = _merge(level if isinstance(level, Mapping) else {"topics": level}, keys)
    return levels


def _mistake(error: Mapping[str, Any]) -> InputError:
    """From one of pydantic's errors."""
    path = error["loc"]
    name = ".".join(str(part + 1 if isinstance(part, int) else part) for part in path)
    if error["type"] == "extra_forbidden":
        return _unknown(name, path)
    if error["input"] is None:
        cause = f"setting {name} has no value"
    else:
        cause = f"setting {name} = {error['input']!r}: {error['msg'].removeprefix('Value error, ')}"
    return InputError(cause, cure=Message("correct ", Option(str(path[0]))))


def _unknown(name: str, path: tuple[str | int, ...]) -> InputError:
    key = str(path[-1])
    if path[0] == "levels" and key in Settings.model_fields:
        cure = Message("give it as ", Option(key), ", at the top level")
        return InputError(f"setting {name}: {key} applies to the whole run", cure=cure)
    if "seeds" in path[:-2] and not difflib.get_close_matches(key, Seed.model_fields):
        advice = f"a seed has words, documents and children, so put {key} under children"
        return InputError(f"unknown setting {name}", cure=advice)
    known = {field for kind in (Settings, ModalitySettings, Rule, Seed) for field in kind.model_fields}
    close = difflib.get_close_matches(key, sorted(known - {key, *STORED_KEYS}), 1)
    return InputError(f"unknown setting {name}", cure=f"did you mean {close[0]}?" if close else None)
