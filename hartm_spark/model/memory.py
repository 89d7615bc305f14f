"""What a model remembers only for its updates: tables of bounded size, by name. Any of them may be absent.

A column `token` holds words of the main modality, so a row can leave when its word leaves the vocabulary.
"""

import pyarrow as pa

from hartm_spark.corpus import rare_words

RARE_WORDS = "rare_words"
"""The counts of tokens that are not in the vocabulary yet, by a hash of the modality and the token."""

RECENT_DOCUMENTS = "recent_documents"
"""A sample of the latest updates' documents, as bags of words. It shows single ones, so no private model has it."""

FIRST_WORDS = "first_words"
"""How many documents had each word before the first update, and how many more would have, with the later topics."""

NAMED_WORDS = "named_words"
"""Each topic's likeliest words when it got its name."""

REPLACED_TEXTS = "replaced_texts"
"""A hash of the id and the text of each row that a new text has replaced, the latest last."""

SCHEMAS: dict[str, pa.Schema] = {
    REPLACED_TEXTS: pa.schema({"hash": pa.uint64()}),
    RARE_WORDS: rare_words.SCHEMA,
    RECENT_DOCUMENTS: pa.schema(
        {
            "document": pa.int32(),
            "age": pa.int32(),
            "weight": pa.float32(),
            "token": pa.string(),
            "count": pa.float32(),
        }
    ),
    FIRST_WORDS: pa.schema({"token": pa.string(), "documents": pa.float64(), "later": pa.float64()}),
    NAMED_WORDS: pa.schema(
        {"topic": pa.string(), "name": pa.string(), "token": pa.string(), "probability": pa.float32()}
    ),
}
