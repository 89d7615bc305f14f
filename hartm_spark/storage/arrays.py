"""Matrices as plain arrays for storing, and the checks of what is loaded. The kernels check no bounds."""

from collections.abc import Callable, Mapping

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.matrices import Matrix, SparseMatrix

Load = Callable[[str], np.ndarray]
"""Gives the stored array of a name, unchecked."""


def plain_arrays(matrices: Mapping[str, Matrix]) -> dict[str, np.ndarray]:
    """A sparse matrix becomes four arrays, whose names start with its own."""
    arrays = {}
    for name, matrix in matrices.items():
        if isinstance(matrix, SparseMatrix):
            arrays[f"{name}-starts"] = matrix.own.indptr.astype(np.int64)
            arrays[f"{name}-words"] = matrix.own.indices.astype(np.int32, copy=False)
            arrays[f"{name}-values"] = matrix.own.data
            arrays[f"{name}-floor"] = matrix.floor
        else:
            arrays[name] = matrix
    return arrays


def read_array(
    load: Load, name: str, shape: tuple[int | None, ...], kind: type[np.generic] = np.floating
) -> np.ndarray:
    """Raises ValueError for another shape or type. None in a shape stands for any length."""
    array = load(name)
    fits = all(size in (None, found) for found, size in zip(array.shape, shape, strict=False))
    if not (np.issubdtype(array.dtype, kind) and array.dtype.isnative and array.ndim == len(shape) and fits):
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
    return array


def read_sparse(load: Load, name: str, shape: tuple[int, ...]) -> SparseMatrix:
    """The reverse of `plain_arrays`. Raises ValueError unless all that `SparseMatrix` promises holds."""
    word_count, topic_count = shape
    starts = read_array(load, f"{name}-starts", (topic_count + 1,), np.int64)
    words = read_array(load, f"{name}-words", (None,), np.int32)
    values = read_array(load, f"{name}-values", words.shape, np.float32)
    floor = read_array(load, f"{name}-floor", (word_count,), np.float32)
    if starts[0] != 0 or starts[-1] != len(words) or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"{name}-starts does not divide the cells among the topics")
    if words.min(initial=0) < 0 or words.max(initial=0) >= word_count:
        raise ValueError(f"{name}-words has rows outside the vocabulary")
    if not (values.min(initial=1) > 0 and np.isfinite(values.max(initial=1))):
        raise ValueError(f"{name}-values has values that are not finite and above zero")
    if not (floor.min() >= 0 and np.isfinite(floor.max())):
        raise ValueError(f"{name}-floor has values that are negative or not finite")
    own = sp.csc_array((values, words, starts.astype(np.int32) if len(words) < 2**31 else starts), shape)
    if not own.has_canonical_format:
        raise ValueError(f"{name}-words is not ascending within each topic")
    return SparseMatrix(own, floor)
