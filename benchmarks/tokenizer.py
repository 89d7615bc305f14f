"""The tokeniser's processor time on texts that invite quadratic work, at two sizes. Linear time gives a ratio near 4.

python -m benchmarks.tokenizer
"""

import time

from hartm_spark.settings.installed import installed_segmenters
from hartm_spark.text.tokenizer import Tokenizer

TEXTS = {
    "prose": "Tea, milk and lemon in the U.S. ",
    "unclosed comments": "<!-- <b> ",
    "unclosed scripts": "<script <b> ",
    "combining marks": "\u0301\u0323",
    "marks and joiners": "\u0301\u200d\u0323\u200d",
    "initials": "b.",
    "signs": "c++r&d-",
    "formulas": "$\\x \\( \\cite{",
    "broken words": "ab-\ncd ",
    "one word before a break": "a\u0131",
    "entities": "&#1",
    "escapes": "&amp;amp;lt;p&gt;",
    "mojibake": "cafÃ© ",
    "not signs": "ab¬ ",
    "codes": "AB-1-",
    "mentions and notes": "@a.b-[u/(",
    "quotes": "On 1 May X wrote:\n\n> a\n>>> b\n",
    "signatures": "--\n\nThanks,\n-- \n",
    "headers": "From: a@b\nSent: c\nTo: d\n\n",
    "armour": "-----BEGIN PGP SIGNATURE-----\n",
    "nested replies": "<blockquote type=cite><b ",
    "Korean": "배달이",
}
CHARACTERS = 500_000


def seconds(tokenizer: Tokenizer, piece: str, characters: int) -> float:
    text = "a" + piece * (characters // len(piece)) + "-\nb"
    start = time.process_time()
    tokenizer([text])
    return time.process_time() - start


def main() -> None:
    tokenizer = Tokenizer(segmenters=installed_segmenters())
    print(f"| Text | {CHARACTERS:,} characters | Four times as many | Ratio |\n|---|---|---|---|")
    for name, piece in TEXTS.items():
        seconds(tokenizer, piece, 100)  # Compile first.
        small = seconds(tokenizer, piece, CHARACTERS)
        large = seconds(tokenizer, piece, 4 * CHARACTERS)
        print(f"| {name} | {small:.3f} s | {large:.3f} s | {large / small:.1f} |")


if __name__ == "__main__":
    main()
