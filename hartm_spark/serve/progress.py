"""How far a table's index is."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from tqdm import tqdm

from hartm_spark.analysis.queries import DocumentTable

log = logging.getLogger(__name__)

_ROWS = 2500  # at a time, since each becomes Python objects and may hold a whole text


@dataclass
class Progress:
    """In documents. The thread that builds writes it, and requests read it."""

    done: int = 0
    total: int | None = None  # None until they are counted


def counted_batches(table: DocumentTable, progress: Progress) -> Iterator[pa.Table]:
    """All the rows. A batch is done when the next one is asked for."""
    log.info("Building the index")
    with tqdm(desc="Indexing", total=progress.total, unit=" documents", unit_scale=True, disable=None) as bar:
        for batch in table.batches(table.columns):
            for start in range(0, len(batch), _ROWS):
                rows = pa.table(batch[start : start + _ROWS])
                yield rows
                progress.done += len(rows)
                bar.update(len(rows))
    log.info("Sorting the index")
