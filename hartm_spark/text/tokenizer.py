"""Split running text into lower-case words.

Stored models and corpora name their tokeniser's version, and must keep getting its answers.
A change in behaviour is a new version beside the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.settings import Settings
from hartm_spark.text import spelling
from hartm_spark.text.markup import rewritten, without_markup
from hartm_spark.text.own_text import own_text
from hartm_spark.text.scanner import PUNCTUATION, scan
from hartm_spark.text.segmenters import segmented, segmented_by_script
from hartm_spark.text.tokens import Field
from hartm_spark.text.typesetting import without_typesetting

VERSION = 3  # the newest
MAX_WORD_LENGTH = 64  # Longer runs of letters in running text are encoded data.

_WORD_1 = r"\pL.*[\pL\pM]|^\pL\pN{1,4}$|[\p{Han}\p{Hangul}]"
_WORD_2 = _WORD_1 + r"|^\pN{1,2}[dgk]$|^\pN{3,4}p$|[+#]$|[\p{So}\x{1F900}-\x{1FAFF}]"  # 5G, 1080p, C#, emoji
# The same for ASCII. Arrow compiles a pattern in each call, and Unicode's classes take longer than labelling a text.
_ASCII_WORD_1 = r"[A-Za-z].*[A-Za-z]|^[A-Za-z][0-9]{1,4}$"
_ASCII_WORD_2 = _ASCII_WORD_1 + r"|^[0-9]{1,2}[dgk]$|^[0-9]{3,4}p$|[+#]$"
_CODE = r"|-[0-9]|^0x[0-9a-f]{3,}$|^[a-z][0-9]{5}$"  # F-16, 0x80070005, E11000
_WORDS = (_WORD_1, _WORD_2, _WORD_2 + _CODE)
_ASCII_WORDS = (_ASCII_WORD_1, _ASCII_WORD_2, _ASCII_WORD_2 + _CODE)
_STRUCK_OUT = r"^[0-9-]*xx[x0-9-]*$|xxxx|^x000[ad]$"  # The last is how Excel escapes a line's end.


@dataclass(frozen=True)
class Tokenizer:
    version: int = VERSION
    segmenter: str | None = None
    dotless_i: bool = False  # whether I is the capital of ı, as in Turkish
    segmenters: tuple[str, ...] = ()  # Without a `segmenter`, each of these takes the texts in its script.

    @classmethod
    def of(cls, settings: Settings, modality: str | None = None) -> Self:
        """The tokeniser of the main text, or of a modality that has a language of its own."""
        languages = settings.language if modality is None else settings.modalities[modality].language
        turkish = bool(languages and languages[0] == "tr") and settings.tokenizer > 1
        return cls(settings.tokenizer, settings.segmenter, turkish, settings.segmenters_in_use)

    def __call__(self, texts: Sequence[str]) -> Field:
        return self.words(self.own_text(texts))

    def own_text(self, texts: Sequence[str], may_be_replies: bool = True) -> pa.Array:
        """The texts, still readable: from version 3 repaired, and without quotes and signatures."""
        given = pa.array(texts, pa.large_string())
        return own_text(given, may_be_replies) if self.version > 2 else given

    def words(self, own: pa.Array) -> Field:
        """Words are runs of letters, marks and digits. HTML, URLs, addresses and attachments are left out."""
        clean = without_typesetting(own) if self.version > 1 else own
        clean = without_markup(clean)
        if self.segmenter:
            spaced = [segmented(text, self.segmenter, self.version) for text in clean.to_pylist()]
            clean = pa.array(spaced, pa.large_string())
        elif self.segmenters:
            clean = segmented_by_script(clean, self.segmenters)
        spellings, offsets, ids, separators = scan(clean, self.version)

        special = unusual = spelling.are_special(spellings)
        if self.dotless_i:
            unusual = special | pc.match_substring(spellings, "I").to_numpy(zero_copy_only=False)
        tokens = pc.ascii_lower(rewritten(spellings, pa.array(unusual), self.normalize) if unusual.any() else spellings)
        joined = separators != PUNCTUATION
        if self.version == 1:
            return Field.of(tokens, offsets, ids, joined=joined)
        shapes = spelling.capitals_of(spellings, special).take(ids)
        shapes |= (separators & (PUNCTUATION - 1)).astype(np.uint16) << spelling.CAPITAL_BITS
        return Field.of(tokens, offsets, ids, joined=joined, shapes=shapes)

    def normalize(self, word: str) -> str:
        """The token of one word."""
        if self.version == 1:
            return spelling.normalize(word)
        return (spelling.normalize_2 if self.version == 2 else spelling.normalize_3)(word, self.dotless_i)

    def terms(self, typed: Sequence[str]) -> list[str]:
        """How a vocabulary spells words or phrases that a user typed: "Many-Body" is "many body"."""
        field = self(typed)
        words = field.tokens.take(field.ids).to_pylist()
        return [" ".join(words[start:stop]) for start, stop in zip(field.offsets, field.offsets[1:], strict=False)]

    def are_words(self, tokens: pa.Array) -> np.ndarray:
        """False for numbers, single letters, encoded data and, from version 3, "XXXX"."""
        is_ascii = pc.all(pc.string_is_ascii(tokens), min_count=0).as_py()
        shaped = pc.match_substring_regex(tokens, (_ASCII_WORDS if is_ascii else _WORDS)[self.version - 1])
        if self.version > 2:
            shaped = pc.and_not(shaped, pc.match_substring_regex(tokens, _STRUCK_OUT))
        return shaped.to_numpy(zero_copy_only=False) & (pc.utf8_length(tokens).to_numpy() <= MAX_WORD_LENGTH)
