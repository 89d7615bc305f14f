"""Write counts as Vowpal Wabbit and UCI, in spellings that BigARTM reads."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.pipeline import Pipeline


def safe(text: str) -> str:
    """Spaces, colons and a leading bar have meanings of their own in these formats."""
    return re.sub(r"[\s:]|^\|", "_", text)


def spellings(pipeline: Pipeline) -> list[str]:
    """A safe spelling for each row. Tokens that were distinct stay so."""
    spelled = []
    for modality in pipeline.modalities:
        tokens = pipeline.tokens(modality).to_pylist()
        taken = set(tokens)
        for token in tokens:
            spelling = safe(token)
            while spelling != token and spelling in taken:
                spelling += "_"
            taken.add(spelling)
            spelled.append(spelling)
    return spelled


def vw_lines(counts: sp.csr_array, ids: Iterable[str], pipeline: Pipeline, tokens: pa.Array) -> str:
    columns = [[re.sub(r"\s|^\|", "_", name) for name in ids]]
    for modality in pipeline.modalities:
        part = counts[:, modality.rows]
        cells = pc.binary_join_element_wise(tokens.take(part.indices + modality.start), _numbers(part.data), ":")
        lines = pc.binary_join(pa.LargeListArray.from_arrays(part.indptr.astype(np.int64), cells), " ").to_pylist()
        columns.append([f" |{safe(modality.name)} {line}" if line else "" for line in lines])
    return "".join("".join(cells) + " \n" for cells in zip(*columns, strict=True))


def uci_lines(counts: sp.csr_array, first: int) -> str:
    """`first` is the number of the first document, from 1."""
    cells = counts.tocoo()
    numbers = (cells.row.astype(np.int64) + first, cells.col + 1, cells.data)
    return "".join(f"{line}\n" for line in pc.binary_join_element_wise(*map(_numbers, numbers), " ").to_pylist())


def _numbers(values: np.ndarray) -> pa.Array:
    return pa.array(values).cast(pa.string())
