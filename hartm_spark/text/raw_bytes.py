"""Read UTF-8 in compiled code, several bytes at a time. The processor is little-endian, as all of numba's are.

These functions are compiled into their callers, so after a change here, delete the __pycache__ folders.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hartm_spark.runtime import inlined

_RUN = 16  # bytes that are compared at once
_STRETCH = 64  # the same, where what is looked for is rare


@inlined
def byte_at(data: np.ndarray, at: int) -> np.int64:
    """``data[at]``. With an unsigned index, numba does not check for a negative one."""
    return np.int64(data[np.uint64(at)])


@inlined
def is_letter(byte: np.uint8) -> bool:
    """Whether it is an ASCII letter."""
    return bool(np.uint8((byte | 0x20) - 97) < 26)


@inlined
def is_digit(data: np.ndarray, at: int) -> bool:
    return bool(0x30 <= byte_at(data, at) <= 0x39)


@inlined
def is_alphanumeric(data: np.ndarray, at: int) -> bool:
    """Whether the byte at a place is an ASCII letter or digit."""
    return is_letter(data[np.uint64(at)]) or is_digit(data, at)


@inlined
def bytes_at(data: np.ndarray, at: int, count: int) -> np.uint64:
    """Up to eight bytes as one number."""
    if count > 0 and at + 8 <= len(data):
        return _eight(data, at) & ~np.uint64(0) >> np.uint64(64 - 8 * count)
    value = np.uint64(0)
    for i in range(count):
        value |= np.uint64(byte_at(data, at + i)) << np.uint64(8 * i)
    return value


@inlined
def after_plain_letters(data: np.ndarray, at: int) -> int:
    """Skip some ASCII letters and digits: nearly always all that there are. It takes no branch for each."""
    return at + _plain_letters(data, at) if at + _RUN <= len(data) else at


def _load(context: Any, builder: Any, kind: Any, args: Any, loaded: Any) -> Any:
    data = context.make_array(kind)(context, builder, args[0]).data
    return builder.load(builder.bitcast(builder.gep(data, [args[1]]), loaded.as_pointer()), align=1)


@intrinsic
def _eight(_: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(context, builder, data, args, ir.IntType(64))

    return types.uint64(data, types.intp), emit


@intrinsic
def _plain_letters(_: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        run = ir.VectorType(ir.IntType(8), _RUN)

        def outside(values: Any, first: str, count: int) -> Any:
            shifted = builder.sub(values, ir.Constant(run, [ord(first)] * _RUN))
            return builder.icmp_unsigned(">=", shifted, ir.Constant(run, [count] * _RUN))

        values = _load(context, builder, data, args, run)
        lower = builder.or_(values, ir.Constant(run, [0x20] * _RUN))
        others = builder.bitcast(builder.and_(outside(lower, "a", 26), outside(values, "0", 10)), ir.IntType(_RUN))
        return builder.zext(builder.cttz(others, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(data, types.intp), emit


def finder(wanted: bytes) -> Callable[[np.ndarray, int, int], int]:
    """Make ``find(data, at, end)`` for compiled code: the place of the next of these bytes, or else `end`."""
    singles = tuple(wanted)

    @intrinsic
    def bytes_before(_: Any, data: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            run = ir.VectorType(ir.IntType(8), _STRETCH)
            values = _load(context, builder, data, args, run)
            matches = (builder.icmp_unsigned("==", values, ir.Constant(run, [byte] * _STRETCH)) for byte in wanted)
            found = builder.bitcast(reduce(builder.or_, matches), ir.IntType(_STRETCH))
            return builder.cttz(found, ir.IntType(1)(0))

        return types.int64(data, types.intp), emit

    @inlined
    def find(data: np.ndarray, at: int, end: int) -> int:
        while at < end and at + _STRETCH <= len(data):
            skipped = bytes_before(data, at)
            if skipped < _STRETCH:
                return min(at + skipped, end)
            at += _STRETCH
        while at < end and byte_at(data, at) not in singles:
            at += 1
        return min(at, end)

    return find
