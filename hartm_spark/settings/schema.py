"""The keys and their limits. Each default stands here once; docs/settings.md explains the keys."""

import codecs
import os
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    JsonValue,
    PlainSerializer,
    field_validator,
    model_validator,
)

from hartm_spark.settings.encoder_files import EncoderFiles

MAX_TOPICS = 20_000
MAX_WEIGHT = 1e6

Format = Literal[
    "jsonl", "json", "csv", "tsv", "excel", "parquet", "arrow", "vw", "lines", "text", "mallet", "wikiextractor", "wos",
    "pubmed", "ris", "uci", "mm", "bigartm", "table",
]  # fmt: skip
Amount = Annotated[float, Field(ge=0, le=1e12)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share = Annotated[float, Field(gt=0, le=1)]


def as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int | float | dict) else value


Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
# A user gives a name or a folder. A workflow puts the encoder's files in its place before it reads.
Encoder = Annotated[
    str | InstanceOf[EncoderFiles],
    BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
    PlainSerializer(str, when_used="json"),
]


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


def _as_weights(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(as_list(value), 1)


def _as_class_path(value: Any) -> Any:
    return f"{value.__module__}:{value.__qualname__}" if isinstance(value, type) else value


Kind = Literal[
    "phi_smoothing", "phi_sparsing", "theta_smoothing", "theta_sparsing", "decorrelation", "topic_selection", "labels",
    "specified_sparsity", "coherence", "biterms", "time_smoothness", "graph", "custom",
]  # fmt: skip
_OF_THETA = ("theta_smoothing", "theta_sparsing", "topic_selection")
_NEEDS = {"specified_sparsity": ("keep",), "time_smoothness": ("modalities",), "graph": ("modalities", "edges")}
_NEEDS |= {"custom": ("python",)}
_TAKEN_BY = {
    "words": ("phi_smoothing", "phi_sparsing", "labels"), "keep": ("specified_sparsity",), "edges": ("graph",),
    "python": ("custom",), "options": ("custom",),
}  # fmt: skip


class Rule(Strength):
    """An entry of `regularizers`: any regularizer, on chosen topics and modalities."""

    kind: Kind
    topics: Annotated[dict[Count, Amount], BeforeValidator(_as_weights)] = {}
    modalities: Names = ()
    words: Annotated[dict[str, Amount], BeforeValidator(_as_weights)] = {}
    keep: Count | None = None
    edges: str | None = None
    python: Annotated[str | None, BeforeValidator(_as_class_path)] = None
    options: dict[str, JsonValue] = {}

    @property
    def of_theta(self) -> bool:
        return self.kind in _OF_THETA

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.tau is None and "share" not in self.model_fields_set:
            raise ValueError(f"{self.kind} needs a share or a tau")
        if missing := [key for key in _NEEDS.get(self.kind, ()) if not getattr(self, key)]:
            raise ValueError(f"{self.kind} needs {missing[0]}")
        unused = [key for key, kinds in _TAKEN_BY.items() if getattr(self, key) and self.kind not in kinds]
        if unused := unused + ["modalities"] * bool(self.modalities and self.of_theta):
            raise ValueError(f"{self.kind} takes no {unused[0]}")
        if any(weights and not any(weights.values()) for weights in (self.topics, self.words)):
            raise ValueError("its weights are all 0")
        return self


def _as_seeds(value: Any) -> Any:
    """Let a list stand for a map. Each item is a bare name, or a map of its own."""
    if isinstance(value, dict):
        return value
    if not isinstance(items := as_list(value or ()), list | tuple):
        return value
    seeds: dict[Any, Any] = {}
    for item in items:
        seeds |= item if isinstance(item, dict) else {str(item): None}
    return seeds


class Seed(_Strict):
    """What a user knows about a topic beforehand."""

    words: Names = ()
    documents: Names = ()
    children: "Seeds" = {}


Seeds = Annotated[
    dict[Annotated[str, Field(pattern=r"\S")], Annotated[Seed, _shorthand("words")]], BeforeValidator(_as_seeds)
]
SeedPath = tuple[str, ...]
"""The names of a seed's ancestors, and then its own."""
Seed.model_rebuild()


def topics_needed(seeds: Collection[SeedPath], parents: int, min_children: int) -> int:
    """The fewest topics of a level that holds these seeds, and gives each of its parents enough children."""
    families = Counter(path[:-1] for path in seeds if len(path) > 1)
    lacking = sum(max(min_children - children, 0) for children in families.values())
    return max(len(seeds), families.total() + lacking + (parents - len(families)) * min_children)


class Training(_Strict):
    """The keys that a level may override."""

    init: Literal["seeded", "random"] = "seeded"
    algorithm: Literal["auto", "offline", "online"] = "auto"
    passes: Count | None = None
    tolerance: Amount = 0.002
    document_passes: Count = 10
    document_tolerance: Annotated[float, Field(ge=0, le=0.1)] = 0.01
    interlevel: Literal["phi", "theta"] = "phi"
    parent_weight: Annotated[float, Field(gt=0, le=1e6)] = 0.5
    edge_threshold: Share | None = None
    background_topics: Annotated[int, Field(ge=0, le=100)] = 0
    seeds: Seeds = {}
    single_parent: bool = False
    min_children: Count = 1
    phi_smoothing: Regularizer = Strength(share=0.001)
    phi_sparsing: Regularizer = Strength()
    theta_smoothing: Regularizer = Strength()
    theta_sparsing: Regularizer = Strength()
    decorrelation: Regularizer = Strength(share=0.1)
    hierarchy_sparsing: Regularizer = Strength(share=0.03, after=1)
    regularizers: Annotated[tuple[Rule, ...], BeforeValidator(as_list)] = ()

    def strengths(self) -> dict[str, Strength]:
        """The regularizers that have keys of their own."""
        return {key: value for key, value in self if isinstance(value, Strength)}

    def rules(self) -> list[Rule]:
        """Every regularizer of Φ and Θ that is switched on."""
        keyed = {key: value for key, value in self.strengths().items() if key != "hierarchy_sparsing"}
        rules = [*(Rule(kind=key, **dict(value)) for key, value in keyed.items()), *self.regularizers]  # type: ignore[arg-type]
        return [rule for rule in rules if rule.coefficient(1.0)]


class LevelSettings(Training):
    topics: Annotated[int, Field(ge=1, le=MAX_TOPICS)]


class Limits(_Strict):
    """Which tokens of one modality enter the vocabulary. None leaves the choice to the collection."""

    min_df: Count | None = None
    max_df: Share | None = None
    max_words: Count | None = None


class ModalitySettings(Limits):
    weight: Annotated[float, Field(ge=0, le=1e6)] | None = None
    coefficient: Annotated[float, Field(ge=0, le=1e6)] | None = None
    separator: str | None = None
    language: Names = ()  # With one, the column is running text.

    @property
    def share(self) -> float:
        return self.weight if self.weight is not None else 1.0 if self.language else 0.05


class Settings(Training, Limits):
    # Reading
    format: Format | None = None
    encoding: str = "utf-8"
    quoting: bool = True
    id_column: str | None = None
    text_column: Annotated[Names, Field(min_length=1)] = ("text",)
    title_column: str | None = None
    count_titles: bool = True
    date_column: str | None = None
    date_format: str | None = None
    weight_column: str | None = None
    embedding_column: str | None = None
    embedding_model: Encoder | None = None
    input_weights: Annotated[tuple[Annotated[float, Field(ge=0, le=MAX_WEIGHT)], ...], BeforeValidator(as_list)] = ()
    keep_columns: Names = ()
    keep_text: bool | Literal["full"] = True
    modalities: dict[str, Annotated[ModalitySettings, _shorthand("weight")]] = {}
    vocabulary_file: str | None = None
    segmenter: Literal["zh", "ja", "th"] | None = None
    tokenizer: Annotated[int, Field(ge=1, le=2)] = 2
    bad_records: Literal["stop", "skip"] = "stop"
    # From tokens to words
    language: Names | None = None
    stop_words: Names = ()
    lemmatize: bool = False
    phrases: bool = True
    drop_boilerplate: bool = True
    passage_length: Annotated[int, Field(ge=10, le=10**6)] | None = None
    repeat_limit: Amount = 30
    local_weight: Literal["frequency", "binary", "sqrt", "log", "max"] | None = None
    global_weight: Literal["none", "l2", "gfidf", "idf", "entropy"] | None = None
    # The run
    model: Literal["hartm", "plsa", "lda", "pachinko", "lsi"] = "hartm"
    levels: Annotated[tuple[Annotated[LevelSettings, _shorthand("topics")], ...], BeforeValidator(as_list)] = ()
    seed_column: str | None = None
    holdout: Annotated[float, Field(ge=0, le=0.5)] | None = None
    report_title: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    engine: Literal["auto", "memory", "spark"] = "auto"
    device: Literal["cpu", "cuda"] = "cpu"
    partitions: Annotated[int, Field(ge=1, le=100_000)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _keeps_the_seed_column(cls, given: Any) -> Any:
        """Training reads the labels from the columns that documents carry."""
        if isinstance(given, dict) and isinstance(column := given.get("seed_column"), str):
            kept = as_list(given.get("keep_columns") or ())
            return given if column in kept else given | {"keep_columns": [*kept, column]}
        return given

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
        self._has_room_for_seeds_and_shape()
        for level in map(self.resolve, self.levels):
            if (last := max((max(rule.topics, default=0) for rule in level.regularizers), default=0)) > level.topics:
                raise ValueError(f"regularizers: a level of {level.topics} topics has no topic {last}")
        if self.model != "hartm":
            self._suits_a_classic()
        return self

    def _has_room_for_seeds_and_shape(self) -> None:
        seeded = self.seeds_by_level()
        depth = len(self.levels) if self.model == "hartm" else 1
        if depth and any(seeded[depth:]):
            raise ValueError(f"seeds: their children make {len(seeded)} levels, but the model has {depth}")
        parents = 0
        for level, seeds in zip(map(self.resolve, self.levels), seeded, strict=False):
            if len(seeds) > level.topics:
                raise ValueError(f"seeds: {len(seeds)} seeded topics do not fit a level of {level.topics}")
            if (needed := topics_needed(seeds, parents, level.min_children)) > level.topics:
                raise ValueError(
                    f"{'min_children' if level.min_children > 1 else 'seeds'}: the {parents} topics above a level of "
                    f"{level.topics} need {level.min_children} or more children each, which takes {needed} topics"
                )
            parents = level.topics

    def seeds_by_level(self) -> list[dict[SeedPath, Seed]]:
        """Each level's seeds: the children of those above, and then its own. A repeated seed is under its namesake."""
        own = [self.resolve(level).seeds for level in self.levels] or [self.seeds]
        levels: list[dict[SeedPath, Seed]] = []
        above: dict[SeedPath, Seed] = {}
        while own or any(seed.children for seed in above.values()):
            seeds = {(*path, name): child for path, seed in above.items() for name, child in seed.children.items()}
            namesakes = {path[-1]: path for path in above}
            for name, seed in (own.pop(0) if own else {}).items():
                seeds[*namesakes.get(name, ()), name] = seed
            levels.append(above := seeds)
        return levels

    @property
    def embedded(self) -> bool:
        """Whether documents get vectors from outside: from a column, an encoder, or the encoder for empty cells."""
        return bool(self.embedding_column or self.embedding_model)

    def _suits_a_classic(self) -> None:
        if self.embedded and self.model != "plsa":
            raise ValueError(f"embedding_column and embedding_model do not apply to model={self.model}")
        depth = 2 if self.model == "pachinko" else 1
        if self.levels and len(self.levels) != depth:
            raise ValueError(f"levels: model={self.model} takes {'two sizes' if depth == 2 else 'one size'}")
        foreign = {*self.strengths(), "regularizers", "background_topics", "seeds", "seed_column", "single_parent"}
        for layer in (self, *self.levels) if self.model != "plsa" else ():
            if given := [key for key in sorted(foreign & layer.model_fields_set) if _is_on(getattr(layer, key))]:
                raise ValueError(f"{given[0]}: it does not apply to model={self.model}")
            if layer.min_children > 1:
                raise ValueError(f"min_children: it does not apply to model={self.model}")
            if layer.algorithm == "online":
                raise ValueError(f"algorithm: model={self.model} is trained offline")

    @property
    def term_weights(self) -> tuple[str, str]:
        """Local and global. LSI needs weights; the others count tokens."""
        local, overall = ("log", "entropy") if self.model == "lsi" else ("frequency", "none")
        return self.local_weight or local, self.global_weight or overall

    @property
    def languages(self) -> tuple[str, ...]:
        """All that are named."""
        return (*(self.language or ()), *(name for one in self.modalities.values() for name in one.language))

    @property
    def other_texts(self) -> list[str]:
        """The modalities that are running text."""
        return [name for name, one in self.modalities.items() if one.language and name != self.text_column[0]]

    def resolve(self, level: LevelSettings) -> LevelSettings:
        """Fill in what a level leaves to the top-level keys."""
        inherited = {key: getattr(self, key) for key in Training.model_fields if key not in level.model_fields_set}
        if self.model != "hartm":  # A classic model has only the regularizers that were asked for.
            inherited |= dict.fromkeys((inherited.keys() & self.strengths()) - self.model_fields_set, Strength())
        if self.model not in ("hartm", "plsa"):
            inherited["algorithm"] = "offline"
        if "seeds" in inherited and self.levels and level.topics > self.levels[0].topics:
            nested = any(seed.children for seed in self.seeds.values())
            inherited["seeds"] = {} if nested else self.seeds  # A nested taxonomy starts once, at the top.
        return level.model_copy(update=inherited)

    def reading(self) -> dict[str, Any]:
        """The chosen keys that say what a document is. Later runs on the same model or corpus start from them."""
        chosen = self.model_dump(mode="json", include=READING_KEYS, exclude_unset=True) | {"tokenizer": self.tokenizer}
        return chosen | {"embedding_model": self.embedding_model} if self.embedding_model else chosen


READING_KEYS = {
    "count_titles",
    "id_column", "text_column", "title_column", "date_column", "date_format", "keep_text", "segmenter", "modalities",
    "language", "stop_words", "lemmatize", "phrases", "tokenizer", "drop_boilerplate", "passage_length",
    "embedding_column", "embedding_model", *Limits.model_fields,
}  # fmt: skip
"""The only keys that a stored folder may set for a run. None of them names a file or code.

A stored `embedding_model` is only a label, for the copy of the encoder that the folder holds.
"""


def _is_on(value: Any) -> bool:
    return bool(value.coefficient(1.0) if isinstance(value, Strength) else value)
