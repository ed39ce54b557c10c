"""The sampler's unconstrained coordinates x, and the prior's density in them.

The prior is written in u, which holds the log of each SD, of each signed loading and of each gap
between thresholds. For a block of correlations it holds the atanh of the canonical partial
correlations, which under LKJ are independent Beta variables (Lewandowski, Kurowicka and Joe 2009).

x is u, except that an SD is a softplus of it. The log of an SD that may well be 0 has a long tail,
which NUTS crosses slowly.
"""

import numpy as np

from bayes_missing.runtime.jit import compact
from bayes_missing.structural.prior import (
    COVARIANCE,
    NORMAL,
    ORDERED,
    SIGNED,
    VARIANCE,
    StructuralPrior,
)

KNEE = 0.15  # the standardised SD below which x is like its log, and above which like itself


@compact
def _in_logs(x: np.ndarray, prior: StructuralPrior) -> np.ndarray:
    u = x.copy()
    for k in range(len(x)):
        if prior.kind[k] == VARIANCE:
            u[k] = np.log(KNEE * (max(x[k], 0.0) + np.log1p(np.exp(-abs(x[k])))))
    return u


@compact
def _block(
    u: np.ndarray, prior: StructuralPrior, block: int, at: int
) -> tuple[np.ndarray, np.ndarray]:
    """Its SDs and its correlations' Cholesky factor. Its covariances are listed from `at`."""
    first = prior.block_starts[block]
    size = prior.block_starts[block + 1] - first
    sd, root = np.zeros(size), np.zeros((size, size))
    for a in range(size):
        k = prior.sd_parameter[first + a]
        sd[a] = prior.sd_factor[first + a] * (np.exp(u[k]) if k >= 0 else 1.0)
        remaining = 1.0
        for b in range(a):
            root[a, b] = remaining * np.tanh(u[prior.covariances[at]])
            remaining /= np.cosh(u[prior.covariances[at]])
            at += 1
        root[a, a] = remaining
    return sd, root


@compact
def constrain(x: np.ndarray, prior: StructuralPrior) -> np.ndarray:
    """θ at x."""
    u = _in_logs(x, prior)
    theta = u.copy()
    for k in range(len(u)):
        kind, partner = prior.kind[k], prior.partner[k]
        if kind == VARIANCE:
            theta[k] = np.exp(2 * u[k])
        elif kind == SIGNED:
            theta[k] = prior.centre[k] * np.exp(u[k])
        elif kind == ORDERED:
            theta[k] = theta[partner] + np.exp(u[k])
        elif partner >= 0:
            theta[k] = u[k] * np.exp(-u[partner])
    at = 0
    for block in range(len(prior.block_starts) - 1):
        sd, root = _block(u, prior, block, at)
        for a in range(len(sd)):
            for b in range(a):
                correlation = 0.0
                for c in range(b + 1):
                    correlation += root[a, c] * root[b, c]
                theta[prior.covariances[at]] = sd[a] * sd[b] * correlation
                at += 1
    return theta


@compact
def with_prior(
    x: np.ndarray, theta: np.ndarray, by_theta: np.ndarray, prior: StructuralPrior
) -> tuple[float, np.ndarray]:
    """The log prior density of x, and its gradient plus that of `by_theta`, which it overwrites."""
    u = _in_logs(x, prior)
    value, gradient = 0.0, np.zeros(len(u))
    for k in range(len(u) - 1, -1, -1):  # a threshold moves those above it
        kind, partner, precision = prior.kind[k], prior.partner[k], 1 / prior.scale[k] ** 2
        if kind in (VARIANCE, SIGNED):
            square = np.exp(2 * u[k])
            value += u[k] - square * precision / 2
            power = 2.0 if kind == VARIANCE else 1.0
            gradient[k] += 1 - square * precision + power * theta[k] * by_theta[k]
        elif kind == ORDERED:
            value += u[k] - (theta[k] - prior.centre[k]) ** 2 * precision / 2
            slope = by_theta[k] - (theta[k] - prior.centre[k]) * precision
            gradient[k] += 1 + slope * np.exp(u[k])
            by_theta[partner] += slope
        elif kind == NORMAL:
            value -= (u[k] - prior.centre[k]) ** 2 * precision / 2
            gradient[k] -= (u[k] - prior.centre[k]) * precision
            gradient[k] += by_theta[k] * (np.exp(-u[partner]) if partner >= 0 else 1.0)
            if partner >= 0:
                gradient[partner] -= by_theta[k] * theta[k]
    at = 0
    for block in range(len(prior.block_starts) - 1):
        value += _add_block(u, theta, by_theta, prior, block, at, gradient)
        size = prior.block_starts[block + 1] - prior.block_starts[block]
        at += size * (size - 1) // 2
    for k in range(len(x)):
        if prior.kind[k] == VARIANCE:
            logistic = 1 / (1 + np.exp(-x[k]))
            slope = logistic * KNEE * np.exp(-u[k])
            value += np.log(slope)
            gradient[k] = gradient[k] * slope + 1 - logistic - slope
    return value, gradient


@compact
def _add_block(
    u: np.ndarray,
    theta: np.ndarray,
    by_theta: np.ndarray,
    prior: StructuralPrior,
    block: int,
    at: int,
    gradient: np.ndarray,
) -> float:
    """The same for one block's covariances."""
    sd, root = _block(u, prior, block, at)
    size, first = len(sd), prior.block_starts[block]
    by_root, value = np.zeros((size, size)), 0.0
    for a in range(size):
        for b in range(a):
            k = prior.covariances[at + a * (a - 1) // 2 + b]
            for member in (a, b):
                if prior.sd_parameter[first + member] >= 0:
                    gradient[prior.sd_parameter[first + member]] += by_theta[k] * theta[k]
            for c in range(b + 1):
                by_root[a, c] += by_theta[k] * sd[a] * sd[b] * root[b, c]
                by_root[b, c] += by_theta[k] * sd[a] * sd[b] * root[a, c]
    for a in range(size):
        later, remaining = by_root[a, a] * root[a, a], root[a, a]
        for b in range(a - 1, -1, -1):
            k = prior.covariances[at + a * (a - 1) // 2 + b]
            shape, partial, cosh = prior.eta + (size - 2 - b) / 2, np.tanh(u[k]), np.cosh(u[k])
            value -= 2 * shape * np.log(cosh)
            gradient[k] += by_root[a, b] * remaining / cosh - partial * (later + 2 * shape)
            later += by_root[a, b] * root[a, b]
            remaining *= cosh
    return value


def near(theta: np.ndarray, prior: StructuralPrior) -> np.ndarray:
    """Coordinates close to θ, which may be improper, but with no correlations."""
    x, kind, partner = theta.copy(), prior.kind, prior.partner
    softplus = np.sqrt(theta[kind == VARIANCE].clip(0.02)) / KNEE
    x[kind == VARIANCE] = softplus + np.log1p(-np.exp(-softplus))
    x[kind == SIGNED] = np.log(np.abs(theta[kind == SIGNED]).clip(0.02))
    x[kind == ORDERED] = np.log((theta - theta[partner])[kind == ORDERED].clip(0.02))
    is_divided = (kind == NORMAL) & (partner >= 0)
    x[is_divided] *= np.sqrt(np.abs(theta[partner[is_divided]]))
    x[kind == COVARIANCE] = 0.0
    return x
