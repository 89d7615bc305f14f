"""One text takes shorter ways through reading and counting than many do."""

import numpy as np
import pytest

import hartm_spark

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
