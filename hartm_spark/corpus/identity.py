"""What makes a document the same one in another run."""

import numpy as np
import pyarrow as pa

from hartm_spark.numeric import scramble
from hartm_spark.text.tokens import string_hashes


def identities(columns: pa.Table, keys: np.ndarray) -> np.ndarray:
    """(documents,): a hash of the id that the input gave, or else of the text and the date.

    `columns` has `id` and perhaps `date`. `keys` are `TokenBatch.document_keys`.
    """
    by_text = keys.copy()
    if "date" in columns.column_names:
        by_text += columns["date"].cast(pa.int32()).fill_null(0).to_numpy().astype(np.uint64)
    return np.where(keys & np.uint64(1), string_hashes(columns["id"].combine_chunks()), scramble(by_text))
