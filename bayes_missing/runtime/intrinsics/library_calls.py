"""Calls of C functions in NumPy, SciPy and BLAS."""

import ctypes
from typing import Any

import numpy.random._generator as numpy_random
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic


def _link_libraries() -> None:
    """By name, since a ctypes pointer would keep its callers out of numba's disk cache."""
    address = get_cython_function_address("scipy.special.cython_special", "ndtri_exp")
    binding.add_symbol("bayes_missing_ndtri_exp", address)
    library = ctypes.CDLL(numpy_random.__file__)  # as in NumPy's manual, "Extending via CFFI"
    for name in ("random_standard_exponential", "random_standard_gamma"):
        pointer = ctypes.cast(getattr(library, name), ctypes.c_void_p)
        binding.add_symbol(f"bayes_missing_{name}", pointer.value)


_link_libraries()


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"bayes_missing_{name}")
    return builder.call(function, arguments)


@intrinsic
def ndtri_exp(_: Any, log_p: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "ndtri_exp", arguments[0], ir.IntType(32)(0))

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
        kind = ir.FunctionType(ir.IntType(64), [source.state.type]).as_pointer()
        return builder.call(builder.inttoptr(source.fnptr_next_uint64, kind), [source.state])

    return types.int64(rng), generate


@intrinsic
def exponential(_: Any, rng: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _bitgen_t(context, builder, rng, arguments[0])
        return _call(builder, "random_standard_exponential", source)

    return types.float64(rng), generate


@intrinsic
def gamma(_: Any, shape: Any, rng: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _bitgen_t(context, builder, rng, arguments[1])
        return _call(builder, "random_standard_gamma", source, arguments[0])

    return types.float64(types.float64, rng), generate


@intrinsic
def blas_product(_: Any, left: Any, right: Any) -> Any:
    from numba.np.arrayobj import _empty_nd_impl
    from numba.np.linalg import call_xxgemm

    matrix = types.float64[:, ::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def described(kind: Any, array: Any) -> tuple[Any, Any, Any]:
            return kind, cgutils.unpack_tuple(builder, array.shape), array.data

        x = context.make_array(left)(context, builder, arguments[0])
        y = context.make_array(right)(context, builder, arguments[1])
        shape = [builder.extract_value(x.shape, 0), builder.extract_value(y.shape, 1)]
        out = _empty_nd_impl(context, builder, matrix, shape)
        call_xxgemm(
            context, builder, *described(left, x), *described(right, y), *described(matrix, out)
        )
        return out._getvalue()  # noqa: SLF001

    is_suited = all(each.dtype == types.float64 and each.is_contig for each in (left, right))
    return (matrix(left, right), generate) if is_suited else None
