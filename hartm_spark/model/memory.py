"""What a model remembers only for its updates: tables of bounded size, by name. Any of them may be absent."""

import pyarrow as pa

RARE_WORDS = "rare_words"
"""The counts of tokens that are not in the vocabulary yet, by a hash of the modality and the token."""

SCHEMAS = {
    RARE_WORDS: pa.schema({"hash": pa.uint64(), "count": pa.float64(), "documents": pa.int64()}),
}
