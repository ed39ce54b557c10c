"""The machine code of the `native` functions, which is written in LLVM's own terms."""

from bayes_missing.runtime.intrinsics.library_calls import (
    blas_product,
    exponential,
    gamma,
    ndtri_exp,
    random_bits,
)
from bayes_missing.runtime.intrinsics.short_loops import FAST_MATH, short_add, short_copy, short_dot

__all__ = [
    "FAST_MATH",
    "blas_product",
    "exponential",
    "gamma",
    "ndtri_exp",
    "random_bits",
    "short_add",
    "short_copy",
    "short_dot",
]
