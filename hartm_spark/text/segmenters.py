"""Scripts that put no spaces between words, and the libraries that find the words in them."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pyarrow.compute as pc

from hartm_spark.text.extras import optional
from hartm_spark.text.tokens import Field

UNSPACED = {
    "Chinese or Japanese": (r"\p{Han}\p{Hiragana}\p{Katakana}", 6, ("zh", "ja")),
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
_RUNS = {"zh": f"[{_HAN}]+", "ja": f"[{_HAN}\u3040-\u30ff\uff66-\uff9f]+", "th": "[\u0e01-\u0e5b]+"}


def segmented(text: str, language: str, version: int) -> str:
    """Put spaces between words. From tokeniser 2, text in other scripts is left as it is."""
    cut = _segmenter(language)
    if version == 1:
        return " ".join(cut(text))
    return re.sub(_RUNS[language], lambda run: f" {' '.join(cut(run[0]))} ", text)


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
def _segmenter(language: str) -> Callable[[str], list[str]]:
    if language == "zh":
        return optional("rjieba", "segmenters").cut
    if language == "th":
        return partial(optional("pythainlp.tokenize", "segmenters").word_tokenize, engine="newmm-safe")
    return optional("janome.tokenizer", "segmenters").Tokenizer(wakati=True).tokenize
