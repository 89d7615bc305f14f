"""The documents that a model has already, as a run that starts from it sees them."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.copies import with_earlier_rows
from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.analysis.documents.matching import Matched, Past, match
from hartm_spark.analysis.documents.sieve import Sieve
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.engines.base import Documents
from hartm_spark.engines.joined_table import Carry, JoinedTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.memory import REPLACED_TEXTS
from hartm_spark.storage.model_folder import DOCUMENTS, PASSAGES
from hartm_spark.workflows.models import OpenModel, as_allowed
from hartm_spark.workflows.request import Reading

log = logging.getLogger(__name__)

_MOST_REPLACED = 500_000  # texts that a model remembers. It bounds the model's size.
_MANY_REPLACED = 10  # So many, if they are most of the input, suggest ids that start again in each batch.


@dataclass(frozen=True)
class History:
    source: OpenModel
    matched: Matched

    @classmethod
    def of(cls, source: OpenModel, read: Reading, is_update: bool) -> Self:
        """Only an update counts new documents, and lets old ones expire."""
        years = read.settings.keep_years if is_update else None
        if years and not read.settings.date_column:
            raise InputError(Message(Option("keep_years"), " needs ", Option("date_column")))
        past = Past(source.documents(), source.model.record, _replaced_texts(source.model.with_topics("update")))
        with read.engine.phase("match documents"):
            matched = match(read.documents, past, years)
        _log(matched, read.documents.census.documents)
        if past.table and not is_update:  # A model without a table is most likely being given its own documents.
            matched = matched._replace(sieve=replace(matched.sieve, counts_new=False))
        return cls(source, matched)

    def remembered_in(self, model: Hierarchy) -> Hierarchy:
        """The new model, with what the next run's matching needs beside the table."""
        model = replace(model, record=model.record.changed(lacks_rows=self.matched.lacks_rows))
        if not len(self.matched.replaced):
            return model
        hashes = np.concatenate([_replaced_texts(model), np.sort(self.matched.replaced)])[-_MOST_REPLACED:]
        return replace(model, memory={**model.memory, REPLACED_TEXTS: pa.table({"hash": hashes})})

    def earlier_copies(self, copies: Copies) -> Copies:
        table = self.source.documents()
        return with_earlier_rows(copies, table, self.matched.sieve) if table else copies

    def only_new(self, documents: Documents) -> Documents:
        """Those of the run's documents, or of their passages, that the model has not counted."""
        sieve = self.matched.sieve
        return documents.mapped(sieve.only_new) if self._some_known else documents

    @property
    def _some_known(self) -> bool:
        counts = self.matched.counts
        return bool(counts.again or counts.replaced or len(self.matched.sieve.unwritten))

    @cached_property
    def topics_in_use(self) -> set[str]:
        """Those that the old rows name, if they stay."""
        table = self.source.documents()
        sieve = self.matched.sieve
        return (table and table.ask(_NamedTopics(sieve), [*sieve.columns(table.columns), "topics"])) or set()

    def table(self, name: str, labeller: Labeller, model: Hierarchy, carry: Carry | None) -> JoinedTable:
        """`name` is DOCUMENTS or PASSAGES. `carry` moves the rows that stay onto the topics of the new `model`."""
        old = self.source.documents() if name == DOCUMENTS else self.source.passages()
        old = old and as_allowed(old, model)
        in_memory = self.source.table if name == DOCUMENTS else self.source.passage_table
        folder = self.source.source() / name if old and not in_memory else None
        return JoinedTable.of(
            labeller, old, folder, self.matched.sieve, name == PASSAGES, self.source.model.version, carry
        )


@dataclass(frozen=True)
class _NamedTopics:
    sieve: Sieve

    def part(self, rows: pa.Table) -> set[str]:
        entries = rows["topics"].filter(self.sieve.stays(rows)).combine_chunks().flatten()
        return set(pc.unique(entries.field("topic")).to_pylist())

    def merge(self, one: set[str], other: set[str]) -> set[str]:
        return one | other


def _replaced_texts(model: Hierarchy) -> np.ndarray:
    return model.memory[REPLACED_TEXTS]["hash"].to_numpy() if REPLACED_TEXTS in model.memory else np.zeros(0, np.uint64)


def _log(matched: Matched, given: int) -> None:
    counts = matched.counts
    if counts.again:
        log.info("The model has %s of these documents already: they are not counted again", f"{counts.again:,}")
    if counts.replaced >= max(_MANY_REPLACED, given / 2):
        log.warning(
            "%s documents have a known id and a new text, and replace their rows. "
            "If the ids start again in each batch, update the same model again with another %s, or without ids",
            f"{counts.replaced:,}", Option("id_column"),
        )  # fmt: skip
    if matched.too_old:
        log.info("Documents from before %s are left out: %s", matched.sieve.first_day, f"{matched.too_old:,}")
    if matched.deleted:
        log.warning("Documents that were deleted from the model earlier stay out: %s", f"{matched.deleted:,}")
