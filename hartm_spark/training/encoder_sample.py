"""Let a sentence encoder read a sample of the documents, and learn from that a vector for each word."""

import math
from functools import partial

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark import vectors
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.em.kernels.products import sparse_product
from hartm_spark.inputs.values.embeddings import from_waiting_texts
from hartm_spark.numeric import is_in, random_by_content
from hartm_spark.settings import Settings
from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.text.word_vectors import Words, WordVectors, load_word_vectors

_ALL_UP_TO = 20_000  # documents. A sample would save little.
_SAMPLE = (10_000, 50_000)  # the fewest documents and the most
_PER_ROOT = 33  # of the collection's documents: its vocabulary grows about as their root
_PER_TOPIC = 20  # documents. With under ten, fine topics are lost.
_MOST_NEW_WORDS = 50_000  # from one sample: its commonest
_MOST_WORDS = 100_000  # after any number of updates
_RIDGE = 0.15  # the penalty on a word's vector, beside documents of about unit length
_STEPS = 20  # of conjugate gradients
_DRAW = 30  # the purpose of the draw


def sample_size(documents: int, settings: Settings) -> int:
    """How many of so many documents the encoder reads."""
    if settings.embedding_sample is not None:
        return documents if settings.embedding_sample == "all" else min(settings.embedding_sample, documents)
    wanted = round(np.clip(_PER_ROOT * math.sqrt(documents), *_SAMPLE))
    wanted = max([wanted, *(_PER_TOPIC * level.topics for level in settings.levels)])
    return documents if documents <= _ALL_UP_TO else min(wanted, documents)


def learn_word_vectors(collection: ParsedCollection, encoder: EncoderFiles, size: int) -> WordVectors | None:
    """From `size` distinct documents, which all carry their `WAITING_TEXT`. None if they have no word to add.

    If the encoder has words already, those stay as they are, and the new ones explain what they leave.
    """
    draws = collection.reduce(partial(_lowest_draws, size), lambda one, other: np.union1d(one, other)[:size])
    if not len(draws):
        return None
    document_bytes = math.ceil(2000 * size / collection.census.documents)
    sample = pa.concat_tables(collection.gather(partial(_encoded, encoder, draws[-1]), document_bytes))
    sample = sample.drop_null().sort_by([("key", "ascending"), (vectors.COLUMN, "ascending")])
    sample = sample.take(np.unique(sample["key"].to_numpy(), return_index=True)[1])
    if (targets := vectors.unpacked(sample)) is None:
        return None
    lists = sample["words"].combine_chunks()
    hashes = lists.flatten().to_numpy()
    words = Words.of(lists.value_parent_indices().to_numpy(), np.arange(len(hashes)), hashes, len(sample))

    known = WordVectors(np.zeros(0, np.uint64), np.zeros((0, targets.shape[1])), targets.mean(0) / vectors.LENGTH)
    known = load_word_vectors(encoder.words) if encoder.words else known
    kept, weights = _chosen(words, known)
    if not len(kept):
        return None
    left = targets / vectors.LENGTH - known.sums(words)[0]
    found = _ridge(words.present[:, kept] @ sp.diags_array(weights), left) * weights[:, None]
    hashes = np.concatenate([known.hashes, words.hashes[kept]])
    order = np.argsort(hashes)
    return WordVectors(hashes[order], np.vstack([known.vectors, found])[order], known.mean)


def _chosen(words: Words, known: WordVectors) -> tuple[np.ndarray, np.ndarray]:
    """The places of the words that get a vector, and their weights. A word of one document may be private."""
    frequencies = np.bincount(words.present.indices, minlength=len(words.hashes))
    wanted = np.flatnonzero((frequencies > 1) & ~is_in(words.hashes, known.hashes))
    most = min(_MOST_NEW_WORDS, _MOST_WORDS - len(known.hashes))
    kept = np.sort(wanted[np.argsort(-frequencies[wanted], kind="stable")[:most]])
    # A rare word says more of a text, so its vector is held back less.
    idf = np.log((words.present.shape[0] + 1) / frequencies)
    return kept, (idf[kept] / np.average(idf, weights=frequencies)).astype(np.float32)


def _draws(batch: TokenBatch) -> np.ndarray:
    """(documents,), the same for copies. An empty one is never drawn."""
    return np.where(batch.lengths() > 0, random_by_content(batch.keys, 0, _DRAW), np.inf)


def _lowest_draws(size: int, batch: TokenBatch) -> np.ndarray:
    draws = _draws(batch)
    return np.unique(draws[draws < np.inf])[:size]


def _encoded(encoder: EncoderFiles, highest_draw: float, batch: TokenBatch) -> pa.Table:
    """The `key`, the hashes of the `words` and the encoder's vector of each sampled document."""
    batch = batch.take(_draws(batch) <= highest_draw)
    present, hashes = Words.in_batch(batch)
    words = pa.LargeListArray.from_arrays(present.indptr.astype(np.int64), hashes[present.indices])
    return pa.table({"key": batch.keys, "words": words, vectors.COLUMN: from_waiting_texts(batch, encoder)})


def _ridge(features: sp.csr_array, targets: np.ndarray) -> np.ndarray:
    """The W, (words, dimensions), that minimises |features W - targets|² + _RIDGE |W|².

    These are conjugate gradients for all dimensions at once. SciPy's take one at a time.
    """
    by_word = features.T.tocsr()
    diagonal = (by_word.power(2).sum(1) + _RIDGE).astype(np.float32)[:, None]
    residual = sparse_product(by_word, targets.astype(np.float32))
    solution = np.zeros_like(residual)
    direction = np.zeros_like(residual)
    size = np.ones(residual.shape[1], np.float32)
    for _ in range(_STEPS):
        scaled = residual / diagonal
        size, before = (residual * scaled).sum(0), size
        direction = scaled + direction * (size / np.maximum(before, 1e-30))
        change = sparse_product(by_word, sparse_product(features, direction)) + np.float32(_RIDGE) * direction
        step = size / np.maximum((direction * change).sum(0), 1e-30)
        solution += step * direction
        residual -= step * change
    return solution
