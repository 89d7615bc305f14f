"""What one scan of the input found, and whether that is fit to work on."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

from hartm_spark.corpus.census import Census
from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.errors import InputError, Message, NoDocumentsError, Option, listing
from hartm_spark.inputs.columns import check_columns
from hartm_spark.inputs.records import Parsed, Reject
from hartm_spark.inputs.values.date_order import DateOrders
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import WEIGHT

log = logging.getLogger(__name__)


@dataclass
class Survey:
    census: Census = field(default_factory=Census)
    spellings: int = 0  # distinct tokens, summed over batches
    # Neither the documents' order nor their files' names count.
    contents: Fingerprint = field(default_factory=Fingerprint)
    columns: dict[str, set[str]] = field(default_factory=dict)  # by file
    rejected: int = 0
    first_reject: Reject | None = None
    failure: InputError | None = None
    suggested: dict[str, str] = field(default_factory=dict)  # by file: the likeliest text column, if it has none
    hidden: Counter[str] = field(default_factory=Counter)  # by file: the rows that their sheets hide
    date_orders: DateOrders = field(default_factory=DateOrders)
    pieces: list[Parsed] = field(default_factory=list)  # the ends and failures of pieces that are yet to be joined

    @classmethod
    def of(cls, chunks: Iterable[Parsed]) -> Self:
        return reduce(cls.merge, map(cls.of_chunk, chunks), cls())

    @classmethod
    def of_chunk(cls, parsed: Parsed) -> Self:
        if parsed.piece:
            return cls(pieces=[parsed] if parsed.extent or parsed.failure else [])
        survey = cls(
            columns=parsed.columns, rejected=len(parsed.rejects), failure=parsed.failure, suggested=parsed.suggested
        )
        survey.hidden.update(parsed.hidden)
        survey.date_orders.merge(parsed.date_orders)
        if parsed.batch:
            survey.census = Census.of(parsed.batch)
            survey.spellings = sum(len(one.tokens) for one in parsed.batch.fields.values())
            survey.contents = Fingerprint.of(parsed.batch.keys)
        if parsed.rejects:
            first = min(parsed.rejects)
            survey.first_reject = replace(first, record=first.record[:200])
        return survey

    def merge(self, other: Self) -> Self:
        self.census.merge(other.census)
        self.spellings += other.spellings
        self.contents += other.contents
        for file, columns in other.columns.items():
            self.columns[file] = self.columns.get(file, set()) | columns
        self.suggested = other.suggested | self.suggested
        self.hidden.update(other.hidden)
        self.date_orders.merge(other.date_orders)
        self.pieces += other.pieces
        self.rejected += other.rejected
        self.first_reject = min(filter(None, [self.first_reject, other.first_reject]), default=None)
        self.failure = min(filter(None, [self.failure, other.failure]), key=str, default=None)
        return self

    @property
    def fingerprint(self) -> str:
        """The same for two inputs with the same documents."""
        return f"{self.census.documents}-{self.contents.hashes:016x}"

    def check(self, settings: Settings, optional: Iterable[str]) -> None:
        """Refuse an input that is broken or empty, and log what the others hold. `optional` columns may be absent."""
        census = self.census
        if self.failure:
            raise self.failure
        if self.first_reject and settings.bad_records == "stop":
            first = self.first_reject if settings.keep_text else replace(self.first_reject, record="")
            raise first.error(Message("to set such records aside, ", Option("bad_records", "skip")))
        check_columns(self.columns, settings, optional, self.suggested)
        if not census.documents:
            empty = "the collection is empty: the input holds no documents"
            if self.first_reject:
                broken = f", and {self.rejected:,} broken records, such as "
                raise InputError(Message(empty, broken, self.first_reject.error()))
            raise NoDocumentsError(empty)
        if settings.weight_column not in (None, *optional) and WEIGHT not in census.columns.names:
            cure = Message("weigh whole inputs with ", Option("input_weights"))
            raise InputError(Message(Option("weight_column"), ": this input has no columns"), cure=cure)
        log.info("Read %s documents, %s of them empty", f"{census.documents:,}", f"{census.empty:,}")
        if self.hidden:
            rows = f"{self.hidden.total():,}"
            log.warning(
                "Read %s hidden rows of %s; delete them to leave them out", rows, listing(sorted(self.hidden), 5)
            )
        if reject := self.first_reject:
            # Warnings are stored with the output, and a reason may quote the record.
            shown = reject.error() if settings.keep_text else reject.error().place
            log.warning("Skipped %s broken records. The first: %s", f"{self.rejected:,}", shown)
