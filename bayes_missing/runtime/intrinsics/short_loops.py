"""Loops over a short vector, four numbers at a time.

The loop that LLVM would make takes sixteen at a time, and longer over its checks than its work.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# All of fastmath but the promises that there is no NaN and no infinity.
FAST_MATH = ("reassoc", "contract", "arcp", "nsz")
LANES = 4

_DOUBLE, _INT = ir.DoubleType(), ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, LANES)


def _are_vectors(*kinds: Any) -> bool:
    return all((each.dtype, each.ndim, each.layout) == (types.float64, 1, "C") for each in kinds)


class _Vector:
    """A contiguous array of doubles, seen as whole groups of `LANES` and a rest."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data, self.size = builder, array.data, array.nitems
        self.whole = builder.and_(self.size, self.size.type(-LANES))

    def groups(self) -> Any:
        zero, step = self.size.type(0), self.size.type(LANES)
        return cgutils.for_range_slice(self.builder, zero, self.whole, step)

    def rest(self) -> Any:
        return cgutils.for_range_slice(self.builder, self.whole, self.size, self.size.type(1))

    def at(self, index: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [index]), kind.as_pointer())

    def load(self, index: Any, kind: Any) -> Any:
        return self.builder.load(self.at(index, kind), align=8)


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


@intrinsic
def short_dot(_: Any, x: Any, y: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = _Vector(context, builder, x, arguments[0])
        right = _Vector(context, builder, y, arguments[1])

        def add_up(loop: Any, start: Any) -> Any:
            total = cgutils.alloca_once_value(builder, start)
            with loop as (i, _):
                terms = left.load(i, start.type), right.load(i, start.type)
                builder.store(_multiply_add(builder, *terms, builder.load(total)), total)
            _keep_as_written(builder)
            return builder.load(total)

        lanes = add_up(left.groups(), _VECTOR(None))
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_DOUBLE, [_DOUBLE, _VECTOR]),
            f"llvm.vector.reduce.fadd.v{LANES}f64",
        )
        total = builder.call(reduce, [_DOUBLE(0), lanes], fastmath=FAST_MATH)
        return add_up(left.rest(), total)

    return (types.float64(x, y), generate) if _are_vectors(x, y) else None


@intrinsic
def short_add(_: Any, target: Any, factor: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = _Vector(context, builder, target, arguments[0])
        terms = _Vector(context, builder, x, arguments[2])
        factors = _VECTOR(None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[1], _INT(lane))
        for loop, weight in ((terms.groups(), factors), (terms.rest(), arguments[1])):
            with loop as (i, _):
                old, term = sums.load(i, weight.type), terms.load(i, weight.type)
                new = _multiply_add(builder, weight, term, old)
                builder.store(new, sums.at(i, weight.type), align=8)
            _keep_as_written(builder)
        return context.get_dummy_value()

    return (types.void(target, types.float64, x), generate) if _are_vectors(target, x) else None


@intrinsic
def short_copy(_: Any, target: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = _Vector(context, builder, target, arguments[0])
        terms = _Vector(context, builder, x, arguments[1])
        for loop, kind in ((terms.groups(), _VECTOR), (terms.rest(), _DOUBLE)):
            with loop as (i, _):
                builder.store(terms.load(i, kind), copy.at(i, kind), align=8)
            _keep_as_written(builder)
        return context.get_dummy_value()

    return (types.void(target, x), generate) if _are_vectors(target, x) else None
