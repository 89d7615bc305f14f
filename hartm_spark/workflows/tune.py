"""Search the regularizers' strengths with Optuna, reading and encoding the documents once."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from hartm_spark.corpus.copies.counts import with_copies_discounted
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Corpus, Layout
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.settings import parse_settings
from hartm_spark.text.extras import optional
from hartm_spark.training import hierarchy as training
from hartm_spark.training.progress import Progress
from hartm_spark.workflows.evaluate import score, with_label
from hartm_spark.workflows.request import Request, reading
from hartm_spark.workflows.training_run import to_learn_from

log = logging.getLogger(__name__)

# The lowest and highest value of each, searched on a log scale.
_SPACE = {
    "parent_weight": (0.03, 3.0),
    "hierarchy_sparsing": (0.003, 0.5),
    "decorrelation": (0.001, 0.3),
    "phi_smoothing": (0.0003, 0.1),
    "phi_sparsing": (0.0003, 0.1),
    "theta_smoothing": (0.001, 0.5),
}
OBJECTIVES: dict[str, Callable[[dict[str, Any]], float]] = {
    "quality": lambda level: level["npmi"] - 0.25 * (1 - level["diversity"]),
    "npmi": lambda level: level["npmi"],
    "nmi": lambda level: level.get("nmi", 0.0),
    "perplexity": lambda level: -level["held_out_perplexity"],
}
"""Each is averaged over the levels; higher is better."""


def tune(request: Request, objective: str, trials: int, label_column: str | None) -> dict[str, Any]:
    """The best settings found. The first trial is the settings as given, and keys that the user set stay fixed."""
    if objective not in OBJECTIVES:
        raise InputError(f"no objective {objective!r}", cure=f"choose from {listing(OBJECTIVES)}")
    if objective == "nmi" and not label_column:
        raise InputError(Message(Option("objective", "nmi"), " needs ", Option("label_column")))
    if (kind := request.settings.model) not in ("hartm", "plsa"):
        raise InputError(f"tune searches the strengths of regularizers, and model={kind} has none")
    optuna = optional("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with reading(with_label(request, label_column), name="tune") as read:
        collection, settings = read.documents, read.settings
        learnt_from = to_learn_from(read)
        pipeline = fit_pipeline(learnt_from, settings, whole=collection)
        learnt_from = to_learn_from(read.with_copies(pipeline))
        pipeline = with_copies_discounted(pipeline, learnt_from)
        reused = _EncodedOnce(learnt_from)
        space = {key: bounds for key, bounds in _SPACE.items() if key not in settings.model_fields_set}
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=settings.seed % 2**32)
        )
        fixed = settings.model_dump(mode="json", exclude_unset=True)
        best = (-np.inf, dict[str, float]())  # a score and its settings
        for number in range(trials):
            trial = study.ask() if number else None
            chosen = (
                {key: float(f"{trial.suggest_float(key, *space[key], log=True):.2g}") for key in space} if trial else {}
            )
            logging.disable(logging.WARNING if number else logging.NOTSET)  # Every trial would say the same.
            try:
                model = training.train(reused, parse_settings(fixed, chosen), Progress(), pipeline).model
            finally:
                logging.disable(logging.NOTSET)
            fixed["levels"] = fixed.get("levels") or [len(level.psi) for level in model.levels]
            levels = score(model, collection, label_column)["levels"]
            for scores, level in zip(levels, model.levels, strict=True):
                scores["held_out_perplexity"] = level.history[-1]["held_out_perplexity"]
                if objective == "perplexity" and not scores["held_out_perplexity"]:
                    cause = Message(Option("objective", objective), " needs held-out documents")
                    raise InputError(cause, cure=Option("holdout", 0.1))
            value = float(np.mean([OBJECTIVES[objective](scores) for scores in levels]))
            if trial:
                study.tell(trial, value)
            log.info(
                "Trial %d of %d: %s %.4g with %s",
                number + 1,
                trials,
                objective,
                abs(value) if objective == "perplexity" else value,
                chosen or "the settings as given",
            )
            best = max(best, (value, chosen), key=lambda pair: pair[0])
    given = request.settings.model_dump(mode="json", exclude_unset=True)
    return given | {"levels": fixed["levels"]} | best[1]


class _EncodedOnce:
    """A collection whose encoded batches serve every trial."""

    def __init__(self, collection: Documents) -> None:
        self._collection, self._corpora = collection, dict[Layout, Corpus]()
        self.census, self.tally, self.check_memory = collection.census, collection.tally, collection.check_memory
        self.gather, self.for_sample = collection.gather, collection.for_sample

    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus:
        if layout not in self._corpora:
            self._corpora[layout] = self._collection.encode(pipeline, layout)
        return self._corpora[layout]
