"""Flat models on the yardstick's split: each peer's time and scores, and how soon we reach its perplexity.

    python -m benchmarks.flat SPLIT --yardstick yardstick.py --bigartm PYTHON

Needs gensim and tomotopy. Every system gets all cores, and is timed on training alone.
"""

import json
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import hartm_spark
from benchmarks.common import arguments, bigartm, table
from benchmarks.quality import cells, score
from benchmarks.timed import on_spark, phi_of, timed
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.engines.spark.session import session
from hartm_spark.runtime import cores

TOPICS = 20
Result = tuple[np.ndarray, float]


def tomotopy_lda(counts: sp.csr_array) -> Result:
    import tomotopy

    model = tomotopy.LDAModel(k=TOPICS, seed=1)
    for row in counts:
        model.add_doc(np.repeat(row.tocoo().coords[-1], row.data.astype(int)).astype(str).tolist())
    started = time.perf_counter()
    model.train(1000, workers=cores())
    seconds = time.perf_counter() - started
    phi = np.zeros((counts.shape[1], TOPICS))
    phi[list(map(int, model.used_vocabs))] = np.array([model.get_topic_word_dist(topic) for topic in range(TOPICS)]).T
    return phi, seconds


def gensim_lda(counts: sp.csr_array) -> Result:
    from gensim import matutils, models

    corpus, words = (
        list(matutils.Sparse2Corpus(sp.csr_matrix(counts), False)),
        {w: str(w) for w in range(counts.shape[1])},
    )
    started = time.perf_counter()
    model = models.LdaMulticore(corpus, TOPICS, words, workers=cores(), passes=10, eval_every=None, random_state=1)
    return model.get_topics().T, time.perf_counter() - started


def spark_lda(counts: sp.csr_array) -> Result:
    """Ten passes, in minibatches of 5%."""
    from pyspark.ml.clustering import LDA
    from pyspark.ml.linalg import Vectors

    rows = [(Vectors.sparse(counts.shape[1], row.tocoo().coords[-1].tolist(), row.data.tolist()),) for row in counts]
    frame = session().createDataFrame(rows, ["features"]).cache()
    frame.count()
    started = time.perf_counter()
    model = LDA(k=TOPICS, maxIter=200, learningOffset=10.0, seed=1).fit(frame)
    return model.topicsMatrix().toArray(), time.perf_counter() - started


def main() -> None:
    parser = arguments(__doc__, bigartm=True)
    parser.add_argument("--yardstick", type=Path, required=True)
    args = parser.parse_args()
    files, words = [args.data / "train.vw"], json.loads((args.data / "meta.json").read_text())["words"]
    counts = sp.csr_array(sp.load_npz(args.data / "train.npz"))

    def artm(mode: str, passes: int) -> Result:
        flags = ("--topics", TOPICS, "--passes", passes, "--batch-size", 1000)
        found, phi = bigartm(args.bigartm, mode, args.work / mode, files, *flags), np.zeros((len(words), TOPICS))
        phi[np.searchsorted(words, found["tokens"])] = np.load(args.work / mode / "phi-0.npy")
        return phi, sum(found["passes"][0])

    def scored(phi: np.ndarray) -> dict[str, float]:
        np.save(args.work / "phi.npy", phi)
        return score(args.yardstick, args.data, args.work / "phi.npy")[0]

    peers = {
        "BigARTM offline, 30 passes": artm("flat", 30),
        "BigARTM online, 10 passes": artm("online", 10),
        "tomotopy LDA, 1,000 iterations": tomotopy_lda(counts),
        "gensim LDA, 10 passes": gensim_lda(counts),
        "Spark LDA, online, 10 passes": spark_lda(counts),
    }
    ours = []
    with on_spark(files) as spark:
        memory = MemoryCollection(list(spark.batches.collect()))
        for passes in (1, 1, 2, 3, 5):  # The first loads the compiled code.
            (model, near), (_, far) = (timed(held, levels=TOPICS, passes=passes, holdout=0) for held in (memory, spark))
            ours.append((scored(phi_of(model, 0, words)), near, far, passes))
    rows = []
    for name, (phi, seconds) in peers.items():
        found = scored(phi)
        first = next((run for run in ours[1:] if run[0]["perplexity"] <= found["perplexity"]), None)
        rows.append(
            (name, seconds, *cells(found)[:4], *((seconds / first[1], seconds / first[2]) if first else ("never",) * 2))
        )
    rows += [
        (f"Ours, passes={passes}", f"{near:.1f} ({far:.1f} on Spark)", *cells(found)[:4], "", "")
        for found, near, far, passes in ours[1::3]
    ]
    started = time.perf_counter()
    lda = hartm_spark.fit(counts, TOPICS, model="lda").levels[0].phi()
    rows.append(("Ours, model=lda", time.perf_counter() - started, *cells(scored(lda))[:4], "", ""))
    table(("System", "Seconds", "Perplexity", "NPMI", "Diversity", "NMI", "Sooner in memory", "Sooner on Spark"), *rows)


if __name__ == "__main__":
    main()
