"""Random numbers inside kernels. Each is the one that NumPy's method would draw from `rng`.

numba's own versions of those methods take two seconds to compile.
"""

import math

import numpy as np

from bayes_missing.runtime.jit import inlined, kernel, native

# The ziggurat of Marsaglia and Tsang (2000): layers of one area, of which the lowest has the tail.
LAYERS, TAIL = 256, 3.6541528853610088


def _ziggurat() -> np.ndarray:
    """For each layer: its width, the width that lies wholly under the curve, and its two heights."""
    height = math.exp(-(TAIL**2) / 2)
    area = TAIL * height + math.sqrt(math.pi / 2) * math.erfc(TAIL / math.sqrt(2))
    layers, width = np.empty((LAYERS, 4)), TAIL
    layers[0] = area / height, TAIL, 0.0, height
    for layer in range(LAYERS - 1, 0, -1):
        top = height + area / width if layer > 1 else 1.0
        inner = math.sqrt(-2 * math.log(top))
        layers[layer] = width, inner, height, top
        width, height = inner, top
    return layers


_ZIGGURAT = _ziggurat()


@native
def exponential(rng: np.random.Generator) -> float:
    return rng.standard_exponential()


@native
def gamma(shape: float, rng: np.random.Generator) -> float:
    return rng.standard_gamma(shape)


@native
def random_bits(rng: np.random.Generator) -> int:
    return rng.bit_generator.random_raw()


@inlined
def normal(rng: np.random.Generator) -> float:
    """NumPy's ziggurat branches on a random sign, which takes half its time. This multiplies."""
    while True:
        bits = random_bits(rng)
        layer, sign = bits & 255, 1 - (bits >> 7 & 2)
        x = (bits >> 9 & 2**52 - 1) * 2.0**-52 * _ZIGGURAT[layer, 0]
        if x < _ZIGGURAT[layer, 1]:
            return sign * x
        if layer == 0:
            return (1 - (bits >> 16 & 2)) * _in_tail(rng)
        if _is_under_curve(x, layer, rng):
            return sign * x


@kernel
def _in_tail(rng: np.random.Generator) -> float:
    while True:
        excess = -math.log1p(-rng.random()) / TAIL
        if -2 * math.log1p(-rng.random()) > excess * excess:
            return TAIL + excess


@kernel
def _is_under_curve(x: float, layer: int, rng: np.random.Generator) -> bool:
    bottom, top = _ZIGGURAT[layer, 2], _ZIGGURAT[layer, 3]
    return bottom + (top - bottom) * rng.random() < math.exp(-0.5 * x * x)


@kernel
def normals(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    result = np.empty((rows, columns))
    for a in range(rows):
        for b in range(columns):
            result[a, b] = normal(rng)
    return result
