"""Turn a user's seed words and labelled documents into word distributions."""

import logging
from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.census import tally_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import Tallies, everything
from hartm_spark.errors import InputError, listing
from hartm_spark.settings import LevelSettings
from hartm_spark.text.tokens import TokenBatch

log = logging.getLogger(__name__)


def seed_distributions(collection: Tallies, pipeline: Pipeline, settings: LevelSettings) -> np.ndarray:
    """Words x seeds, over the main modality."""
    seeds = np.zeros((len(pipeline), len(settings.seeds)), np.float32)
    ids = frozenset(name for seed in settings.seeds.values() for name in seed.documents)
    found = collection.tally(partial(_words_of, pipeline=pipeline, ids=ids), everything) if ids else None
    documents: dict[str, list[int]] = {}
    for row in found.to_pylist() if found else ():
        documents.setdefault(row["modality"], []).append(int(row["token"]))
    rarity = np.log(1 + collection.census.documents / np.maximum(pipeline.vocabulary["documents"].to_numpy(), 1))

    for column, (name, seed) in zip(seeds.T, settings.seeds.items(), strict=True):
        if missing := [document for document in seed.documents if document not in documents]:
            raise InputError(f"seeds.{name}: no document with known words has the id {listing(missing)}")
        for document in seed.documents:
            rows = documents[document]
            column[rows] += rarity[rows] / rarity[rows].sum() / len(seed.documents)
        words = {word: pipeline.row_of(word, pipeline.main) for word in seed.words}
        rows = [row for row in words.values() if row is not None]
        column[rows] += 1 / max(len(rows), 1)
        if not column.any():
            raise InputError(f"seeds.{name}: none of its words is in the vocabulary ({listing(seed.words)})")
        if len(rows) < len(words):
            log.warning("seeds.%s: not in the vocabulary: %s", name, listing(w for w in words if words[w] is None))
        column /= column.sum()
    return seeds


def _words_of(batch: TokenBatch, pipeline: Pipeline, ids: frozenset[str]) -> Iterable[pa.Table]:
    """Tally each wanted document's rows of Φ, under the document's id."""
    wanted = [(row, name) for row, name in enumerate(batch.columns["id"].to_pylist()) if name in ids]
    counts = pipeline.count(batch)[:, pipeline.main.rows] if wanted else None
    for row, name in wanted:
        words = counts[[row]].indices  # type: ignore[index]
        yield tally_of(name, pa.table({"token": words, "count": np.ones(len(words)), "documents": np.ones(len(words))}))
