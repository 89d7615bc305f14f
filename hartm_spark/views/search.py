"""What a query's terms are, for the server and for the page. A document must have every term.

A term is a word or a quoted phrase. Its last word matches in every form of its lemma, or else in the English singular
and plural; with a star after it, as the start of a word. serve/full_text.py and assets/terms.js apply these rules.
"""

from hartm_spark.text import grammar

TERM = r'["“”«„]([^"“”«»„]*)["“”»]|((?:[^\s,"“”«»„]|,(?=[0-9]))+)'
"""The first group is a phrase, the second a word. A comma ends a word, but not a number."""
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, and Korean puts none before a particle.

So each character counts as a word.
"""

RULES = {
    "term": TERM,
    "unspaced": UNSPACED,
    "englishWord": grammar.ENGLISH_WORD,
    "numberRules": grammar.NUMBER_RULES,
    "falsePlurals": grammar.FALSE_PLURALS,
}
"""As the page gets them. The patterns must mean the same in Python and in JavaScript."""
