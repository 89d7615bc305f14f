import numpy as np
import pandas as pd

import hartm_spark
from hartm_spark.em.init import start
from tests.planted import spelled

SUBJECTS, WORDS_EACH, DOCUMENTS, LENGTH = 8, 120, 1500, 6
LABELS = np.arange(DOCUMENTS) % SUBJECTS


def titles():
    """A subject's words follow Zipf's law, and three words in ten stray in from any subject."""
    random = np.random.default_rng(0)
    zipf = 1 / np.arange(3, WORDS_EACH + 3)
    ranks = random.choice(WORDS_EACH, (DOCUMENTS, LENGTH), p=zipf / zipf.sum())
    strays = random.integers(SUBJECTS, size=ranks.shape)
    subjects = np.where(random.random(ranks.shape) < 0.3, strays, LABELS[:, None])
    return [[spelled(word) for word in row] for row in subjects * WORDS_EACH + ranks]


def test_documents_of_six_words_find_their_subjects():
    main = hartm_spark.fit(titles(), SUBJECTS).transform(titles())[0].argmax(1)
    assert pd.crosstab(main, LABELS).max(axis=1).sum() > 0.95 * DOCUMENTS


def test_vectors_made_from_words_shape_the_topics_and_are_not_stored(monkeypatch, tmp_path):
    model = hartm_spark.fit(titles(), SUBJECTS)
    model.save(tmp_path / "model")
    assert not list(tmp_path.glob("model/parameters/*vector*"))

    def own_mass(model):
        """The part of each topic that lies on its own subject's words, on average."""
        subject_of = {spelled(word): word // WORDS_EACH for word in range(SUBJECTS * WORDS_EACH)}
        subjects = np.array([subject_of[token] for token in model.tokens()])
        return pd.DataFrame(model.levels[0].phi()).groupby(subjects).sum().max().mean()

    monkeypatch.setattr(start, "_SHORT_TOKENS", 0)
    # With a vector, a document holds on to its stray words. Without, each word soon goes its own way.
    assert own_mass(model) < own_mass(hartm_spark.fit(titles(), SUBJECTS))


def test_the_order_of_short_documents_does_not_change_the_model():
    forward = hartm_spark.fit(titles(), [3, 8])
    backward = hartm_spark.fit(titles()[::-1], [3, 8])
    assert np.array_equal(forward.levels[1].phi(), backward.levels[1].phi())
