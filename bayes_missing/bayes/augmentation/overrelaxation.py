"""Steps that land on the far side of a conditional distribution's centre (Adler 1981).

Imputations lean towards the parameters that drew them, so with a fraction f of the information
missing, plain draws have the autocorrelation f. A step to −α times the old distance from the
centre makes that f − α (1 − f). Each step here is reversible, so it can also be a proposal, and
with α = 0 it is a plain draw. From a start far out, a Metropolis test can refuse every step
across, so a chain must take plain draws too.
"""

import math

import numpy as np

from bayes_missing.likelihood.variates import exponential, gamma, normal
from bayes_missing.runtime.jit import inlined

PLAIN_SHARE = 0.1  # of the steps, which are not overrelaxed


@inlined
def overrelaxed(old: float, centre: float, noise: float, alpha: float) -> float:
    """For a normal distribution, of which `centre` + `noise` is a fresh draw."""
    return centre - alpha * (old - centre) + math.sqrt(1 - alpha**2) * noise


@inlined
def overrelaxed_gamma(old: float, shape: float, alpha: float, rng: np.random.Generator) -> float:
    """A Metropolis step on the cube root, which is so nearly normal that few are refused."""
    if alpha == 0 or shape < 1:
        return gamma(shape, rng)
    mode = shape - 1 / 3
    root = (old / mode) ** (1 / 3)
    new_root = overrelaxed(root, 1.0, normal(rng) / math.sqrt(9 * mode), alpha)
    if new_root <= 0:
        return old
    log_odds = 3 * math.log(new_root / root) - (new_root**3 - root**3)
    log_odds += 4.5 * ((new_root - 1) ** 2 - (root - 1) ** 2)
    return mode * new_root**3 if mode * log_odds > -exponential(rng) else old
