"""From Python's arguments to a workflow's request, and from a workflow's errors back to Python's words."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.inputs.objects import CountMatrix
from hartm_spark.paths import on_local_disk
from hartm_spark.settings import Settings
from hartm_spark.workflows.request import Request

Path = str | os.PathLike[str]

_ARGUMENTS = {
    "out": "path", "overwrite": "overwrite=True", "modality": "modalities", "table": "table",
    **{name: name for name in (*Settings.model_fields, "fade", "new_topics", "label_column", "text", "document")},
    **{name: name for name in ("topic", "top", "level", "by", "merge", "split", "hide", "move", "edits")},
}  # fmt: skip
_FLAG = re.compile(r"(?<![\w'\"/-])--([a-z-]+)(?: (?=([\w-]+)))?")
_SUGGESTED_COLUMN = re.compile(r"(probably|as in) --text-column (.+)$")
_QUOTED = re.compile(r"""((?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""")  # as `repr` quotes a user's text
_WITH_VALUES = ("encoding", "language", "format", "max_words", "engine")  # Messages suggest values for these.


def request_for(documents: Any, settings: Mapping[str, Any], tokens: Sequence[str] | None = None) -> Request:
    """`tokens` names the columns of a matrix. A string is a text, so only a Path names a file."""
    if is_matrix(documents):
        names = range(documents.shape[1]) if tokens is None else tokens
        return Request(layers=[settings], documents=CountMatrix(sp.csr_array(documents), [str(name) for name in names]))
    if tokens is not None:
        raise InputError("tokens names the columns of a matrix, but the documents are not one")
    if documents is None:
        raise InputError("documents is None; give a list, a table or a path")
    paths = documents if isinstance(documents, list | tuple) else [documents]
    is_path = [isinstance(path, os.PathLike) for path in paths]
    if not any(is_path):
        if documents is paths and paths and all(map(_names_a_file, paths)):
            raise InputError('the documents are names of files; put each in a Path, or as a text in {"text": name}')
        return Request(layers=[settings], documents=documents)
    if not all(is_path):
        raise InputError("documents holds both paths and other things; give it one or the other")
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


@contextmanager
def python_errors() -> Iterator[None]:
    """The workflows' messages name flags. Here those become arguments: `--max-words 5` reads `max_words=5`."""
    try:
        yield
    except InputError as error:
        message = str(error)
        if advice := _SUGGESTED_COLUMN.search(_QUOTED.sub(lambda quoted: "_" * len(quoted[0]), message)):
            message = message[: advice.start()] + _SUGGESTED_COLUMN.sub(_suggestion, message[advice.start() :])
        parts = _QUOTED.split(message)
        parts[::2] = map(_in_python, parts[::2])
        error.args = ("".join(parts),)
        raise


def _in_python(words: str) -> str:
    words = words.replace("the documents has ", "the documents have ")
    return _FLAG.sub(_argument, words.replace("--set ", "").replace("file:///", "/"))


def _suggestion(found: re.Match[str]) -> str:
    """A column's name is quoted for Python, not for the shell."""
    name = " ".join(shlex.split(found[2])) if found[2].startswith("'") and found[2].endswith("'") else found[2]
    return f"{found[1]} text_column={name!r}"


def _argument(flag: re.Match[str]) -> str:
    name = flag[1].replace("-", "_")
    if name not in _ARGUMENTS:
        return flag[0]
    if flag[2] is None:
        return _ARGUMENTS[name]
    is_value = name in _WITH_VALUES and flag[2] not in ("or", "and", "to", "for")
    return _ARGUMENTS[name] + ("=" if is_value else " ")
