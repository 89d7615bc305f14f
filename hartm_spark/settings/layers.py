"""From a file, flags and --set to validated settings, with one clear message for a mistake."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from pydantic import ValidationError

from hartm_spark.errors import InputError
from hartm_spark.settings.schema import ModalitySettings, Rule, Seed, Settings, Training, as_list


def parse_settings(*layers: Mapping[str, Any]) -> Settings:
    """Validate the layers, each overriding those before it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = _merge(merged, layer)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Read YAML with every scalar left as typed, so that the language `no` and the id `007` survive."""
    try:
        return _nulls(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def parse_assignments(assignments: Iterable[str]) -> list[dict[str, Any]]:
    """Turn each ``a.b=value`` into the layer ``{"a": {"b": value}}``."""
    layers = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        value = parse_yaml(text, f"--set {key}") if text.startswith(("[", "{")) else _nulls(text)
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
            value = _merge_levels(list(as_list(old) or ()), value)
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


def _explain(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        if error["loc"][0] == "levels" and key in Settings.model_fields:
            return f"setting {place}: {key} applies to the whole run, so set it at the top level"
        if "seeds" in error["loc"][:-2] and not difflib.get_close_matches(key, Seed.model_fields):
            return f"unknown setting {place}; a seed has words, documents and children, so put {key} under children"
        known = {name for kind in (Settings, ModalitySettings, Rule, Seed) for name in kind.model_fields}
        close = difflib.get_close_matches(key, sorted(known - {key}), 1)
        return f"unknown setting {place}" + (f"; did you mean {close[0]}?" if close else "")
    message = error["msg"].removeprefix("Value error, ")
    return f"setting {place} = {error['input']!r}: {message}" if place else f"setting {message}"
