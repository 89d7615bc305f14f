"""Write a collection with any number of planted topics, as Vowpal Wabbit files.

    python -m benchmarks.planted OUT --documents N --topics T [--parents P] [--words 100000] [--seed S]

OUT/topics.npy holds each document's main topic: row n is of the document "dn". With --parents, topic t is a child of
parent t % P and takes half of its tokens from it. Without, the topics are independent.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FILE_DOCUMENTS = 20_000
_TOPIC_SHARES = np.array([0.55, 0.25, 0.13, 0.07])  # of a document's tokens
_PARENT_SHARE = 0.5  # of a topic's tokens
_SIBLING_CHANCE = 0.5  # that a document's second topic has the same parent as its first


def write_planted(
    out: Path, documents: int, topics: int, parents: int = 0, words: int = 100_000, seed: int = 0
) -> None:
    random = np.random.default_rng(seed)
    lengths = np.clip(random.lognormal(5.4, 0.8, documents).astype(int), 20, 8000)
    sources, shares = _mixtures(documents, topics, parents, random)
    tokens = _tokens(sources, random.multinomial(lengths, shares), words, random)

    out.mkdir(parents=True, exist_ok=True)
    np.save(out / "topics.npy", sources[:, 0].astype(np.int32))
    starts = np.concatenate([[0], np.cumsum(lengths)])
    for number, first in enumerate(range(0, documents, _FILE_DOCUMENTS)):
        last = min(first + _FILE_DOCUMENTS, documents)
        lines = _lines(tokens[starts[first] : starts[last]], lengths[first:last], words)
        with open(out / f"part-{number:05}.vw", "w") as file:
            file.writelines(f"d{document} |text {line}\n" for document, line in enumerate(lines, first))


def _mixtures(documents: int, topics: int, parents: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The word distributions that each document draws from, (documents, sources), and their shares of its tokens.

    The parents' distributions are numbered after the topics'.
    """
    own = random.integers(topics, size=(documents, len(_TOPIC_SHARES)))
    if not parents:
        return own, _TOPIC_SHARES
    parent = own[:, 0] % parents
    children = -(-(topics - parent) // parents)
    sibling = parent + parents * random.integers(children)
    own[:, 1] = np.where(random.random(documents) < _SIBLING_CHANCE, sibling, own[:, 1])
    shares = np.concatenate([(1 - _PARENT_SHARE) * _TOPIC_SHARES, _PARENT_SHARE * _TOPIC_SHARES])
    return np.hstack([own, topics + own % parents]), shares


def _tokens(sources: np.ndarray, sizes: np.ndarray, words: int, random: np.random.Generator) -> np.ndarray:
    """The words of all documents, one after another. `sizes` is the number of tokens from each of `sources`."""
    sources = sources.ravel()
    sizes = sizes.ravel()
    starts = np.cumsum(sizes) - sizes
    zipf = (np.arange(words) + 30.0) ** -1.05
    # Each distribution reads the noise from its own offset, so a word's weights are independent draws.
    noise = random.gamma(0.15, 1, words + sources.max() + 1)
    tokens = np.empty(sizes.sum(), np.int32)
    by_source = np.split(np.argsort(sources, kind="stable"), np.cumsum(np.bincount(sources))[:-1])
    for source, runs in enumerate(by_source):
        cumulative = np.cumsum(zipf * noise[source : source + words])
        count = sizes[runs].sum()
        drawn = np.searchsorted(cumulative, np.sort(random.random(count)) * cumulative[-1])  # Sorted is faster.
        random.shuffle(drawn)
        before = np.cumsum(sizes[runs]) - sizes[runs]
        tokens[np.repeat(starts[runs] - before, sizes[runs]) + np.arange(count)] = drawn
    return tokens


def _lines(tokens: np.ndarray, lengths: np.ndarray, words: int) -> list[str]:
    """Each document's tokens as "w12:3 w40:1"."""
    firsts = np.arange(len(lengths) + 1) * words
    cells, counts = np.unique(np.repeat(firsts[:-1], lengths) + tokens, return_counts=True)
    names = pc.cast(pa.array(cells % words), pa.string())
    pairs = pc.binary_join_element_wise("w", names, ":", pc.cast(pa.array(counts), pa.string()), "")
    rows = pa.ListArray.from_arrays(np.searchsorted(cells, firsts).astype(np.int32), pairs)
    return pc.binary_join(rows, " ").to_pylist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--documents", type=int, required=True)
    parser.add_argument("--topics", type=int, required=True)
    parser.add_argument("--parents", type=int, default=0)
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not 0 <= arguments.parents <= arguments.topics:
        parser.error("--parents must be between 0 and --topics")
    write_planted(**vars(arguments))


if __name__ == "__main__":
    main()
