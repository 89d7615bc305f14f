"""A model's vocabulary, grown by the words of new documents."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.census import TALLY, Census, Tallies, tally_of
from hartm_spark.corpus.copies.counts import with_copies_discounted
from hartm_spark.corpus.limits import MAX_VOCABULARY, TEXT_WORDS, TokenFilter
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.rare_words import RareWords, token_hashes
from hartm_spark.corpus.vocabulary import Fitted, fit_vocabulary
from hartm_spark.corpus.weighting import global_weights
from hartm_spark.em.matrices import Matrix, SparseMatrix, part
from hartm_spark.em.topic_sums import normalized
from hartm_spark.errors import InputError, NothingToLearnError, listing
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.memory import RARE_WORDS
from hartm_spark.settings import Limits, Settings
from hartm_spark.text.tokens import TokenBatch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grown:
    pipeline: Pipeline  # its vocabulary counts the new documents alone
    origin: np.ndarray  # each row's row in the old model, or -1
    rare: RareWords = field(default_factory=RareWords)  # the old model's
    left_out: pa.Table = field(default_factory=TALLY.empty_table)  # a tally of what is to join them

    def carried(self, old: np.ndarray) -> np.ndarray:
        """An array with a row per old word, as one with a row per word of this vocabulary."""
        rows = old.take(self.origin, 0)
        rows[self.origin < 0] = 0
        return rows

    def carried_matrix(self, old: Matrix) -> Matrix:
        """`carried`, for Φ or n_wt in either form. The result shares no memory with `old`."""
        if isinstance(old, np.ndarray):
            return self.carried(old)
        known = np.flatnonzero(self.origin >= 0)
        new_rows = np.full(len(old), -1, np.int32)
        new_rows[self.origin[known]] = known
        words = new_rows[old.own.indices]
        values = np.where(words < 0, np.float32(0), old.own.data)  # Zeros, those of dropped words, are then removed.
        own = sp.csc_array((values, np.maximum(words, 0), old.own.indptr.copy()), (len(self.origin), old.shape[1]))
        own.eliminate_zeros()
        return SparseMatrix.of(own, self.carried(old.floor))

    def with_old_counts(self, old: Pipeline) -> Pipeline:
        """The pipeline with the counts of all runs, also from before a word had a row."""
        vocabulary = self.pipeline.vocabulary
        rare = self.rare.counts_of(token_hashes(vocabulary, old.caseless))
        sums = (
            self.carried(old.vocabulary[name].to_numpy()) + before + vocabulary[name].to_numpy()
            for name, before in zip(("count", "documents"), rare, strict=True)
        )
        return _recounted(self.pipeline, *sums)

    def rare_words(self) -> RareWords:
        """What the new model remembers of the tokens that have no row."""
        return self.rare.plus(self.left_out, self.pipeline.caseless, self.pipeline.vocabulary)


def grow(
    model: Hierarchy, old_n_w: np.ndarray, collection: Tallies, settings: Settings, whole: Tallies | None
) -> Grown:
    """Old words keep their order and new ones follow them. Over the limit, the least used go, by faded count.

    If the collection holds passages, `whole` holds their documents.
    """
    old = model.pipeline
    rare = RareWords(model.memory[RARE_WORDS]) if RARE_WORDS in model.memory else RareWords()
    growth = 1 + model.record.counted / (whole or collection).census.documents
    found, seen = _proposed(old, collection, settings, whole)
    found = _admitted(found, rare, _scaled(collection.census, growth), settings)
    parts, origins = [], []
    for modality in old.modalities:
        offered = found.vocabulary.filter(pc.field("modality") == modality.name)
        added = offered.filter(old.rows_of(offered["token"].combine_chunks(), modality) < 0)
        parts += [old.vocabulary[modality.rows], added]
        origins += [np.arange(modality.start, modality.stop), np.full(len(added), -1)]
    lemmas = {form: lemma for form, lemma in found.lemmas.items() if form not in old.rows[old.main.name]}
    both = replace(
        old,
        lemmas=lemmas | old.lemmas,
        boilerplate=old.boilerplate | found.boilerplate,
        spoken=found.spoken if old.spoken.languages else old.spoken,
        forms=old.forms | {token: form for token, form in found.forms.items() if token not in old.rows[old.main.name]},
        modifiers=tuple(sorted({*old.modifiers, *found.modifiers})),
        correspondents=tuple(sorted({*old.correspondents, *found.correspondents})),
    )
    union = _with_words(both, pa.concat_tables(parts))

    tally = collection.tally(partial(_count_rows, pipeline=union), pa.Table.combine_chunks)
    rows = tally["token"].cast(pa.int64()).to_numpy()
    if not (rows < union.main.stop).any():
        cause = f"the new documents hold no words of {old.main.name!r} that the model knows or could learn"
        raise NothingToLearnError(cause)
    count, documents = np.zeros(len(union)), np.zeros(len(union), np.int64)
    count[rows], documents[rows] = tally["count"].to_numpy(), tally["documents"].to_numpy()
    grown = Grown(with_copies_discounted(_recounted(union, count, documents), collection), np.concatenate(origins))
    count = grown.pipeline.vocabulary["count"].to_numpy()

    use, kept = grown.carried(old_n_w) + count, []
    for before, modality in zip(old.modalities, union.modalities, strict=True):
        is_main = modality is union.main
        limits = settings if is_main else settings.modalities.get(modality.name, Limits())
        default = max(TEXT_WORDS, before.stop - before.start) if is_main and old.running_text else MAX_VOCABULARY
        most_used = np.argsort(-use[modality.rows], kind="stable")[: limits.max_words or default]
        kept.append(modality.start + np.sort(most_used))
    rows = np.concatenate(kept)
    # A word that loses its row takes its old counts along. `seen` has its new ones.
    gone = np.setdiff1d(np.arange(len(old)), grown.origin[rows])
    left_out = pa.concat_tables([seen, old.vocabulary.take(gone)])
    grown = Grown(_with_words(union, grown.pipeline.vocabulary.take(rows)), grown.origin[rows], rare, left_out)
    if old.global_weights is None:
        return grown
    # An old word keeps its weight, since its old counts carry it.
    weights = np.maximum(global_weights(collection, grown.pipeline, old.global_weight)[0], 0)
    weights = np.where(grown.origin < 0, weights, old.global_weights[grown.origin])
    return replace(grown, pipeline=replace(grown.pipeline, global_weights=weights))


def with_rare_words(model: Hierarchy, rare: RareWords) -> Hierarchy:
    """A private model remembers none, since a hash confirms a guess."""
    memory = {name: table for name, table in model.memory.items() if name != RARE_WORDS}
    if len(rare.table) and model.reading.get("keep_text", True):
        memory[RARE_WORDS] = rare.table
    return replace(model, memory=memory)


def on_shared_words(model: Hierarchy, other: Pipeline) -> Hierarchy:
    """The model, for scoring, with only the words that another version knows too. Rare new words raise perplexity."""
    ours = model.pipeline
    shared = [
        pc.is_in(ours.tokens(one), other.tokens(other.modality(one.name))).to_numpy(zero_copy_only=False)
        for one in ours.modalities
    ]
    return with_rows(model, np.flatnonzero(np.concatenate(shared)))


def with_rows(model: Hierarchy, rows: np.ndarray) -> Hierarchy:
    """The model with only these rows of Φ, which are in ascending order."""
    ours = model.pipeline
    pipeline = _with_words(ours, ours.vocabulary.take(rows))
    if ours.global_weights is not None:
        pipeline = replace(pipeline, global_weights=ours.global_weights[rows])

    def narrowed(level: LevelState) -> LevelState:
        phi = normalized(part(level.inference.phi, rows), [modality.rows for modality in pipeline.modalities])
        inference = replace(level.inference, phi=phi, kappa=pipeline.kappa)
        classifier = level.classifier and level.classifier.on_words(rows, len(ours))
        return replace(level, inference=inference, n_wt=part(level.n_wt, rows), classifier=classifier)

    return replace(model.with_levels(narrowed), pipeline=pipeline)


def _proposed(old: Pipeline, collection: Tallies, settings: Settings, whole: Tallies | None) -> Fitted:
    """The words of the new documents, however rare or common, under the model's own text settings."""
    present = collection.census.named(old.main.name)
    if foreign := [name for name in present if name not in old.rows]:
        log.warning("An update cannot add a modality, so these are left out: %s", listing(foreign))
    unlimited = {"min_df": 1, "max_df": None}
    modalities = {
        name: one.model_copy(update=unlimited) for name, one in settings.modalities.items() if name in present
    }
    own = unlimited | {
        "text_column": (old.main.name,),
        "modalities": modalities,
        "stop_words": (*old.stop_words, *settings.stop_words),
        "phrases": old.phrases,
    }
    try:
        return fit_vocabulary(collection, settings.model_copy(update=own), whole, old)
    except InputError as error:  # A few documents may have no word that passes the limits, yet use known ones.
        log.warning("No new words are learnt: %s", error)
        return Fitted(old, TALLY.empty_table())


