"""Sixteen float32 lanes as a numba type.

LLVM maps them to whatever registers the CPU has. The order of every sum is spelled out here, and not left
to the auto-vectoriser, so that a document's mixture is the same on every machine that fuses multiply-adds.
Indices count array elements, and nothing is bounds-checked.

numba's cache watches only the file of the function that it compiled.
After a change here, delete the __pycache__ folder.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16  # float32 values in a cache line, and in the widest register
_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


def aligned(size: int) -> np.ndarray:
    """Float32 zeros that start on a cache line."""
    space = np.zeros(size + LANES, np.float32)
    skip = -space.ctypes.data % 64 // 4
    return space[skip : skip + size]


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_vector = _Vector()


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any = _FLOATS) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), operands)


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _vector(array, types.intp), emit


@intrinsic
def load_as_floats(_: Any, array: Any, index: Any) -> Any:
    """As `load`, from an array of float32 or of signed integers."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(array.dtype), LANES)
        values = builder.load(_address(context, builder, array, args[0], args[1], stored), align=1)
        return values if array.dtype == types.float32 else builder.sitofp(values, _FLOATS)

    return _vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def store_four(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        four = _shuffle(builder, args[2], args[2], list(range(4)))
        builder.store(four, _address(context, builder, array, args[0], args[1], four.type), align=4)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one = builder.insert_element(ir.Constant(_FLOATS, None), args[0], _I32(0))
        return _shuffle(builder, one, one, [0] * LANES)

    return _vector(types.float32), emit


@intrinsic
def times(_: Any, left: Any, right: Any) -> Any:
    return _vector(_vector, _vector), lambda context, builder, _, args: builder.fmul(*args)


@intrinsic
def plus(_: Any, left: Any, right: Any) -> Any:
    return _vector(_vector, _vector), lambda context, builder, _, args: builder.fadd(*args)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    return _vector(_vector, _vector, _vector), lambda context, builder, _, args: _call(builder, "fmuladd", *args)


@intrinsic
def divided(_: Any, left: Any, right: Any) -> Any:
    return _vector(_vector, _vector), lambda context, builder, _, args: builder.fdiv(*args)


@intrinsic
def where_above(_: Any, tested: Any, least: Any, value: Any) -> Any:
    """The value where `tested` is above `least`, and zero elsewhere."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], ir.Constant(_FLOATS, None))

    return _vector(_vector, _vector, _vector), emit


@intrinsic
def four_sums(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of each vector's lanes, in the first four lanes of the result."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def fold(left: Any, right: Any, first: list[int], step: int) -> Any:
            second = [lane + step for lane in first]
            return builder.fadd(_shuffle(builder, left, right, first), _shuffle(builder, left, right, second))

        pairs = [lane + side + pair for lane in range(0, LANES, 4) for pair in (0, 1) for side in (0, LANES)]
        quads = [lane + side + pair for lane in range(0, LANES, 4) for side in (0, LANES) for pair in (0, 1)]
        sums = fold(fold(args[0], args[1], pairs, 2), fold(args[2], args[3], pairs, 2), quads, 2)
        for half in (8, 4):
            sums = fold(sums, sums, list(range(half)), half)
        return _shuffle(builder, sums, sums, list(range(4)) * (LANES // 4))

    return _vector(_vector, _vector, _vector, _vector), emit


@intrinsic
def four_columns(_: Any, source: Any, starts: Any, first: Any, column: Any) -> Any:
    """Four vectors, the j-th with ``source[starts[first + i] + column + j]`` in lane i."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = context.get_value_type(types.intp)
        quad = ir.VectorType(ir.FloatType(), 4)
        places = (
            _address(context, builder, starts, args[1], builder.add(args[2], index(i)), index) for i in range(LANES)
        )
        rows = [builder.add(builder.load(place), args[3]) for place in places]

        def gathered(i: int) -> Any:
            """Four columns of every fourth row. The shuffles then stay within 128 bits, which any CPU does fast."""
            cells = (_address(context, builder, source, args[0], row, quad) for row in rows[i::4])
            a, b, c, d = (builder.load(cell, align=4) for cell in cells)
            halves = _shuffle(builder, a, b, list(range(8))), _shuffle(builder, c, d, list(range(8)))
            return _shuffle(builder, *halves, list(range(LANES)))

        def zipped(left: Any, right: Any, pattern: tuple[int, ...]) -> list[Any]:
            lanes = [four + lane for four in range(0, LANES, 4) for lane in pattern]
            return [_shuffle(builder, left, right, [lane + half for lane in lanes]) for half in (0, 2)]

        ab, cd = (zipped(gathered(i), gathered(i + 1), (0, LANES, 1, LANES + 1)) for i in (0, 2))
        runs = [run for pair in zip(ab, cd, strict=True) for run in zipped(*pair, (0, 1, LANES, LANES + 1))]
        return context.make_tuple(builder, signature.return_type, runs)

    return types.UniTuple(_vector, 4)(source, starts, types.intp, types.intp), emit


@intrinsic
def add_rounded(_: Any, doubles: Any, index: Any, values: Any) -> Any:
    """Round each vector of a tuple to whole numbers, and add them all to sixteen float64s. Such sums are exact."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        wide = ir.VectorType(ir.DoubleType(), LANES)
        address = _address(context, builder, doubles, args[0], args[1], wide)
        total = builder.load(address, align=8)
        for value in cgutils.unpack_tuple(builder, args[2]):
            total = builder.fadd(total, builder.fpext(_call(builder, "rint", value), wide))
        builder.store(total, address, align=8)

    return types.void(doubles, types.intp, values), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for a cache line to be brought into L2."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(2), _I32(1)])

    return types.void(array, types.intp), emit


@intrinsic
def count_bits(_: Any, value: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lanes_above(_: Any, tested: Any, least: Any) -> Any:
    """A bit for each lane in which `tested` is above `least`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(_vector, _vector), emit
