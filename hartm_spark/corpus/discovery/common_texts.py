"""Find the texts that many documents are, word for word: a survey's commonest answers, or a log's commonest lines."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus import pool
from hartm_spark.corpus.census import Tallies, tally_of
from hartm_spark.corpus.discovery.chance import many
from hartm_spark.text.tokens import TokenBatch

_SHARE = 0.002  # of the documents
_LONGEST = pool.SHORT  # tokens. It spares a collection of articles a shuffle of all its keys.


def common_texts(collection: Tallies) -> dict[int, int]:
    """The number of documents that have each such text, by their key, in ascending order."""
    select = partial(_select, least=many(collection.census.documents, _SHARE))
    tally = collection.for_sample(0).tally(_count_keys, select)
    return dict(sorted(zip(map(int, tally["token"].to_pylist()), tally["documents"].to_pylist(), strict=True)))


def _count_keys(batch: TokenBatch) -> Iterable[pa.Table]:
    lengths = batch.lengths()
    keys, counts = np.unique(batch.keys[(lengths > 0) & (lengths <= _LONGEST)], return_counts=True)
    yield tally_of("", pa.table({"token": keys, "count": counts, "documents": counts}))


def _select(tally: pa.Table, least: float) -> pa.Table:
    return tally.filter(pc.field("documents") >= least)
