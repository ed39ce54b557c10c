"""Random numbers inside kernels, from a NumPy generator."""

import numpy as np

from bayes_missing.runtime.jit import compact, inlined


@inlined
def exponential(rng: np.random.Generator) -> float:
    return rng.standard_exponential()


@inlined
def gamma(shape: float, rng: np.random.Generator) -> float:
    return rng.standard_gamma(float(shape))


@inlined
def normal(rng: np.random.Generator) -> float:
    return rng.standard_normal()


@compact
def normals(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    result = np.empty((rows, columns))
    for a in range(rows):
        for b in range(columns):
            result[a, b] = normal(rng)
    return result
