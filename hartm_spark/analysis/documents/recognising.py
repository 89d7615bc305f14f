"""Find the row of the documents table that a row of the user's input became, wherever that row stands now."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.fields import tag_modalities, tags_column
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.identity import Marks, keys_of
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.numeric import is_in, scramble
from hartm_spark.text.tokens import KEY, TAGS, TokenBatch, string_hashes

BYTES_A_ROW = 500  # at the peak, with three levels and ids of some 40 characters


class Recogniser:
    """Gives each row of the table to at most one document, which has the same contents.

    Those are its words, its tags and its id; without an id, its date and its first words. A derived id, such as
    news.csv:7, only chooses among documents with equal contents.
    """

    def __init__(
        self, model: Hierarchy, table: DocumentTable, columns: list[str], kept: Callable[[pa.Table], pa.Table]
    ) -> None:
        """`kept` makes what is remembered of a row, from these `columns`. The table must have keys."""
        self._pipeline = model.pipeline
        self._tags = tag_modalities(model) if TAGS in table.columns else []
        self._compared = [name for name in ("date", "snippet") if name in table.columns]
        # Documents may also differ in what the table does not show: a private model's tags, a translation, a vector.
        self._sees_all = len(self._tags) == len(model.pipeline.modalities) - 1
        self._sees_all &= not model.reading.get("embedding_column")

        wanted = dict.fromkeys([*columns, "id", "topics", KEY, *self._compared, *([TAGS] if self._tags else [])])
        hashes, parts = [np.zeros((3, 0), np.uint64)], []
        for rows in (pa.table(batch).filter(batch[KEY].is_valid()) for batch in table.batches(list(wanted))):
            tags = rows[TAGS].combine_chunks() if self._tags else None
            labels = _list_hashes(rows["topics"].combine_chunks())
            hashes.append(np.stack([*self._hashes(rows, keys_of(rows), tags), labels]))
            parts.append(_packed(kept(rows)))
        self._schema = kept(table.schema.empty_table()).schema
        self._rows = pa.concat_tables(parts or [self._schema.empty_table()]).combine_chunks()
        contents, with_ids, labels = np.concatenate(hashes, axis=1)
        taken = _are_ambiguous(contents, labels)  # So no document gets one of those.
        self._by_contents, self._by_id = _Search(contents, taken), _Search(with_ids, taken)

    def rows_of(self, batch: TokenBatch) -> tuple[np.ndarray, pa.Table]:
        """Which documents have a row, as a mask, and what was kept of those rows."""
        tags = tags_column(self._pipeline.with_tags_respelled(batch), self._tags) if self._tags else None
        contents, with_ids = self._hashes(batch.columns, batch.document_keys, tags)
        rows = np.fromiter(self._by_id.take(with_ids), np.int64)
        if self._sees_all:
            rows[rows < 0] = list(self._by_contents.take(contents[rows < 0]))
        return rows >= 0, self._rows.take(rows[rows >= 0]).cast(self._schema)

    def _hashes(self, columns: pa.Table, keys: np.ndarray, tags: pa.Array | None) -> tuple[np.ndarray, np.ndarray]:
        """Both (documents,): of a document's contents, and of those with its id, even a derived one."""
        marks = Marks.of(columns.select(["id"]), keys)
        contents = marks.contents if tags is None else marks.contents + _list_hashes(tags)
        for name in set(self._compared) & set(columns.column_names):
            cells = columns[name].combine_chunks()
            contents = contents + (_date_hashes(cells) if name == "date" else _cell_hashes(cells)) * ~marks.has_id
        return contents, contents + marks.ids


class _Search:
    """The table's rows by a hash. `taken` is shared with the other search, and changed in place."""

    def __init__(self, hashes: np.ndarray, taken: np.ndarray) -> None:
        self._rows = np.argsort(hashes, kind="stable")
        self._hashes = hashes[self._rows]
        self._taken = taken
        self._next = np.arange(len(hashes) + 1)  # for the first of equal hashes: where a free row may be

    def take(self, hashes: np.ndarray) -> Iterator[int]:
        """For each hash, the first free row that has it, or -1."""
        firsts = np.searchsorted(self._hashes, hashes, "left").tolist()
        stops = np.searchsorted(self._hashes, hashes, "right").tolist()
        for first, stop in zip(firsts, stops, strict=True):
            place = next((at for at in range(self._next[first], stop) if not self._taken[self._rows[at]]), stop)
            if first < stop:
                self._next[first] = place
            if place < stop:
                self._taken[self._rows[place]] = True
            yield self._rows[place] if place < stop else -1


def _are_ambiguous(contents: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(rows,): which have the contents of a row with other topics."""
    order = np.argsort(contents)
    ordered, labels = contents[order], labels[order]
    return is_in(contents, ordered[1:][(ordered[1:] == ordered[:-1]) & (labels[1:] != labels[:-1])])


def _cell_hashes(cells: pa.Array) -> np.ndarray:
    """0 for null, which is also what a missing column adds."""
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return string_hashes(cells.fill_null("")) * cells.is_valid().to_numpy(zero_copy_only=False)
    return scramble(cells.cast(pa.float64()).fill_null(0).to_numpy().view(np.uint64).copy())


def _list_hashes(lists: pa.Array) -> np.ndarray:
    """(lists,): of lists of structs, in any order."""
    entries = lists.flatten()
    each = np.zeros(len(entries), np.uint64)
    for cells in entries.flatten():
        each = scramble(each + _cell_hashes(cells))
    hashes = np.zeros(len(lists), np.uint64)
    np.add.at(hashes, pc.list_parent_indices(lists).to_numpy(), each)
    return hashes


def _date_hashes(dates: pa.Array) -> np.ndarray:
    """The same for 3 April and 4 March, since only the whole input settles which of them 03/04 is."""
    year, month, day = (part(dates).fill_null(0).to_numpy() for part in (pc.year, pc.month, pc.day))
    number = (year * 32 + np.minimum(month, day)) * 32 + np.maximum(month, day)
    return scramble(number.astype(np.uint64)) * (number > 0)


def _packed(rows: pa.Table) -> pa.Table:
    """With each name stored once, and room for ids of any total length."""

    def packed(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if column.type != pa.string():
            return column
        return column.cast(pa.large_string()) if name == "id" else column.dictionary_encode()

    return pa.table(list(map(packed, rows.column_names, rows.columns)), rows.column_names)
