"""The machine code of the `native` functions, which is written in LLVM's terms and not compiled.

There are two kinds. One calls a C function of NumPy or SciPy. The other is a loop over a short
vector, four numbers at a time, where LLVM's own loop would spend longer on its checks than on work.
"""

import ctypes
from itertools import chain
from typing import Any

import numpy.random._generator as numpy_random
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

# All of fastmath but the promises that there is no NaN and no infinity.
FAST_MATH = ("reassoc", "contract", "arcp", "nsz")
LANES = 4

_DOUBLE, _WORD, _INT = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_MATRIX = types.float64[:, ::1]


def _link_libraries() -> None:
    """By name, since a ctypes pointer would keep its callers out of numba's disk cache."""
    address = get_cython_function_address("scipy.special.cython_special", "ndtri_exp")
    binding.add_symbol("bayes_missing_ndtri_exp", address)
    library = ctypes.CDLL(numpy_random.__file__)  # as in NumPy's manual, "Extending via CFFI"
    for name in ("random_standard_exponential", "random_standard_gamma"):
        pointer = ctypes.cast(getattr(library, name), ctypes.c_void_p)
        binding.add_symbol(f"bayes_missing_{name}", pointer.value)


_link_libraries()


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


@intrinsic
def ndtri_exp(_: Any, log_p: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "bayes_missing_ndtri_exp", _DOUBLE, arguments[0], _INT(0))

    return types.float64(types.float64), generate


def _bit_generator(context: Any, builder: Any, rng_type: Any, rng: Any) -> Any:
    generator = cgutils.create_struct_proxy(rng_type)(context, builder, value=rng)
    kind = types.NumPyRandomBitGeneratorType("bit_generator")
    return cgutils.create_struct_proxy(kind)(context, builder, value=generator.bit_generator)


def _bitgen_t(context: Any, builder: Any, rng_type: Any, rng: Any) -> Any:
    """A pointer to the struct of that name in NumPy's `bitgen.h`."""
    source = _bit_generator(context, builder, rng_type, rng)
    next_uint64 = next_raw = source.fnptr_next_uint64
    fields = source.state, next_uint64, source.fnptr_next_uint32, source.fnptr_next_double, next_raw
    return cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, fields))


@intrinsic
def random_bits(_: Any, rng: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _bit_generator(context, builder, rng, arguments[0])
        kind = ir.FunctionType(_WORD, [source.state.type]).as_pointer()
        return builder.call(builder.inttoptr(source.fnptr_next_uint64, kind), [source.state])

    return types.int64(rng), generate


@intrinsic
def exponential(_: Any, rng: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _bitgen_t(context, builder, rng, arguments[0])
        return _call(builder, "bayes_missing_random_standard_exponential", _DOUBLE, source)

    return types.float64(rng), generate


@intrinsic
def gamma(_: Any, shape: Any, rng: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _bitgen_t(context, builder, rng, arguments[1])
        return _call(builder, "bayes_missing_random_standard_gamma", _DOUBLE, source, arguments[0])

    return types.float64(types.float64, rng), generate


@intrinsic
def blas_product(_: Any, left: Any, right: Any) -> Any:
    from numba.np.arrayobj import _empty_nd_impl
    from numba.np.linalg import call_xxgemm

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y = (context.make_array(_MATRIX)(context, builder, each) for each in arguments)
        shape = [builder.extract_value(x.shape, 0), builder.extract_value(y.shape, 1)]
        result = _empty_nd_impl(context, builder, _MATRIX, shape)
        described = [
            (_MATRIX, cgutils.unpack_tuple(builder, each.shape), each.data)
            for each in (x, y, result)
        ]
        call_xxgemm(context, builder, *chain.from_iterable(described))
        return result._getvalue()  # noqa: SLF001

    return _MATRIX(_MATRIX, _MATRIX), generate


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
        left, right = (_Vector(context, builder, *each) for each in zip((x, y), arguments))

        def add_up(loop: Any, start: Any) -> Any:
            total = cgutils.alloca_once_value(builder, start)
            with loop as (i, _):
                terms = left.load(i, start.type), right.load(i, start.type)
                builder.store(_multiply_add(builder, *terms, builder.load(total)), total)
            _keep_as_written(builder)
            return builder.load(total)

        lanes = add_up(left.groups(), _VECTOR(None))
        reduce = f"llvm.vector.reduce.fadd.v{LANES}f64"
        total = _call(builder, reduce, _DOUBLE, _DOUBLE(-0.0), lanes, fastmath=FAST_MATH)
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
        copy, terms = (_Vector(context, builder, *each) for each in zip((target, x), arguments))
        for loop, kind in ((terms.groups(), _VECTOR), (terms.rest(), _DOUBLE)):
            with loop as (i, _):
                builder.store(terms.load(i, kind), copy.at(i, kind), align=8)
            _keep_as_written(builder)
        return context.get_dummy_value()

    return (types.void(target, x), generate) if _are_vectors(target, x) else None
