"""The model's parameters on the standardised scale, and the precision matrix that they imply.

The model is a system of regressions with independent standard normal residuals: T (y − B x) for
the columns, where T'T is their precision, and w − G z for the selection indices. With those
rows stacked in A, the precision on z is Λ = A'A.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower
from bayes_missing.runtime.jit import compact, inlined


class Parameters(NamedTuple):
    """One set of parameters, or many along leading axes."""

    coef: np.ndarray  # (..., p, q): B, the means first
    cov: np.ndarray  # (..., p, p)
    selection: np.ndarray  # (..., equations, width of z): G
    edges: np.ndarray  # (..., edges)

    def at(self, index: Any) -> "Parameters":
        return Parameters(*(part[index] for part in self))

    def flat(self) -> "Parameters":
        """With all leading axes as one."""
        batch = self.cov.shape[:-2]
        count = int(np.prod(batch))
        return Parameters(*(part.reshape(count, *part.shape[len(batch) :]) for part in self))

    def each(self) -> Iterator["Parameters"]:
        return (Parameters(*parts) for parts in zip(*self.flat(), strict=True))

    def precision(self) -> tuple[np.ndarray, float, np.ndarray]:
        """For one set: the first three arguments of `e_step`."""
        return *precision_from(self.coef, self.cov, self.selection), self.edges


def normal_parameters(coef: np.ndarray, cov: np.ndarray) -> Parameters:
    """The parameters of a model with no selection equation and no intervals."""
    *batch, p, q = coef.shape
    return Parameters(
        np.ascontiguousarray(coef),
        np.ascontiguousarray(cov),
        np.empty((*batch, 0, p + q)),
        np.empty((*batch, 0)),
    )


def stacked(sets: Sequence[Parameters]) -> Parameters:
    return Parameters(*(np.stack(parts) for parts in zip(*sets, strict=True)))


@compact
def precision_from(
    coef: np.ndarray, cov: np.ndarray, selection: np.ndarray
) -> tuple[np.ndarray, float]:
    """Λ and log|T|."""
    precision_root, log_root_det = invert_lower(cholesky(cov)), 0.0
    for j in range(len(cov)):
        log_root_det += np.log(precision_root[j, j])
    return gram(regressions(precision_root, coef, selection)), log_root_det


@compact
def regressions(precision_root: np.ndarray, coef: np.ndarray, selection: np.ndarray) -> np.ndarray:
    """A: the rows T (y − B x), then the rows w − G z, as coefficients on z."""
    p, q = coef.shape
    equations, width = selection.shape
    rows = np.zeros((p + equations, width))
    for a in range(p):
        for b in range(p):
            rows[a, b] = precision_root[a, b]
        for c in range(q):
            total = 0.0
            for b in range(p):
                total += precision_root[a, b] * coef[b, c]
            rows[a, p + equations + c] = -total
    for k in range(equations):
        for j in range(width):
            rows[p + k, j] -= selection[k, j]
        rows[p + k, p + k] += 1.0
    return rows


@inlined
def regressions_adjoint(
    precision_root: np.ndarray,
    coef: np.ndarray,
    moments: np.ndarray,
    root_grad: np.ndarray,
    coef_grad: np.ndarray,
) -> None:
    """Add the gradients in T and B, where `moments` is minus the gradient in A."""
    p, q = coef.shape
    design = len(moments)  # where x starts in z
    for a in range(p):
        for j in range(p):
            root_grad[a, j] -= moments[a, j]
            for c in range(q):
                root_grad[a, j] += moments[a, design + c] * coef[j, c]
                coef_grad[j, c] += moments[a, design + c] * precision_root[a, j]
