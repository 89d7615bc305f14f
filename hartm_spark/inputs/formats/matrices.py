"""Documents x words matrices with a vocabulary file beside them: UCI bag of words and Matrix Market."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import scipy.io
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.inputs.documents import BagOfWords, Columns, batch_of, checked
from hartm_spark.inputs.opening.decoding import whole_text
from hartm_spark.inputs.records import BadRecord, Parsed, Reader, Record, Reject, Source
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import DEFAULT_CLASS

_MAX_EMPTY_ROWS = 100_000  # beyond one per character of the file; more means a damaged header


def uci_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """After its three header numbers, a UCI file has Matrix Market's body."""
    body = whole_text(stream, settings.encoding)
    header: list[str] = []
    for line in re.finditer(r"(?m)^[^%\n].*", body):
        header += line[0].split()
        if len(header) >= 3:
            break
    if len(header) != 3 or not all(re.fullmatch("[0-9]{1,18}", number) for number in header):
        raise InputError("it is not a UCI matrix: it does not start with three whole numbers")
    documents, words, promised = map(int, header)
    body = body[line.end() :].strip()
    if "\n\n" in body:
        body = re.sub(r"\n\n+", "\n", body)
    entries = body.count("\n") + 1 if body else 0
    matrix = _matrix(f"%%MatrixMarket matrix coordinate real general\n{documents} {words} {entries}\n{body}")
    # In some published collections the third number counts tokens, not lines.
    if promised not in (entries, matrix.sum().round()):
        raise InputError(
            f"it is cut short or damaged: its header says {promised:,}, "
            f"but it has {entries:,} lines of counts that add up to {matrix.sum():,.0f}"
        )
    vocabulary = _uci_vocabulary(_vocabulary_lines(source), settings)
    _check_size(matrix, len(vocabulary), source)
    return _records(matrix, source, vocabulary)


def mm_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """The vocabulary is a word per line, or gensim's ``number<TAB>word<TAB>documents`` counted from 0."""
    matrix = _matrix(whole_text(stream, settings.encoding))
    tokens = _vocabulary_lines(source)
    numbered = {int(line[1]): line[2] for token in tokens if (line := re.fullmatch(r"(\d{1,18})\t(.*)\t\d+\s*", token))}
    if numbered:
        # The numbers leave no doubt about which word is which, and gensim omits last columns that are empty.
        tokens = [numbered.get(number, "") for number in range(min(len(numbered), matrix.shape[1]))]
    _check_size(matrix, len(tokens), source)
    return _records(matrix, source, [(token.strip(), DEFAULT_CLASS) for token in tokens])


def parse_bags(records: list[Record], settings: Settings) -> Parsed:
    """Each record's value holds its `id`, and its `tokens`, `modalities` and `counts` side by side."""
    parsed, ids, rows = Parsed(), [], []
    for record in records:
        bags: dict[str, BagOfWords] = {}
        for token, modality, count in zip(*map(record.value.get, ("tokens", "modalities", "counts")), strict=True):
            bag = bags.get(modality) or bags.setdefault(modality, BagOfWords([], []))
            bag.tokens.append(token)
            bag.counts.append(count)  # type: ignore[union-attr]
        try:
            rows.append({name: checked(bag) for name, bag in bags.items()})
            ids.append(record.value["id"] or record.derived_id)
        except BadRecord as broken:
            parsed.rejects.append(Reject.of(record._replace(text=str(record.value)), broken.reason))
    names = dict.fromkeys(name for row in rows for name in row)
    by_name = {name: [row.get(name) for row in rows] for name in names}
    parsed.batch = batch_of(Columns({"id": ids}, [""] * len(ids), by_name), settings)
    return parsed


UCI = Reader(uci_records, parse_bags, names=r"docword\..*|.*\.uci", numbers_words=True, has_rows=False)
MATRIX_MARKET = Reader(mm_records, parse_bags, names=r".*\.(mm|mtx)", numbers_words=True, has_rows=False)


def _vocabulary_lines(source: Source) -> list[str]:
    return source.vocabulary.decode().rstrip().split("\n")


def _uci_vocabulary(lines: list[str], settings: Settings) -> list[tuple[str, str]]:
    """Each line's token and modality. BigARTM puts the modality after a space, where others have a phrase."""
    split = [line.rsplit(None, 1) for line in lines]
    endings = [parts[1] for parts in split if len(parts) == 2]
    distinct = set(endings)
    named = {ending for ending in distinct if ending.startswith("@") or ending in settings.modalities}
    on_every_line = len(endings) == len(lines)
    # Modalities are few, and phrases end in many different words.
    are_few = len(distinct) * (2 if on_every_line else 20) <= len(endings)
    if are_few or (on_every_line and distinct & {DEFAULT_CLASS, settings.text_column[0]}):
        named = distinct
    return [
        (parts[0].strip(), parts[1]) if len(parts) == 2 and parts[1] in named else (line.strip(), DEFAULT_CLASS)
        for line, parts in zip(lines, split, strict=True)
    ]


def _matrix(text: str) -> sp.csr_array:
    data = text.strip().encode() + b"\n"
    try:
        if b"\0" in data:
            raise ValueError("it holds a zero byte")
        rows, _, entries, _, kind, _ = scipy.io.mminfo(io.BytesIO(data))
        # Checked first, because the sizes in the header decide how much memory is taken.
        if entries > len(data) or rows > len(data) + _MAX_EMPTY_ROWS:
            raise ValueError("its header promises more than the file can hold")
        if kind == "complex":
            raise ValueError("its numbers are complex")
        return sp.csr_array(scipy.io.mmread(io.BytesIO(data)))
    except (ValueError, OverflowError, MemoryError, RuntimeError) as error:
        raise InputError(f"it is cut short or is not a matrix of counts: {error}") from None


def _check_size(matrix: sp.csr_array, words: int, source: Source) -> None:
    """One line too many, such as a heading, would give every word its neighbour's counts."""
    if matrix.shape[1] != words:
        cure = "its rows seem to be the words, so transpose it" if matrix.shape[0] == words else None
        raise InputError(f"it has {matrix.shape[1]:,} words, but {_vocabulary_name(source)} names {words:,}", cure=cure)


def _vocabulary_name(source: Source) -> str:
    return f"its vocabulary {source.vocabulary_path}".strip()


def _records(matrix: sp.csr_array, source: Source, words: list[tuple[str, str]]) -> Iterator[Record]:
    tokens, modalities = np.array(words, object).reshape(-1, 2).T
    if blank := [column for column in np.unique(matrix.indices).tolist() if not tokens[column]]:
        raise InputError(f"it counts word {blank[0] + 1}, which is blank in {_vocabulary_name(source)}")
    for row in range(matrix.shape[0]):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        columns = matrix.indices[span]
        value = {"tokens": tokens[columns], "modalities": modalities[columns], "counts": matrix.data[span]}
        yield Record(source, row + 1, "", {"id": None} | {name: array.tolist() for name, array in value.items()})
