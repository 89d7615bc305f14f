"""Count the lines of a piece of a file as it is read, and give its chunks their true numbers afterwards."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.inputs.opening.streams import Blocks, blocks_of, stream_of
from hartm_spark.inputs.records import Extent, Parsed
from hartm_spark.text.tokens import TokenBatch

_LINE = re.compile(r"(?<=line )\d+$")  # as `Record.position` spells it


class LineCounter:
    """Counts the ends of lines in what is read through it. As in `text_lines`, a lone return is one."""

    def __init__(self, stream: Callable[[], BinaryIO]) -> None:
        self._stream = stream
        self.lines = 0

    def open(self) -> BinaryIO:
        return stream_of(self._blocks())

    def _blocks(self) -> Blocks:
        after_return = False
        with self._stream() as stream:
            for block in blocks_of(stream, 2**20):
                self.lines += block.count(b"\n") - (after_return and block.startswith(b"\n"))
                if b"\r" in block:
                    self.lines += block.count(b"\r") - block.count(b"\r\n")
                after_return = block.endswith(b"\r")
                yield block


def renumbered(chunk: Parsed, above: Extent) -> Parsed:
    """A piece's chunk as one reader of the whole file would have made it. `above` is that of the earlier pieces."""

    def moved(place: str) -> str:
        return _LINE.sub(lambda line: str(int(line[0]) + above.lines), place)

    failure = copy(chunk.failure)
    if failure and failure.place and chunk.piece and failure.place != chunk.piece.path:
        failure.place = moved(failure.place)
    doubts = {
        column: doubt._replace(number=doubt.number + above.records, place=moved(doubt.place))
        for column, doubt in chunk.date_orders.doubts.items()
    }
    return replace(
        chunk,
        batch=chunk.batch and _with_later_ids(chunk.batch, above.records),
        rejects=[replace(one, number=one.number + above.records, place=moved(one.place)) for one in chunk.rejects],
        failure=failure,
        date_orders=replace(chunk.date_orders, doubts=doubts),
        piece=None,
    )


def _with_later_ids(batch: TokenBatch, records: int) -> TokenBatch:
    is_derived = (batch.document_keys & np.uint64(1)) == 0
    if not (records and is_derived.any()):
        return batch
    ids = batch.columns["id"].combine_chunks()
    halves = pc.split_pattern(ids.filter(is_derived), ":", max_splits=1, reverse=True)
    numbers = pc.add(pc.list_element(halves, 1).cast(pa.int64()), records).cast(pa.string())
    later = pc.binary_join_element_wise(pc.list_element(halves, 0), numbers, ":")
    ids = pc.replace_with_mask(ids, pa.array(is_derived), later)
    return replace(batch, columns=batch.columns.set_column(batch.columns.column_names.index("id"), "id", ids))
