"""The keys that say how one level is trained, with its regularizers and its seeds."""
# ruff: noqa: RUF012
# pydantic copies a field's default, so it may be mutable.

from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from hartm_spark.settings.values import Amount, Count, Names, Share, Strict, as_list, shorthand

MAX_TOPICS = 20_000


class Strength(Strict):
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


Regularizer = Annotated[Strength, shorthand("share")]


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


class Seed(Strict):
    """What a user knows about a topic beforehand."""

    words: Names = ()
    documents: Names = ()
    children: "Seeds" = {}


Seeds = Annotated[
    dict[Annotated[str, Field(pattern=r"\S")], Annotated[Seed, shorthand("words")]], BeforeValidator(_as_seeds)
]
SeedPath = tuple[str, ...]
"""The names of a seed's ancestors, and then its own."""
Seed.model_rebuild()


def topics_needed(seeds: Collection[SeedPath], parents: int, min_children: int) -> int:
    """The fewest topics of a level that holds these seeds, and gives each of its parents enough children."""
    families = Counter(path[:-1] for path in seeds if len(path) > 1)
    lacking = sum(max(min_children - children, 0) for children in families.values())
    return max(len(seeds), families.total() + lacking + (parents - len(families)) * min_children)


class Training(Strict):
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
