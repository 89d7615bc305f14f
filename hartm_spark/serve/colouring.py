"""Give each word of a text its likeliest topic on every level."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from hartm_spark.em.matrices import dense, part
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.search import UNSPACED

Span = tuple[str, list[str | None] | None]
_MARKS = "\u00ad\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff\u200c\u200d"  # \w leaves them out.
_LETTERS = f"(?:[^\\W_{UNSPACED}]|[{_MARKS}])+"
# A run of a script without spaces; or letters, with what may belong to them in "COVID-19", "node.js" or "C++".
_RUN = re.compile(f"([{UNSPACED}]+)|{_LETTERS}(?:[-.'’&]{_LETTERS})*[+#]*")
_WORD = re.compile(_LETTERS)
_LONGEST_UNSPACED = 12  # characters of a word


def spans(model: Hierarchy, text: str, mixture: np.ndarray) -> list[Span]:
    """Cut a text into pieces that join up to it again: words with their topics, and the stretches between them.

    `mixture` is the text's θ on all levels, side by side.
    """
    words = list(_known_words(model, text))
    topics = _likeliest_topics(model, sorted({row for _, _, row in words}), mixture)
    pieces: list[Span] = []
    done = 0
    for start, stop, row in words:
        if any(topics[row]):
            pieces += [(text[done:start], None), (text[start:stop], topics[row])]
            done = stop
    pieces.append((text[done:], None))
    return [piece for piece in pieces if piece[0]]


def _likeliest_topics(model: Hierarchy, rows: list[int], mixture: np.ndarray) -> dict[int, list[str | None]]:
    """The topic with the largest p(t|d,w) ∝ φ_wt θ_td, unless the word is no commoner in it than in the collection."""
    found: dict[int, list[str | None]] = {row: [] for row in rows}
    ends = np.cumsum([len(level.subjects) for level in model.levels])
    for level, theta in zip(model.levels, np.split(mixture, ends[:-1]), strict=True):
        present = np.flatnonzero(theta)
        if not len(present):
            present = np.array([0])
        phi = dense(part(level.inference.phi, np.array(rows, int), present))
        joint = phi * theta[present]
        best = joint.argmax(1)
        telling = joint.any(1) & (phi[np.arange(len(rows)), best] > model.pipeline.unigram[rows])
        telling &= ~model.pipeline.weak[rows]
        subjects = level.subjects
        for row, column, shown in zip(rows, present[best], telling, strict=True):
            found[row].append(subjects[column].id if shown else None)
    return found


def _known_words(model: Hierarchy, text: str) -> Iterator[tuple[int, int, int]]:
    """Where each word of the vocabulary starts and stops, and its row of Φ.

    The tokeniser keeps no positions, so the words are found again here.
    """
    rows = model.pipeline.rows[model.pipeline.main.name]
    normalize = cache(model.pipeline.tokenize.normalize)

    def row_of(start: int, stop: int) -> int | None:
        return rows.get(normalize(text[start:stop]))

    for run in _RUN.finditer(text):
        start, end = run.span()
        if run[1]:
            while start < end:  # Take the longest known word at each place.
                stops = range(min(end, start + _LONGEST_UNSPACED), start, -1)
                stop = next((stop for stop in stops if row_of(start, stop) is not None), start + 1)
                if (row := row_of(start, stop)) is not None:
                    yield start, stop, row
                start = stop
        elif (row := row_of(start, end)) is not None:
            yield start, end, row
        elif not run[0].isalnum():
            for word in _WORD.finditer(text, start, end):
                if (row := row_of(*word.span())) is not None:
                    yield *word.span(), row
