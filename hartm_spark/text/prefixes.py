"""Fixed phrases that compiled code looks for at one place of a text. ASCII letters match in either case.

A table is compiled into its users, so after a change to one, delete the __pycache__ folders.
"""

from collections.abc import Mapping

import numpy as np

from hartm_spark.runtime import inlined
from hartm_spark.text.raw_bytes import byte_at, is_alphanumeric, is_letter

_BUCKETS = 1024  # by the low five bits of the first two bytes, which case does not change


def prefix_table(phrases: Mapping[int, str]) -> np.ndarray:
    """From each positive value to its phrases, parted by "|". A phrase has two bytes or more.

    The table holds where each bucket starts, and then each phrase as its length, its value and its bytes.
    """
    buckets: list[list[int]] = [[] for _ in range(_BUCKETS)]
    entries = [(phrase.encode().lower(), value) for value, listed in phrases.items() for phrase in listed.split("|")]
    for phrase, value in sorted(entries, key=lambda entry: -len(entry[0])):
        buckets[(phrase[0] & 31) << 5 | phrase[1] & 31] += [len(phrase), value, *phrase]
    starts = np.cumsum([_BUCKETS + 1, *map(len, buckets)])
    return np.array([*starts, *(number for bucket in buckets for number in bucket)], np.uint16)


@inlined
def prefix_at(table: np.ndarray, data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The value of the longest phrase that starts at a byte and does not end inside a word, and its end. Else 0."""
    if at + 2 > end:
        return 0, at
    bucket = (byte_at(data, at) & 31) << 5 | byte_at(data, at + 1) & 31
    entry = byte_at(table, bucket)
    while entry < byte_at(table, bucket + 1):
        stop = at + byte_at(table, entry)
        same = at
        while same < stop <= end and _lower(data, same) == byte_at(table, entry + 2 + same - at):
            same += 1
        if same == stop and not (stop < end and is_alphanumeric(data, stop - 1) and is_alphanumeric(data, stop)):
            return int(byte_at(table, entry + 1)), int(stop)
        entry += 2 + stop - at
    return 0, at


@inlined
def _lower(data: np.ndarray, at: int) -> np.int64:
    return byte_at(data, at) | is_letter(data[np.uint64(at)]) << 5
