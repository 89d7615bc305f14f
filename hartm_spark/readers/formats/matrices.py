"""Documents x words matrices with a vocabulary file beside them: UCI bag of words and Matrix Market."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import scipy.io
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.readers.records import BadRecord, Parsed, Record, Reject, Source, decoded
from hartm_spark.readers.rows import Bag, Document, batch_of, checked
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import DEFAULT_CLASS


def uci_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """After its three header numbers, a UCI file has Matrix Market's body."""
    text, header = decoded(stream, settings, newline=None), list[str]()
    while len(header) < 3 and (line := text.readline()):
        header += [] if line.startswith("%") else line.split()
    banner = f"%%MatrixMarket matrix coordinate real general\n{' '.join(header)}\n"
    lines = (line.split(None, 1) for line in _vocabulary_lines(source))
    words = [(line[0], line[1].strip() if line[1:] else DEFAULT_CLASS) if line else ("", "") for line in lines]
    return _records(banner + text.read(), source, words)


def mm_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """The vocabulary is a word per line, or gensim's ``number<TAB>word<TAB>documents`` counted from 0."""
    lines = _vocabulary_lines(source)
    numbered = {
        int(cells[0]): cells[1] for line in lines if len(cells := line.split("\t")) == 3 and cells[0].isdecimal()
    }
    tokens = [numbered.get(number, "") for number in range(len(numbered))] if numbered else lines
    return _records(
        decoded(stream, settings, newline=None).read(), source, [(t.strip(), DEFAULT_CLASS) for t in tokens]
    )


def parse_bags(records: list[Record], settings: Settings) -> Parsed:
    """Each record's value holds its `id`, and its `tokens`, `modalities` and `counts` side by side."""
    parsed, documents = Parsed(), []
    for record in records:
        bags: dict[str, Bag] = {}
        for token, modality, count in zip(*map(record.value.get, ("tokens", "modalities", "counts")), strict=True):
            bag = bags.get(modality) or bags.setdefault(modality, Bag([], []))
            bag.tokens.append(token)
            bag.counts.append(count)  # type: ignore[union-attr]
        try:
            columns = {"id": record.value["id"] or record.derived_id}
            documents.append(Document(columns, "", {name: checked(bag) for name, bag in bags.items()}))
        except BadRecord as reason:
            parsed.rejects.append(Reject.of(record._replace(text=str(record.value)), reason))
    parsed.batch = batch_of(documents)
    return parsed


def _vocabulary_lines(source: Source) -> list[str]:
    return source.vocabulary.decode().split("\n")


def _records(text: str, source: Source, words: list[tuple[str, str]]) -> Iterator[Record]:
    try:
        matrix = sp.csr_array(scipy.io.mmread(io.BytesIO(text.strip().encode() + b"\n")))
    except (ValueError, OverflowError, MemoryError) as error:
        raise InputError(f"{source.path} is cut short or is not a matrix of counts: {error}") from None
    tokens, modalities = np.array(words, object).T
    if matrix.shape[1] > len(words) or not all(tokens[np.unique(matrix.indices)]):
        raise InputError(
            f"{source.path} has {matrix.shape[1]:,} words, but its vocabulary names {np.count_nonzero(tokens):,}"
        )
    for row in range(matrix.shape[0]):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        columns = matrix.indices[span]
        value = {"tokens": tokens[columns], "modalities": modalities[columns], "counts": matrix.data[span]}
        yield Record(source, row + 1, "", {"id": None} | {name: array.tolist() for name, array in value.items()})
