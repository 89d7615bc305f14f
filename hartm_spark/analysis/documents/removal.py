"""Which rows of a documents table are to be forgotten, and what the table shows of whose words are whose."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.copies import NewOriginals
from hartm_spark.analysis.documents.sieve import are_before
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.identity import Marks, identities
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.inputs.documents import Columns, batch_of
from hartm_spark.numeric import is_in
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import KEY, TAGS, WHOLE_TEXT, string_hashes

_MARK = "@"  # `ID@MARK` names one of several documents that have one id, by the start of its identity.
_MARK_DIGITS = 8  # hexadecimal; enough for the documents that share an id
_SHOWN = 40  # characters of a document, by which a person can tell it from another
_IDENTIFYING = ("id", "date", KEY)


@dataclass(frozen=True)
class Removal:
    """Some documents by name, and all that are dated `before` a day. A passage goes with its document."""

    named: pa.Table  # their rows, with `id`, `identity`, that `by_text` if they had no id, and `text`, a hash
    before: datetime.date | None
    new_originals: NewOriginals | None = None  # for the copies of the named documents

    def takes(self, rows: pa.Table) -> np.ndarray:
        """(rows,): a mask."""
        taken = pc.is_in(rows["id"], self.named["id"].combine_chunks()).to_numpy().copy()
        if taken.any():
            taken[taken] = is_in(_identities(rows.filter(taken)), self.named["identity"].to_numpy())
        return taken | are_before(rows, self.before)

    def stays(self, rows: pa.Table) -> np.ndarray:
        return ~self.takes(rows)

    def __call__(self, rows: pa.Table) -> pa.Table:
        """The rows that stay. None of them names a document that was named here."""
        rows = rows.filter(self.stays(rows))
        return self.new_originals(rows) if self.new_originals else rows

    def identities(self) -> list[str]:
        """Of the named documents, as `record.deleted` has them."""
        found = {*self.named["identity"].to_pylist(), *self.named["by_text"].drop_null().to_pylist()}
        return sorted(f"{identity:016x}" for identity in found)


def find_removal(table: DocumentTable, names: Sequence[str], before: datetime.date | None) -> Removal:
    """Refuses a name that fits no document, or several different ones."""
    if before and "date" not in table.columns:
        raise InputError(Message(Option("before"), " needs dates, and the model's documents have none"))
    ids = pa.array({*names, *(name.rpartition(_MARK)[0] for name in names)}, pa.string())
    query = _WithIds(ids)
    columns = _present(table, [*_IDENTIFYING, "title", "snippet"])
    found = table.ask(query, columns) if names else None
    found = query.part(table.schema.empty_table().select(columns)) if found is None else found
    by_name: dict[str, list[dict]] = {}
    for row in found.to_pylist():
        for name in (row["id"], _marked(row)):
            by_name.setdefault(name, []).append(row)
    if missing := [name for name in names if name not in by_name]:
        raise InputError(f"the documents table has no document {listing(map(repr, missing))}, so nothing is forgotten")
    for name in names:
        _check_one_document(name, by_name[name])
    rows = [row for name in names for row in by_name[name]]
    removal = Removal(pa.Table.from_pylist(rows, found.schema).select(["id", "identity", "by_text", "text"]), before)
    if not rows:
        return removal
    gone = removal.named["id"].combine_chunks()
    return replace(removal, new_originals=NewOriginals.of(table, gone, removal.stays, _present(table, _IDENTIFYING)))


class Traces(NamedTuple):
    """What a table shows of the rows that a removal takes, and of those that it keeps."""

    taken: int
    kept: int
    undated: int  # of those kept
    most_passages: int  # of a document that is taken; 1 in a table of whole documents
    # (rows of Φ,): how many rows show each token, in their stored text or tags
    in_taken: np.ndarray
    in_kept: np.ndarray


def traces_in(table: DocumentTable, removal: Removal, pipeline: Pipeline, reading: Settings) -> Traces | None:
    """None for a table without rows. `reading` says how the model tokenises."""
    text = WHOLE_TEXT if WHOLE_TEXT in table.columns else "snippet"
    columns = _present(table, [*_IDENTIFYING, "passage", "title", text, TAGS])
    return table.ask(_Tracing(removal, pipeline, reading), columns)


def maybe_theirs(pipeline: Pipeline, removal: Removal, traces: Traces) -> np.ndarray:
    """(rows of Φ,): the tokens that may stand only in one document that is taken, or plainly only in several.

    A table seldom holds all of a document's words, so the vocabulary's counts must decide.
    """
    holders = pipeline.vocabulary["documents"].to_numpy()
    theirs = holders <= traces.in_taken
    copies = np.unique(removal.named["text"].to_numpy(), return_counts=True)[1]
    for count in {1, *copies.tolist()}:  # A text that was there twice counted twice.
        theirs |= (holders % count == 0) & (holders <= count * traces.most_passages)
    return theirs & (holders > 0) & (traces.in_kept == 0)


def _present(table: DocumentTable, columns: Iterable[str]) -> list[str]:
    """In an older table, a user's kept column may have the key's name. It holds strings."""
    found = [name for name in columns if name in table.columns]
    return [name for name in found if name != KEY or table.schema.field(KEY).type == pa.int64()]


def _identities(rows: pa.Table) -> np.ndarray:
    """A row from before there were keys counts as one whose id was given."""
    keys = rows[KEY].fill_null(1).to_numpy() if KEY in rows.column_names else np.ones(len(rows), np.int64)
    return identities(rows, keys.view(np.uint64))


def _marked(row: dict) -> str:
    return row["id"] + _MARK + f"{row['identity']:016x}"[:_MARK_DIGITS]


def _check_one_document(name: str, rows: list[dict]) -> None:
    """An id that we derived, such as FILE:LINE, may have been another document's in each run."""
    documents = {_marked(row): row for row in rows}
    if len(documents) > 1:
        choices = (f"{marked!r} ({_described(row)})" for marked, row in sorted(documents.items()))
        cure = f"name those that you mean, out of {listing(choices)}"
        raise InputError(f"{len(documents)} different documents have the id {name!r}", cure=cure)


