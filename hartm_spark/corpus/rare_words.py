"""The counts of tokens that have no row yet. With them, an update admits a word as one run on everything would."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.tags import folded
from hartm_spark.numeric import is_in, scramble
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import string_hashes

MOST_RARE_WORDS = 500_000  # It bounds the model's size. Those in the fewest documents are forgotten.
SCHEMA = pa.schema({"hash": pa.uint64(), "count": pa.float64(), "documents": pa.int64()})


def token_hashes(tally: pa.Table, caseless: tuple[str, ...]) -> np.ndarray:
    """(rows,): a hash of each row's modality and token. In the `caseless` modalities, letter case does not count."""
    tokens = tally["token"].combine_chunks()
    hashes = string_hashes(tokens)
    is_tag = pc.is_in(tally["modality"], pa.array(caseless, pa.string())).to_numpy()
    hashes[is_tag] = string_hashes(folded(tokens.filter(is_tag)))
    return scramble(hashes + string_hashes(tally["modality"].combine_chunks()))


@dataclass(frozen=True)
class RareWords:
    table: pa.Table = field(default_factory=SCHEMA.empty_table)  # in ascending order of `hash`

    def counts_of(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`count` and `documents` for each hash, with 0 for one that is not here."""
        places = places_in(self.table["hash"].to_numpy(), hashes)
        count, documents = (np.append(self.table[name].to_numpy(), 0)[places] for name in ("count", "documents"))
        return count, documents

    def plus(self, tally: pa.Table, caseless: tuple[str, ...], vocabulary: pa.Table) -> Self:
        """With a tally added, and without the tokens that the vocabulary has."""
        hashes = np.concatenate([token_hashes(tally, caseless), self.table["hash"].to_numpy()])
        distinct, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
        count, documents = (
            np.bincount(groups, np.concatenate([tally[name].to_numpy(), self.table[name].to_numpy()]), len(distinct))
            for name in ("count", "documents")
        )
        kept = np.flatnonzero(~is_in(distinct, token_hashes(vocabulary, caseless)))
        if len(kept) > MOST_RARE_WORDS:
            is_old = firsts[kept] >= len(tally)  # Among equals these go first, or no new word could gather documents.
            kept = np.sort(kept[np.lexsort((is_old, -documents[kept]))[:MOST_RARE_WORDS]])
        return type(self)(pa.table([distinct[kept], count[kept], documents[kept].astype(np.int64)], schema=SCHEMA))
