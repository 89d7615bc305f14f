"""The topics of the rows of a user's input, a chunk at a time."""

import logging
from collections import Counter
from itertools import compress

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.documents.fields import fit_column
from hartm_spark.analysis.documents.labelling import labeller
from hartm_spark.analysis.documents.named import PathNames
from hartm_spark.analysis.documents.recognising import Recogniser
from hartm_spark.corpus.survey import Survey
from hartm_spark.engines.base import StoredTable
from hartm_spark.inputs.columns import check_columns
from hartm_spark.inputs.own_rows import Chunk
from hartm_spark.inputs.records import Parsed, Record
from hartm_spark.inputs.registry import READERS
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY, LANGUAGE
from hartm_spark.views.documents import LABELS

log = logging.getLogger(__name__)

REJECTED, SKIPPED = "rejected", "skipped"
"""The statuses of a row that cannot be read, and of one that is no document."""


class RowTopics:
    """Each row's topics: those of its own row in the documents table, or else what the model makes of it now."""

    def __init__(self, model: Hierarchy, table: StoredTable | None, settings: Settings) -> None:
        self._settings = settings
        self._names = PathNames.of(model)
        self._labeller = labeller(model, pa.schema([]), private=True)
        self._rows: Counter[str] = Counter()  # by where their topics came from, or by why they have none
        self._survey = Survey()
        stored = table.columns if table else []
        present = {*self._labeller.schema.names, *({COPY_OF} & set(stored))}
        self._carried = [name for name in (LABELLED_BY, "fit", LANGUAGE, COPY_OF) if name in present]
        self.schema = self._named(self._labeller.schema.empty_table()).schema
        columns = [*LABELS.names, *(name for name in self._carried if name in stored)]
        self._recogniser = Recogniser(model, table, columns, self._named) if table else None

    def of(self, chunk: Chunk) -> pa.Table:
        """A row for each of the chunk's."""
        waiting = {at: record for at, record in enumerate(chunk.records) if record}
        found: list[tuple[str, list[int], pa.Table]] = []
        # The encoder is slow, and only a row that must be labelled needs it.
        parsed = self._parsed(waiting, self._settings.model_copy(update={"embedding_model": None}))
        self._survey.merge(Survey.of_chunk(parsed))
        broken = {(reject.file, reject.number) for reject in parsed.rejects}
        rejected = [at for at, record in waiting.items() if (record.source.path, record.number) in broken]
        found.append(self._without_topics(REJECTED, rejected))
        found.append(self._without_topics(SKIPPED, [at for at, record in enumerate(chunk.records) if not record]))
        places = sorted(waiting.keys() - rejected)
        assert len(places) == len(parsed.batch or ()), "each sound record is one document"
        if parsed.batch and self._recogniser:
            is_known, rows = self._recogniser.rows_of(parsed.batch)
            found.append(("known", list(compress(places, is_known)), rows))
            places = list(compress(places, ~is_known))
        if batch := self._parsed({at: waiting[at] for at in places}, self._settings).batch:
            rows = self._named(self._labeller.label(batch))
            if self._recogniser:  # An id such as news.csv:7 may be another document's in the table.
                rows = rows.set_column(0, "id", pa.nulls(len(rows), pa.string()))
            found.append(("labelled", places, rows))
        for kind, some, _ in found:
            self._rows[kind] += len(some)
        order = np.argsort([at for _, some, _ in found for at in some])
        return pa.concat_tables(rows for _, _, rows in found).take(order)

    def check(self, optional: set[str]) -> None:
        """Once all rows have been seen."""
        check_columns(self._survey.columns, self._settings, optional, self._survey.suggested)

    def tell(self) -> None:
        counts = {kind: f"{self._rows[kind]:,}" for kind in ("known", "labelled", REJECTED, SKIPPED)}
        log.info(
            "Of %s rows, %s have their topics from the documents table", f"{self._rows.total():,}", counts["known"]
        )
        if self._rows["labelled"]:
            log.info(
                "Rows that it does not hold, or cannot tell apart, and that were labelled now: %s", counts["labelled"]
            )
        if self._rows[SKIPPED]:
            log.info("Rows that are blank, totals or headings, with the status %s: %s", SKIPPED, counts[SKIPPED])
        if first := self._survey.first_reject:
            log.warning("Broken rows, with the status %s: %s. The first: %s", REJECTED, counts[REJECTED], first.error())

    def _parsed(self, records: dict[int, Record], settings: Settings) -> Parsed:
        some = list(records.values())
        return READERS[some[0].source.format].parse(some, settings) if some else Parsed()

    def _named(self, rows: pa.Table) -> pa.Table:
        named = self._names(rows)
        for name in self._carried:
            column = rows[name] if name in rows.column_names else pa.nulls(len(rows), pa.string())
            named = named.append_column(name, fit_column(rows) if name == "fit" else column)
        return named

    def _without_topics(self, status: str, places: list[int]) -> tuple[str, list[int], pa.Table]:
        return status, places, pa.Table.from_pylist([{"status": status}] * len(places), self.schema)
