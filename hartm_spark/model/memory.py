"""What a model remembers only for its updates: tables of bounded size, by name. Any of them may be absent."""

import pyarrow as pa

from hartm_spark.corpus import rare_words

RARE_WORDS = "rare_words"
"""The counts of tokens that are not in the vocabulary yet, by a hash of the modality and the token."""

SCHEMAS: dict[str, pa.Schema] = {
    RARE_WORDS: rare_words.SCHEMA,
}