def _scaled(census: Census, factor: float) -> Census:
    return replace(census, documents=round(census.documents * factor), entries=round(census.entries * factor))


def _admitted(found: Pipeline, rare: RareWords, everything: Census, settings: Settings) -> Pipeline:
    """Only the tokens that pass `min_df` and `max_df` in all runs together. `everything` has their size."""
    vocabulary = found.vocabulary
    documents = vocabulary["documents"].to_numpy() + rare.counts_of(token_hashes(vocabulary, found.caseless))[1]
    passes = np.zeros(len(found), bool)
    for modality in found.modalities:
        is_main = modality is found.main
        own = settings if is_main else settings.modalities.get(modality.name, Limits())
        is_text = found.running_text if is_main else modality.name in everything.texts
        limits = TokenFilter.of(own, everything, found.tokenize if is_text else None, ())
        passes[modality.rows] = (documents[modality.rows] >= limits.min_df) & (
            documents[modality.rows] <= limits.max_df
        )
    admitted = _with_words(replace(found, lemmas={}), vocabulary.filter(passes))
    words = {word for token in admitted.tokens(admitted.main).to_pylist() for word in (token, *token.split(" "))}
    return replace(
        admitted,
        lemmas=found.lemmas,
        forms={token: form for token, form in found.forms.items() if token in words},
        modifiers=tuple(word for word in found.modifiers if word in words),
        correspondents=tuple(word for word in found.correspondents if word in words),
    )


