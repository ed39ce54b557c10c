"""Loops over a contiguous vector that may be short: 16 numbers at a time, then 4, then 1.

LLVM's own loop would first check whether the vectors overlap, and then unroll what is left over. On
a row of a table that takes longer than the work.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# All of fastmath but the promises that there is no NaN and no infinity.
FAST_MATH = ("reassoc", "contract", "arcp", "nsz")
WIDTHS = 16, 4, 1

_DOUBLE, _INT = ir.DoubleType(), ir.IntType(32)


def _are_vectors(*kinds: Any) -> bool:
    return all((each.dtype, each.ndim, each.layout) == (types.float64, 1, "C") for each in kinds)


class _Vector:
    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data, self.size = builder, array.data, array.nitems

    def load(self, index: Any, width: int) -> Any:
        return self.builder.load(self._at(index, ir.VectorType(_DOUBLE, width)), align=8)

    def store(self, index: Any, lanes: Any) -> None:
        self.builder.store(lanes, self._at(index, lanes.type), align=8)

    def _at(self, index: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [index]), kind.as_pointer())

    def span(self, width: int) -> tuple[Any, Any]:
        """Where the whole groups of `width` lie that the wider loops leave."""
        builder, number = self.builder, self.size.type
        wider = [each for each in WIDTHS if each > width]
        start = builder.and_(self.size, number(-min(wider))) if wider else number(0)
        return start, builder.and_(self.size, number(-width))

    def loop(self, width: int, body: Callable[[Any, int], None]) -> None:
        builder, step = self.builder, self.size.type(width)
        with cgutils.for_range_slice(builder, *self.span(width), step) as (index, _):
            body(index, width)
        _keep_as_written(builder)


def _keep_as_written(builder: Any) -> None:
    """Stop LLVM from unrolling or vectorising the loop that has just been closed."""
    module = builder.module
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.isvectorized", _INT(1)]),
    ]
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, *hints)  # LLVM knows a loop's own node by this self-reference
    builder.function.blocks[-2].terminator.set_metadata("llvm.loop", loop)


def _multiply_add(builder: Any, x: Any, y: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=FAST_MATH), total, flags=FAST_MATH)


def _repeated(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(_DOUBLE, 1)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, width)(None))


def _sum_of_lanes(builder: Any, lanes: Any) -> Any:
    kind = ir.FunctionType(_DOUBLE, [_DOUBLE, lanes.type])
    name = f"llvm.vector.reduce.fadd.v{lanes.type.count}f64"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, [_DOUBLE(0), lanes], fastmath=FAST_MATH)


@intrinsic
def dot(_: Any, x: Any, y: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = _Vector(context, builder, x, arguments[0])
        right = _Vector(context, builder, y, arguments[1])

        def sum_in_groups(width: int) -> Any:
            lanes = cgutils.alloca_once_value(builder, ir.VectorType(_DOUBLE, width)(None))

            def add(index: Any, width: int) -> None:
                terms = left.load(index, width), right.load(index, width)
                builder.store(_multiply_add(builder, *terms, builder.load(lanes)), lanes)

            left.loop(width, add)
            return _sum_of_lanes(builder, builder.load(lanes))

        total = cgutils.alloca_once_value(builder, _DOUBLE(0))
        for width in WIDTHS:
            # To add up the lanes takes long, so a loop that never ran is left out.
            with builder.if_then(builder.icmp_signed("<", *left.span(width))):
                part = sum_in_groups(width)
                builder.store(builder.fadd(builder.load(total), part, flags=FAST_MATH), total)
        return builder.load(total)

    return (types.float64(x, y), generate) if _are_vectors(x, y) else None


@intrinsic
def add_multiple(_: Any, target: Any, factor: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = _Vector(context, builder, target, arguments[0])
        terms = _Vector(context, builder, x, arguments[2])
        is_longer = builder.icmp_signed(">", terms.size, sums.size)
        terms.size = builder.select(is_longer, sums.size, terms.size)

        def add(index: Any, width: int) -> None:
            old, term = sums.load(index, width), terms.load(index, width)
            factors = _repeated(builder, arguments[1], width)
            sums.store(index, _multiply_add(builder, factors, term, old))

        for width in WIDTHS:
            terms.loop(width, add)
        return context.get_dummy_value()

    return (types.void(target, types.float64, x), generate) if _are_vectors(target, x) else None


@intrinsic
def copy_into(_: Any, target: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = _Vector(context, builder, target, arguments[0])
        terms = _Vector(context, builder, x, arguments[1])
        for width in WIDTHS:
            terms.loop(width, lambda index, width: copy.store(index, terms.load(index, width)))
        return context.get_dummy_value()

    return (types.void(target, x), generate) if _are_vectors(target, x) else None