def _described(row: dict) -> str:
    text = row.get("title") or row.get("snippet")
    return ", ".join([str(row.get("date") or "undated"), *([repr(text[:_SHOWN])] if text else [])])


@dataclass(frozen=True)
class _WithIds:
    ids: pa.Array

    def part(self, rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.is_in(rows["id"], self.ids))
        keys = rows[KEY] if KEY in rows.column_names else pa.nulls(len(rows), pa.int64())
        # Without a key, the snippet is the best sign of a copy.
        signs = rows["snippet" if "snippet" in rows.column_names else "id"].fill_null("").combine_chunks()
        texts = pc.coalesce(pc.shift_right(keys, 1), string_hashes(signs).view(np.int64))
        by_text = Marks.by_text(rows, keys.fill_null(0).to_numpy().view(np.uint64)).identities
        rows = rows.append_column("by_text", pa.array(by_text, mask=keys.is_null().to_numpy(zero_copy_only=False)))
        return rows.append_column("identity", [_identities(rows)]).append_column("text", texts)

    def merge(self, one: pa.Table, other: pa.Table) -> pa.Table:
        return pa.concat_tables([one, other])


@dataclass(frozen=True)
class _Tracing:
    removal: Removal
    pipeline: Pipeline
    reading: Settings

    def part(self, rows: pa.Table) -> Traces:
        taken = self.removal.takes(rows)
        gone = rows.filter(taken)
        kept = rows.filter(~taken)
        undated = kept["date"].null_count if "date" in rows.column_names else 0
        # A kept column may have this name too, and is then a string.
        has_passages = "passage" in rows.column_names and pa.types.is_integer(rows["passage"].type)
        most = pc.max(gone["passage"]).as_py() if has_passages else None
        return Traces(len(gone), len(kept), undated, most or 1, self._holders(gone), self._holders(kept))

    def merge(self, one: Traces, other: Traces) -> Traces:
        return Traces(
            one.taken + other.taken,
            one.kept + other.kept,
            one.undated + other.undated,
            max(one.most_passages, other.most_passages),
            one.in_taken + other.in_taken,
            one.in_kept + other.in_kept,
        )

    def _holders(self, rows: pa.Table) -> np.ndarray:
        pipeline = self.pipeline
        found = [np.zeros(0, np.int32)]
        texts = [rows[name].to_pylist() for name in ("title", "snippet", WHOLE_TEXT) if name in rows.column_names]
        joined = [".\n".join(filter(None, parts)) for parts in zip(*texts, strict=True)]
        if batch := batch_of(Columns({"id": [""] * len(joined)}, joined), self.reading):
            found.append(pipeline.count(batch).indices)
        if TAGS in rows.column_names:
            tags = rows[TAGS].combine_chunks().flatten()
            for modality in pipeline.modalities[1:]:
                tokens = tags.field("token").filter(pc.equal(tags.field("modality"), modality.name))
                found.append(pipeline.rows_of(tokens.cast(pa.large_string()), modality))
        words = np.concatenate(found)
        return np.bincount(words[words >= 0], minlength=len(pipeline))