def _count_rows(batch: TokenBatch, pipeline: Pipeline) -> Iterable[pa.Table]:
    """Tally each word under the number of its row."""
    matrix = pipeline.count(batch)
    documents = np.bincount(matrix.indices, minlength=len(pipeline))
    count, rows = np.bincount(matrix.indices, matrix.data, len(pipeline)), np.flatnonzero(documents)
    yield tally_of("", pa.table({"token": rows, "count": count[rows], "documents": documents[rows]}))


def _recounted(pipeline: Pipeline, count: np.ndarray, documents: np.ndarray) -> Pipeline:
    words = pipeline.vocabulary.select(["modality", "token"])
    return replace(pipeline, vocabulary=words.append_column("count", [count]).append_column("documents", [documents]))


def _with_words(pipeline: Pipeline, vocabulary: pa.Table) -> Pipeline:
    """The pipeline with another vocabulary, whose modalities come in the same order."""
    modalities, start = [], 0
    for modality in pipeline.modalities:
        stop = start + pc.sum(pc.equal(vocabulary["modality"], modality.name), min_count=0).as_py()
        modalities.append(replace(modality, start=start, stop=stop))
        start = stop
    words = set(vocabulary["token"][modalities[0].rows].to_pylist()) if pipeline.lemmas else set()
    if pipeline.tokenizer > 1:  # A phrase may hold a word that has no row of its own.
        words |= {word for token in words for word in token.split(" ")}
    lemmas = {form: lemma for form, lemma in sorted(pipeline.lemmas.items()) if lemma in words}
    return replace(pipeline, vocabulary=vocabulary.combine_chunks(), modalities=tuple(modalities), lemmas=lemmas)
