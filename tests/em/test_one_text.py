"""One text takes shorter ways through reading and counting than many do."""

import numpy as np
import pyarrow as pa
import pytest

import hartm_spark
from hartm_spark.text.tokenizer import Tokenizer

TEXTS = [
    "Black holes bend light; the black hole's shadow is dark, dark, dark.",
    "Green tea and café au lait in the U.S. cost $5, says <b>www.example.com</b>",
    'Schr\\"odinger drank green\ntea near black ho-\nles',
    "unheard",
    "",
]


@pytest.fixture(scope="module")
def model():
    random = np.random.default_rng(0)
    subjects = (
        ["black holes", "light", "shadow", "dark", "Schrödinger"],
        ["green tea", "café", "U.S.", "lait", "cost"],
    )
    texts = [", ".join(random.choice(subjects[number % 2], 12)) for number in range(200)]
    return hartm_spark.fit(texts, [2, 4], passes=2, max_df=1.0, theta_smoothing=0.1)


@pytest.mark.parametrize("number", range(len(TEXTS)))
def test_a_text_gets_the_same_mixtures_alone_as_among_others(model, number):
    assert {"black holes", "café"} <= set(model.tokens())
    for alone, together in zip(model.transform([TEXTS[number]]), model.transform(TEXTS), strict=True):
        assert np.array_equal(alone, together[[number]])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_ascii_token_is_a_word_alike_with_or_without_other_letters_beside_it(version):
    random = np.random.default_rng(0)
    tokens = ["".join(random.choice(list("adgkpZ0159+#.-'_"), length)) for length in random.integers(6, size=5000)]
    tokens += [*map(chr, range(128)), "1080p", "a12345"]
    are_words = Tokenizer(version=version).are_words
    alone, mixed = (are_words(pa.array(some, pa.large_string())) for some in (tokens, [*tokens, "café"]))
    assert alone.tolist() == mixed[:-1].tolist()
