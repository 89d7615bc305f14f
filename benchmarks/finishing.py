"""Time the work after the last pass, on a made-up model: agreement, names, diagnosis, scores and the report.

    python -m benchmarks.finishing [--words 20000] [--levels 50 2000]

The digests are of each step's result, so two versions can be seen to give the same.
"""

import argparse
import hashlib
import time
from collections.abc import Callable
from itertools import islice, product
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from benchmarks.common import table
from hartm_spark.analysis.diagnosis import diagnose
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.scores import structure_scores
from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.em.level import Trained
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import Inference
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.settings import LevelSettings, parse_settings
from hartm_spark.training.agreement import with_agreement
from hartm_spark.training.assembly import assemble
from hartm_spark.workflows.models import report

_TOKENS = 1e8
_TOPIC_WORDS = 300  # that a topic draws from its parent's, and again from the whole vocabulary


def made_up_tokens(words: int, random: np.random.Generator) -> list[str]:
    """Words of three syllables. One token in ten is a plural, and one in ten a phrase."""
    syllables = ["".join(pair) for pair in product("bdfgklmnprtvz", "aeiou")]
    stems = ["".join(parts) for parts in islice(product(syllables, repeat=3), 0, 2 * words, 2)]
    tokens = random.permutation(stems).tolist()
    for row in range(0, len(tokens) - 9, 10):
        tokens[row + 8] = f"{tokens[row]}s"
        tokens[row + 9] = f"{tokens[row + 1]} {tokens[row + 2]}"
    return tokens


def made_up_counts(parents: np.ndarray, homes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """n_wt, (words, topics): each topic has words of its parent, words of its own, and a little of every word."""
    words = len(parents)
    n_wt = random.random((words, len(homes)), np.float32) * np.float32(1e-6)
    zipf = 1 / np.arange(2, _TOPIC_WORDS + 2)
    for topic, home in enumerate(homes):
        n_wt[random.choice(words, _TOPIC_WORDS, p=parents[:, home] / parents[:, home].sum()), topic] += zipf
        n_wt[random.choice(words, _TOPIC_WORDS), topic] += zipf
    return n_wt * np.float32(_TOKENS / n_wt.sum(dtype=np.float64))


def made_up_model(words: int, plans: list[LevelSettings]) -> Hierarchy:
    random = np.random.default_rng(1)
    counts = (_TOKENS / 10 / np.arange(10, words + 10)).round()
    columns = {"modality": ["text"] * words, "token": made_up_tokens(words, random), "count": counts}
    vocabulary = pa.table(columns | {"documents": (counts / 2).astype(np.int64)})
    pipeline = Pipeline(vocabulary, (Modality("text", 0, words),), running_text=True, phrases=True)
    levels: list[LevelState] = []
    parents = counts[:, None]
    for plan in plans:
        homes = np.arange(plan.topics) % parents.shape[1]
        n_wt = made_up_counts(parents, homes, random)
        inference = Inference(normalize(n_wt.copy()), pipeline.kappa, np.zeros(plan.topics, np.float32), 10, 0.0)
        psi = normalize(np.eye(parents.shape[1])[homes] + 1e-6)
        levels.append(assemble(pipeline, plan, Trained(inference, n_wt, psi, []), levels[-1] if levels else None))
        parents = levels[-1].n_wt.astype(np.float64)
    return Hierarchy(pipeline, levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--words", type=int, default=20_000)
    parser.add_argument("--levels", type=int, nargs="+", default=[50, 2000])
    args = parser.parse_args()
    settings = parse_settings({"levels": args.levels})
    plans = [settings.resolve(level) for level in settings.levels]
    rows = []

    def timed(name: str, work: Callable[[], Any]) -> Any:
        started = time.process_time()
        result = work()
        seconds = time.process_time() - started
        shown = result
        if isinstance(result, Hierarchy):
            shown = [(level.topics, level.psi.tolist(), level.parents.tolist()) for level in result.levels]
        rows.append((name, seconds, hashlib.sha256(repr(shown).encode()).hexdigest()[:12]))
        return result

    with threadpool_limits(1):
        trained = made_up_model(args.words, plans)
        trained.pipeline.tokenize.terms(["compiled once, and not timed"])
        agreed = timed("Agreement", lambda: with_agreement(trained, plans))
        model = timed("Names", lambda: with_names(agreed))
        timed("Diagnosis", lambda: list(diagnose(model, ())))
        timed("Scores", lambda: structure_scores(model))
        timed("Report", lambda: report(model, None, name="made up"))
    table(("Step", "Processor seconds", "Digest"), *rows, ("All", sum(row[1] for row in rows), ""))


if __name__ == "__main__":
    main()
