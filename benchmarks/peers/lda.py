"""A whole job with tomotopy or gensim: read a Vowpal Wabbit file, train flat LDA, label every document, save."""

import argparse
import os
from pathlib import Path

import numpy as np

Bags = list[list[tuple[str, int]]]
CORES = len(os.sched_getaffinity(0))


def tomotopy_lda(bags: Bags, topics: int, out: Path) -> None:
    import tomotopy

    model = tomotopy.LDAModel(k=topics, seed=1)
    for bag in bags:
        model.add_doc([token for token, count in bag for _ in range(count)])
    model.train(1000, workers=CORES)
    np.save(out / "theta.npy", [document.get_topic_dist() for document in model.docs])
    model.save(str(out / "model"))


def gensim_lda(bags: Bags, topics: int, out: Path) -> None:
    from gensim import corpora, models

    words = corpora.Dictionary([token for token, _ in bag] for bag in bags)
    corpus = [[(words.token2id[token], count) for token, count in bag] for bag in bags]
    model = models.LdaMulticore(corpus, topics, words, workers=CORES, passes=10, eval_every=None, random_state=1)
    np.save(out / "theta.npy", model.inference(corpus)[0])
    model.save(str(out / "model"))


def main() -> None:
    libraries = {"tomotopy": tomotopy_lda, "gensim": gensim_lda}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("out", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--topics", type=int, required=True)
    args = parser.parse_args()
    with args.file.open(encoding="utf-8") as lines:
        cells = ((cell.rpartition(":") for cell in line.split()[2:]) for line in lines)
        bags = [[(token, int(count)) for token, _, count in line] for line in cells]
    args.out.mkdir(parents=True, exist_ok=True)
    libraries[args.library](bags, args.topics, args.out)


if __name__ == "__main__":
    main()
