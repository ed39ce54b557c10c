"""Random numbers inside kernels, from the bits of a NumPy generator.

numba's own versions of the generator's methods take two seconds to compile, and its normal draw
spends half its time on a branch for the sign.
"""

import math

import numpy as np

from bayes_missing.runtime.jit import compact, inlined, kernel, native

# The ziggurat of Marsaglia and Tsang (2000): layers of one area, of which the lowest has the tail.
LAYERS, TAIL = 256, 3.6541528853610088


def _ziggurat() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each layer's width, the part of that which lies wholly under the curve, and its floor."""
    floor = math.exp(-(TAIL**2) / 2)
    area = TAIL * floor + math.sqrt(math.pi / 2) * math.erfc(TAIL / math.sqrt(2))
    widths, floors = [area / floor, TAIL], [0.0, floor]
    for _ in range(LAYERS - 2):
        floors.append(floors[-1] + area / widths[-1])
        widths.append(math.sqrt(-2 * math.log(floors[-1])))
    return np.array(widths), np.array([*widths[1:], 0.0]), np.array([*floors, 1.0])


_WIDTHS, _CORES, _FLOORS = _ziggurat()
_STEPS = _WIDTHS / 2**55  # for each unit of 56 signed bits


@native
def exponential(rng: np.random.Generator) -> float:
    return rng.standard_exponential()


@native
def gamma(shape: float, rng: np.random.Generator) -> float:
    return rng.standard_gamma(shape)


@native
def random_bits(rng: np.random.Generator) -> int:
    """64 of them, as a signed integer."""
    return int(np.uint64(rng.bit_generator.random_raw()).view(np.int64))


@inlined
def normal(rng: np.random.Generator) -> float:
    while True:
        bits = random_bits(rng)
        layer = bits & LAYERS - 1
        x = (bits >> 8) * _STEPS[layer]
        if abs(x) < _CORES[layer]:
            return x
        size = _beyond_core(abs(x), layer, rng)
        if size > 0:
            return size if x > 0 else -size


@kernel
def _beyond_core(size: float, layer: int, rng: np.random.Generator) -> float:
    """The size of the draw, or 0 if it is refused."""
    if layer:
        height = _FLOORS[layer] + (_FLOORS[layer + 1] - _FLOORS[layer]) * rng.random()
        return size if height < math.exp(-0.5 * size * size) else 0.0
    while True:
        excess = exponential(rng) / TAIL
        if 2 * exponential(rng) > excess * excess:
            return TAIL + excess


@compact
def normals(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    result = np.empty((rows, columns))
    for a in range(rows):
        for b in range(columns):
            result[a, b] = normal(rng)
    return result
