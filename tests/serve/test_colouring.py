import numpy as np
import pytest

import hartm_spark
from hartm_spark.serve.colouring import spans

GROUPS = [["C++", "X-ray", "compiler"], ["Поезд", "हिन्दी", "東京", "電車"]]


@pytest.fixture(scope="module")
def model():
    documents = [[word.lower() for word in words] for words in GROUPS] * 20
    return hartm_spark.fit(documents, 2, language="none", max_df=1.0, passes=5)._hierarchy


def test_words_are_found_in_any_script_and_with_their_own_punctuation(model):
    text = "A C++ compiler's X-ray. ПОЕЗД/हिन्दी, 東京の電車_"
    pieces = spans(model, text, np.array([0.5, 0.5]))
    assert "".join(piece for piece, _ in pieces) == text
    by_topic = {}
    for piece, topics in pieces:
        by_topic.setdefault(topics and topics[0], []).append(piece)
    del by_topic[None]
    assert list(by_topic.values()) == [["C++", "compiler", "X-ray"], ["ПОЕЗД", "हिन्दी", "東京", "電車"]]


def test_a_word_is_not_coloured_by_a_topic_that_the_document_lacks(model):
    coloured = [[piece for piece, topics in spans(model, "compiler поезд", one) if topics] for one in np.eye(2)]
    assert sorted(coloured) == [["compiler"], ["поезд"]]
