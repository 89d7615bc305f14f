"""From Python's arguments to a workflow's request."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.inputs.objects import CountMatrix
from hartm_spark.paths import on_local_disk
from hartm_spark.workflows.request import Request

Path = str | os.PathLike[str]


def request_for(documents: Any, settings: Mapping[str, Any], tokens: Sequence[str] | None = None) -> Request:
    """`tokens` names the columns of a matrix. A string is a text, so only a Path names a file."""
    if is_matrix(documents):
        names = range(documents.shape[1]) if tokens is None else tokens
        return Request(layers=[settings], documents=CountMatrix(sp.csr_array(documents), [str(name) for name in names]))
    if tokens is not None:
        raise InputError("tokens names the columns of a matrix, but the documents are not one")
    if documents is None:
        raise InputError("documents is None", cure="give a list, a table or a path")
    paths = documents if isinstance(documents, list | tuple) else [documents]
    is_path = [isinstance(path, os.PathLike) for path in paths]
    if not any(is_path):
        if documents is paths and paths and all(map(_names_a_file, paths)):
            cure = 'put each in a Path, or as a text in {"text": name}'
            raise InputError("the documents are names of files", cure=cure)
        return Request(layers=[settings], documents=documents)
    if not all(is_path):
        raise InputError("documents holds both paths and other things", cure="give it one or the other")
    return Request([as_uri(path) for path in paths], [settings])


def is_matrix(documents: Any) -> bool:
    """Whether they are counts, documents x words."""
    is_array = isinstance(documents, np.ndarray) and documents.ndim == 2 and documents.dtype.kind in "biuf"
    return is_array or sp.issparse(documents)


def _names_a_file(text: Any) -> bool:
    """A bare word may be a file's name by chance."""
    return isinstance(text, str) and ("." in text or os.sep in text) and os.path.isfile(text)


def pandas_index(request: Request) -> Any:
    """The index of a pandas DataFrame or Series of documents, if the results will be in its order; else None."""
    pandas = sys.modules.get("pandas")
    is_pandas = pandas and isinstance(request.documents, pandas.DataFrame | pandas.Series)
    return request.documents.index if is_pandas and request.keeps_order() else None


def as_uri(path: Path) -> str:
    """As everywhere in Python, a path without a scheme is on the local disk."""
    local = on_local_disk(path)
    return local.uri if local else os.fspath(path)
