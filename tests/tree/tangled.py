"""A trained model with shared children on both lower levels: its subjects have no tree, and each document mixes two."""

from functools import cache

import hartm_spark
from tests.planted import plant

PLANTED = plant((14,), documents=360, length=40, own_words=8, purity=0.6)
ROWS = list(PLANTED.rows())


@cache
def model():
    return hartm_spark.fit(ROWS, [3, 6, 14], background_topics=1)
