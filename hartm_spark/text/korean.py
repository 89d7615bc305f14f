"""Korean words without their particles and endings, by MeCab."""

from collections.abc import Callable, Iterator
from functools import partial

from hartm_spark.text.extras import optional

_VERBS = ("VV", "VA")
# Particles, endings, suffixes, auxiliaries, the copula, bound nouns such as 것, and Latin letters.
_GRAMMAR = ("J", "E", "XS", "VX", "VC", "NNB", "SL")


def korean_segmenter() -> Callable[[str], Iterator[str]]:
    return partial(_words, optional("mecab_ko", "segmenters").Tagger().parse)


def _words(parse: Callable[[str], str], text: str) -> Iterator[str]:
    """A verb or an adjective is given as a dictionary has it: 빨랐다 is 빠르다."""
    for line in parse(text).splitlines()[:-1]:
        word, _, features = line.partition("\t")
        if features.startswith(_VERBS):
            parts = features.rpartition(",")[2]  # 빠르/VA/*+았/EP/*, if the stem has changed
            yield (word if parts == "*" else parts.partition("/")[0]) + "다"
        elif not features.startswith(_GRAMMAR):
            yield word
