"""What a maximum-likelihood search returns, whichever optimiser ran."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem

# Standard errors are differences over this fraction of a standard error.
STEP = 1e-5

# Information per row below this counts as none.
FLAT = 1e-8

# Log-likelihoods closer than this count as equal.
TIE = 1e-5

type Rows = slice | np.ndarray
ALL_ROWS: Rows = slice(None)


class Curvature(Protocol):
    """The observed information H at a maximum, in the forms that standard errors need."""

    def perturbations(self) -> Iterator[Parameters]:
        """Batches of parameters, each `STEP` standard errors along one of K independent directions.

        A function of them gets its delta-method variance by summing its squared changes.
        """

    def row_scores(self, problem: Problem, rows: Rows = ALL_ROWS) -> np.ndarray:
        """The score s of each of `rows` of `problem.cells`, as (rows, F); zero for an empty row."""

    def loadings(self, jacobian: np.ndarray) -> np.ndarray:
        """H⁻¹∇f as (F, T), so that `row_scores @ loadings` are the influence values of f.

        `jacobian`, (K, T), is the change of T quantities per standard error along each direction.
        """


@dataclass(frozen=True)
class Maximum:
    """A verified local maximum, the highest found."""

    parameters: Parameters
    loglik: float  # on the standardised scale
    curvature: Curvature | None  # None where standard errors do not exist
    ties: tuple[Parameters, ...] = ()  # other points that fit equally well
    is_flat: bool = False  # whether the ties lie on a ridge, rather than at separate peaks
    runner_up: tuple[Parameters, float] | None = None  # the next peak, and how much lower it is


class Peak(NamedTuple):
    parameters: Parameters
    loglik: float


def among_peaks(
    best: Peak,
    others: Sequence[Peak],
    curvature: Curvature | None,
    *,
    is_flat: bool,
    rounding: float = 0.0,
) -> Maximum:
    """The maximum at `best`, with the `others` sorted into its ties and its runner-up.

    `rounding` is the error of a log-likelihood, where that may be as large as `TIE`.
    """
    level = best.loglik - TIE - rounding
    ties = tuple(peak.parameters for peak in others if peak.loglik > level)
    runner_up = None
    if lower := [peak for peak in others if peak.loglik <= level]:
        second = max(lower, key=lambda peak: peak.loglik)
        runner_up = second.parameters, best.loglik - second.loglik
    return Maximum(best.parameters, best.loglik, curvature, ties, is_flat, runner_up)


def along_ridge(flat_directions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random unit step among the columns given. A climb from there ends at a tied point."""
    step = flat_directions @ rng.standard_normal(flat_directions.shape[1])
    return step / np.linalg.norm(step)


def inverse_root(information: np.ndarray, *, is_flat: bool) -> np.ndarray:
    """Rows R with R'R the inverse of `information`, flat directions left out. Overwrites it."""
    if is_flat:
        values, vectors = np.linalg.eigh(information)
        return (vectors[:, values > FLAT] / np.sqrt(values[values > FLAT])).T
    from scipy.linalg import cholesky, lapack

    lower = cholesky(information.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(lapack.dtrtri(lower, lower=1, overwrite_c=1)[0])


def newton_step(
    information: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An uphill step that ignores flat directions, with the eigenvalues and eigenvectors."""
    values, vectors = np.linalg.eigh(information)
    curved = np.abs(values) > FLAT
    step = vectors[:, curved] @ (gradient @ vectors[:, curved] / np.abs(values[curved]))
    return step, values, vectors
