"""Which segmenters this machine has. Nothing is imported to find out."""

from functools import cache
from importlib.util import find_spec
from typing import Literal

Segmenter = Literal["zh", "ja", "ko", "th"]
_LIBRARIES: dict[Segmenter, str] = {"ja": "janome", "ko": "mecab_ko", "th": "pythainlp", "zh": "rjieba"}


@cache
def installed_segmenters() -> tuple[Segmenter, ...]:
    return tuple(language for language, library in _LIBRARIES.items() if find_spec(library))
