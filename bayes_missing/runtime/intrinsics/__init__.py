"""The machine code of the `native` functions, which is written in LLVM's own terms."""

from bayes_missing.runtime.intrinsics.library_calls import (
    blas_product,
    exponential,
    gamma,
    ndtri_exp,
    random_bits,
)
from bayes_missing.runtime.intrinsics.short_loops import FAST_MATH, add_multiple, copy_into, dot

__all__ = [
    "FAST_MATH",
    "add_multiple",
    "blas_product",
    "copy_into",
    "dot",
    "exponential",
    "gamma",
    "ndtri_exp",
    "random_bits",
]
