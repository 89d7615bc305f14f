"""Validated settings. Each default stands here once; docs/settings.md explains the keys."""

import codecs
import difflib
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from hartm_spark.errors import InputError

MAX_TOPICS = 20_000

Format = Literal["jsonl", "json", "csv", "tsv", "parquet", "vw", "lines", "text", "uci", "mm", "bigartm", "table"]
Amount = Annotated[float, Field(ge=0, le=1e12)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share = Annotated[float, Field(gt=0, le=1)]


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int | dict) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def _shorthand(key: str) -> BeforeValidator:
    """Let a bare value stand for ``{key: value}``."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | BaseModel) else {} if value is None else {key: value}
    )


class Strength(_Strict):
    """A regularizer's strength: a scale-free share, or the paper's coefficient, which wins if both are given."""

    share: Amount = 0.0
    tau: Amount | None = None
    after: Annotated[int, Field(ge=0)] = 0

    def active(self, done: int) -> bool:
        """Whether it acts once `done` passes are over."""
        return done >= self.after and self.coefficient(1.0) > 0

    def coefficient(self, mass: float) -> float:
        """τ, given the mass that a share of 1 stands for."""
        return self.share * mass if self.tau is None else self.tau


Regularizer = Annotated[Strength, _shorthand("share")]


class Seed(_Strict):
    """What a user knows about a topic beforehand."""

    words: Names = ()
    documents: Names = ()


class Training(_Strict):
    """The keys that a level may override."""

    init: Literal["seeded", "random"] = "seeded"
    algorithm: Literal["auto", "offline", "online"] = "auto"
    passes: Count | None = None
    tolerance: Amount = 0.002
    document_passes: Count = 10
    document_tolerance: Annotated[float, Field(ge=0, le=0.1)] = 0.01
    parent_weight: Annotated[float, Field(gt=0, le=1e6)] = 0.5
    edge_threshold: Share | None = None
    background_topics: Annotated[int, Field(ge=0, le=100)] = 0
    seeds: dict[str, Annotated[Seed, _shorthand("words")]] = {}
    phi_smoothing: Regularizer = Strength(share=0.001)
    phi_sparsing: Regularizer = Strength()
    theta_smoothing: Regularizer = Strength()
    theta_sparsing: Regularizer = Strength()
    decorrelation: Regularizer = Strength(share=0.03)
    hierarchy_sparsing: Regularizer = Strength(share=0.03, after=1)


class LevelSettings(Training):
    topics: Annotated[int, Field(ge=1, le=MAX_TOPICS)]


class Limits(_Strict):
    """Which tokens of one modality enter the vocabulary. None leaves the choice to the collection."""

    min_df: Count | None = None
    max_df: Share | None = None
    max_words: Count | None = None


class ModalitySettings(Limits):
    weight: Annotated[float, Field(ge=0, le=1e6)] = 0.05
    coefficient: Annotated[float, Field(ge=0, le=1e6)] | None = None
    separator: str | None = None


class Settings(Training, Limits):
    # Reading
    format: Format | None = None
    encoding: str = "utf-8"
    quoting: bool = True
    id_column: str | None = None
    text_column: Annotated[Names, Field(min_length=1)] = ("text",)
    title_column: str | None = None
    date_column: str | None = None
    date_format: str | None = None
    keep_columns: Names = ()
    keep_text: bool = True
    modalities: dict[str, Annotated[ModalitySettings, _shorthand("weight")]] = {}
    vocabulary_file: str | None = None
    segmenter: Literal["zh", "ja"] | None = None
    bad_records: Literal["stop", "skip"] = "stop"
    # From tokens to words
    language: Names | None = None
    stop_words: Names = ()
    lemmatize: bool = False
    phrases: bool = True
    repeat_limit: Amount = 30
    # The run
    levels: Annotated[tuple[Annotated[LevelSettings, _shorthand("topics")], ...], BeforeValidator(_as_list)] = ()
    holdout: Annotated[float, Field(ge=0, le=0.5)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    device: Literal["cpu"] = "cpu"
    partitions: Annotated[int, Field(ge=1, le=100_000)] | None = None

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError("Python knows no such text encoding") from None
        return codecs.lookup(name).name

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        sizes = [level.topics for level in self.levels]
        if any(lower <= upper for upper, lower in pairwise(sizes)):
            raise ValueError(f"levels: each level needs more topics than the one above it, but they are {sizes}")
        for level in map(self.resolve, self.levels):
            if len(level.seeds) > level.topics:
                raise ValueError(f"seeds: {len(level.seeds)} seeded topics do not fit a level of {level.topics}")
        return self

    def resolve(self, level: LevelSettings) -> LevelSettings:
        """Fill in what a level leaves to the top-level keys."""
        inherited = {key: getattr(self, key) for key in Training.model_fields if key not in level.model_fields_set}
        return level.model_copy(update=inherited)

    def reading(self) -> dict[str, Any]:
        """The chosen keys that say what a document is. Later runs on the same model or corpus start from them."""
        keys = {"id_column", "text_column", "title_column", "date_column", "date_format", "keep_text", "segmenter"}
        keys |= {"modalities", "language", "stop_words", "lemmatize", "phrases", *Limits.model_fields}
        return self.model_dump(mode="json", include=keys, exclude_unset=True)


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
            value = _merge_levels(list(_as_list(old) or ()), value)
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
        known = {name for kind in (Settings, ModalitySettings, Strength, Seed) for name in kind.model_fields}
        close = difflib.get_close_matches(key, sorted(known - {key}), 1)
        return f"unknown setting {place}" + (f"; did you mean {close[0]}?" if close else "")
    message = error["msg"].removeprefix("Value error, ")
    return f"setting {place} = {error['input']!r}: {message}" if place else f"setting {message}"
