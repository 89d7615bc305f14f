"""One pass of the E-step on a graphics card, beside all of this machine's cores.

    python -m benchmarks.devices --documents 3700000 --topics 250

The documents are drawn from planted topics over Zipf-distributed words. Every document gets ten iterations.
"""

import argparse
import time
from statistics import median

import numpy as np
import scipy.sparse as sp

from benchmarks.common import table
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.em.kernels import KERNEL_OF_DEVICE
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import EStep, Inference, exact_scale
from hartm_spark.runtime import cores, in_threads

TOKENS = 400  # of a document
TOPICS_IN_DOCUMENT = 4
BATCH = 10_000


def drawn(documents: range, rankings: np.ndarray) -> Batch:
    """`rankings` is (topics, words): each topic's words, from its commonest down."""
    random = np.random.default_rng(documents.start)
    topics, words = rankings.shape
    chosen = random.integers(topics, size=(len(documents), TOPICS_IN_DOCUMENT))
    ranks = (words ** random.random((len(documents), TOKENS))).astype(int) - 1
    tokens = rankings[chosen.repeat(TOKENS // TOPICS_IN_DOCUMENT, 1), ranks].ravel()
    indptr = TOKENS * np.arange(len(documents) + 1)
    counts = sp.csr_array((np.ones(len(tokens), np.float32), tokens, indptr), shape=(len(documents), words))
    counts.sum_duplicates()
    return Batch.of(counts, np.array(documents, np.uint64))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--documents", type=int, default=200_000)
    parser.add_argument("--topics", type=int, default=250)
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--devices", nargs="+", choices=KERNEL_OF_DEVICE, default=["cpu", "cuda"])
    args = parser.parse_args()

    random = np.random.default_rng(0)
    rankings = random.permuted(np.tile(np.arange(args.words, dtype=np.int32), (args.topics, 1)), axis=1)
    phi = normalize(np.ascontiguousarray(1 / (1 + rankings.argsort(1).T), np.float32))
    spans = (range(first, min(first + BATCH, args.documents)) for first in range(0, args.documents, BATCH))
    corpus = MemoryCorpus(in_threads(lambda span: drawn(span, rankings), spans), Layout())
    ones = np.ones(args.words, np.float32)
    scale = exact_scale(TOKENS * args.documents)

    rows = []
    sums = []
    for device in args.devices:
        seconds = []
        for _ in range(4):
            started = time.perf_counter()
            inference = Inference(phi, ones, np.zeros(args.topics), 10, 0.0, kernel_name=KERNEL_OF_DEVICE[device])
            n_wt = corpus.run(EStep(inference, scale, args.words, ones / args.words)).matrix
            seconds.append(time.perf_counter() - started)
        sums.append(n_wt)
        difference = np.abs(n_wt - sums[0]).max() / sums[0].max()
        rows.append((device, seconds[0], median(seconds[1:]), f"{difference:.0e}"))
    table(("Device", "First pass, s", "Later passes, s", "n_wt's difference from the first row"), *rows)
    print(f"{args.documents:,} documents, {args.topics} topics, {cores()} cores.")


if __name__ == "__main__":
    main()
