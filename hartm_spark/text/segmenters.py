"""Scripts that put no spaces between words, and the libraries that find the words in them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.extras import optional
from hartm_spark.text.korean import korean_segmenter
from hartm_spark.text.markup import rewritten_where
from hartm_spark.text.raw_bytes import finder
from hartm_spark.text.tokens import Field, string_buffers

UNSPACED = {
    "Chinese or Japanese": (r"\p{Han}\p{Hiragana}\p{Katakana}", 6, ("zh", "ja")),
    "Korean": (r"\p{Hangul}", 4, ("ko",)),  # It has spaces, but none before a word's particles.
    "Thai": (r"\p{Thai}", 16, ("th",)),
    "Lao": (r"\p{Lao}", 16, ()),
    "Khmer": (r"\p{Khmer}", 16, ()),
    "Burmese": (r"\p{Myanmar}", 20, ()),
    "Javanese or Balinese": (r"\p{Javanese}\p{Balinese}", 16, ()),
    "Tai": (r"\p{Tai_Tham}\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Viet}", 16, ()),
    "Tibetan": (r"\p{Tibetan}", 1, ()),  # It marks syllables, so no length tells a word.
}
"""For each script: its letters, how many in a row are seldom one word, and the segmenters that know it."""

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HANGUL = "\uac00-\ud7a3"
_RUNS = {
    "zh": f"[{_HAN}]+",
    "ja": f"[{_HAN}\u3040-\u30ff\uff66-\uff9f]+",
    "ko": f"[{_HANGUL}](?: ?[{_HANGUL}]){{0,500}}",  # MeCab reads a word by its neighbours.
    "th": "[\u0e01-\u0e5b]+",
}
_ANY_SCRIPT = f"[\u0e01-\u0e5b\u3041-\u30ff\u3400-\u9fff{_HANGUL}]"
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa\uff66-\uff9d]")
_KANA_SHARE = 0.05  # of the Han characters; Chinese borrows a の here and there
_next_suspect = finder(bytes([0xE0, *range(0xE3, 0xEE)]))


def segmented(text: str, language: str, version: int) -> str:
    """Put spaces between words. From tokeniser 2, text in other scripts is left as it is."""
    cut = _segmenter(language)
    if version == 1:
        return " ".join(cut(text))

    def spaced(run: re.Match[str]) -> str:
        # MeCab knows a particle, as in "API가", only after a noun. It leaves out this one.
        is_attached = language == "ko" and text[max(run.start() - 1, 0) : run.start()].isalnum()
        return f" {' '.join(cut('A' + run[0] if is_attached else run[0]))} "

    return re.sub(_RUNS[language], spaced, text)


def segmented_by_script(texts: pa.Array, languages: tuple[str, ...]) -> pa.Array:
    """Each text by those of these segmenters that its own scripts need. No other is imported."""
    data, bounds = string_buffers(texts)
    suspect = np.zeros(len(texts), bool)
    _mark_suspects(data, bounds, suspect)
    return rewritten_where(texts, suspect, _ANY_SCRIPT, partial(_by_script, languages))


@jit
def _mark_suspects(data: np.ndarray, bounds: np.ndarray, suspect: np.ndarray) -> None:
    """Mark the texts that have a first byte of Thai, kana, Han or Hangul."""
    d = 0
    at = _next_suspect(data, bounds[0], bounds[-1])
    while at < bounds[-1]:
        while bounds[d + 1] <= at:
            d += 1
        suspect[d] = data[at] != 0xE0 or 0xB8 <= data[at + 1] <= 0xB9  # India's scripts start as Thai does.
        at = _next_suspect(data, bounds[d + 1] if suspect[d] else at + 1, bounds[-1])


def _by_script(languages: tuple[str, ...], text: str) -> str:
    for language in ("ja" if _is_japanese(text) else "zh", "ko", "th"):
        if language in languages and re.search(_RUNS[language], text):
            text = segmented(text, language, version=3)
    return text


def _is_japanese(text: str) -> bool:
    """By its kana. Without any, by characters that fit neither simplified nor traditional Chinese."""
    han = "".join(re.findall(_RUNS["zh"], text))
    if len(_KANA.findall(text)) > _KANA_SHARE * len(han):
        return True
    return _is_in(han, "shift_jis") and not _is_in(han, "gb2312") and not _is_in(han, "big5")


def _is_in(text: str, charset: str) -> bool:
    return text.encode(charset, "ignore").decode(charset) == text


def unspaced_characters(field: Field) -> Counter[str]:
    """For each script, how many characters stand in tokens that are too long to be one word."""
    found: Counter[str] = Counter()
    any_script = "".join(letters for letters, _, _ in UNSPACED.values())
    beyond_ascii = field.tokens.filter(pc.invert(pc.string_is_ascii(field.tokens)))
    if not (len(beyond_ascii) and pc.match_substring_regex(beyond_ascii, f"[{any_script}]").true_count):
        return found
    characters = np.bincount(field.ids, minlength=len(field.tokens)) * pc.utf8_length(field.tokens).to_numpy()
    for script, (letters, length, _) in UNSPACED.items():
        long = pc.match_substring_regex(field.tokens, f"[{letters}]{{{length}}}").to_numpy(zero_copy_only=False)
        found[script] = int(characters[long].sum())
    return +found


@cache
def _segmenter(language: str) -> Callable[[str], Iterable[str]]:
    if language == "zh":
        return optional("rjieba", "segmenters").cut
    if language == "ko":
        return korean_segmenter()
    if language == "th":
        return partial(optional("pythainlp.tokenize", "segmenters").word_tokenize, engine="newmm-safe")
    return optional("janome.tokenizer", "segmenters").Tokenizer(wakati=True).tokenize
