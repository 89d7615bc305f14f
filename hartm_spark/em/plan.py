"""How one level is trained. `training.planning` makes every choice; EM only reads them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hartm_spark.em.regularizers.terms import PhiTerm, Rule, Strength

StartKind = Literal["clusters", "groups", "random", "model"]


@dataclass(frozen=True)
class Shape:
    """How a level's topics hang under those of the level above."""

    edge_threshold: float | None = None  # the least ψ_ta of an edge. None takes the largest that connects all topics.
    min_children: int = 1
    single_parent: bool = False
    finds_second_parents: bool = True  # whether a child's words may give it further edges


@dataclass(frozen=True)
class LevelPlan:
    topics: int  # subject topics. An update may add some.
    background_topics: int  # further columns, after those
    start: StartKind  # clusters of a sample; groups that seeds or a shape require; noise; the old model's level
    sparse: bool  # the form of Φ and n_wt
    cells: float | None  # about how many a sparse Φ will keep
    kernel: str  # of the passes over the corpus. Work on the driver always uses the CPU.
    online: bool  # whether Φ is updated after each minibatch, and not once a pass
    passes: int  # the most
    least_passes: int  # Training does not count as converged before so many.
    tolerance: float  # It has converged once a pass lowers the perplexity by less than this share.
    document_passes: int
    document_tolerance: float
    rules: tuple[Rule, ...]  # the regularizers of Φ and Θ that are switched on
    phi_terms: tuple[PhiTerm, ...]  # those of Φ, bound to the vocabulary
    interlevel: Literal["phi", "theta"]  # R_3 or R_4
    parent_weight: float
    hierarchy_sparsing: Strength
    shape: Shape
    keeps_order: bool  # Regularizers name topics by their numbers, so those are not sorted afterwards.
    drops_dead: bool  # whether topics with almost no tokens are left out afterwards
    reasons: Mapping[str, str]  # by field, in words that follow "since"
    stops_early: bool = False  # whether an online level may stop in the middle of a pass
    attempts: int = 1  # how often a start from clusters seeks them. Several vote, and give each topic a stability.

    @property
    def selects_topics(self) -> bool:
        return any(rule.kind == "topic_selection" for rule in self.rules)
