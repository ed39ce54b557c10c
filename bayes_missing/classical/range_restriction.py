"""The classical corrections for a sample that was selected on some of its columns."""

import numpy as np
import pandas as pd

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError

ROUNDING = 1e-10


def thorndike(r: float, sd_selected: float, sd_pool: float) -> float:
    r"""Correct a correlation for direct selection on one of its two variables (case II).

    Parameters
    ----------
    r : float
        The correlation of x and y among those selected on x.
    sd_selected, sd_pool : float
        The SD of x among those selected, and in the whole pool.

    Returns
    -------
    float
        The correlation in the pool, if y is linear in x with constant residual variance.

    Notes
    -----
    With :math:`u` = `sd_pool` / `sd_selected`, it is :math:`u r / \sqrt{1 + r^2 (u^2 - 1)}`
    (Thorndike 1949, Personnel Selection). It equals FIML on x and y when x is complete and both
    SDs have the divisor n.
    """
    if not (is_number(r) and -1 <= r <= 1):
        raise DataError(f"`r` must be a correlation, between -1 and 1; got {r!r}.")
    _check_sd(sd_selected, "sd_selected")
    _check_sd(sd_pool, "sd_pool")
    return float(corrected_correlation(np.asarray(r), np.asarray(sd_pool / sd_selected)))


def corrected_correlation(r: np.ndarray, sd_ratio: np.ndarray) -> np.ndarray:
    """Case II on arrays."""
    return r * sd_ratio / np.hypot(r * sd_ratio, np.sqrt(1 - r**2))


def pearson_lawley(selected_cov: pd.DataFrame, pool_cov: pd.DataFrame) -> pd.DataFrame:
    r"""Correct a covariance matrix for selection on several variables.

    Parameters
    ----------
    selected_cov : DataFrame
        The covariances (not correlations) of all variables among those selected.
    pool_cov : DataFrame
        The covariances of the selection variables in the whole pool, under the same names.

    Returns
    -------
    DataFrame
        The covariances of all variables in the pool, in the order of `selected_cov`.

    Notes
    -----
    Selection on x leaves the regression on x as it was. With :math:`S` the selected covariances,
    :math:`P` the pool's and :math:`B = S_{xx}^{-1} S_{x \cdot}`, the result is
    :math:`S + B^\top (P - S_{xx}) B` (Pearson 1903; Lawley 1943). It equals FIML when x is
    complete, the other columns are missing together, and both matrices have the divisor n.
    """
    selected, pool = _covariance(selected_cov, "selected_cov"), _covariance(pool_cov, "pool_cov")
    names = selected_cov.columns
    if unknown := [name for name in pool_cov.columns if name not in names]:
        raise DataError(
            f"`pool_cov` has {unknown}, which `selected_cov` lacks; it has {list(names)}. "
            "Give the selection variables the same names in both."
        )
    x = names.get_indexer(pool_cov.columns)
    before = selected[np.ix_(x, x)]
    if np.linalg.eigvalsh(_unit_diagonal(before))[0] < ROUNDING:
        raise DataError(
            f"The selection variables {list(pool_cov.columns)} are collinear among those "
            "selected. Leave one of them out of `pool_cov`."
        )
    return pd.DataFrame(corrected_covariance(selected, x, pool), index=names, columns=names)


def corrected_covariance(selected: np.ndarray, x: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Pearson-Lawley on arrays; `x` has the positions of the selection variables."""
    before = selected[np.ix_(x, x)]
    slopes = np.linalg.solve(before, selected[x])
    corrected = selected + slopes.T @ (pool - before) @ slopes
    return (corrected + corrected.T) / 2


def _check_sd(sd: float, name: str) -> None:
    if not (is_number(sd) and sd > 0):
        raise DataError(f"`{name}` must be a positive number, not {sd!r}.")


def _covariance(frame: pd.DataFrame, name: str) -> np.ndarray:
    """The values of a labelled covariance matrix, with its rows in the order of its columns."""
    if not (
        isinstance(frame, pd.DataFrame)
        and not frame.empty
        and frame.index.is_unique
        and frame.columns.is_unique
        and set(frame.index) == set(frame.columns)
    ):
        raise DataError(
            f"`{name}` must be a square DataFrame with the same names on its rows and columns, "
            "such as df.cov()."
        )
    numbers = frame.reindex(frame.columns).apply(pd.to_numeric, errors="coerce")
    cov = numbers.to_numpy(float, na_value=np.nan)
    if not (np.isfinite(cov).all() and (np.diag(cov) > 0).all()):
        raise DataError(f"`{name}` must hold finite numbers, with positive variances.")
    corr = _unit_diagonal(cov)
    if np.abs(corr - corr.T).max() > ROUNDING or np.linalg.eigvalsh(corr)[0] < -ROUNDING:
        raise DataError(
            f"`{name}` is not a covariance matrix: it must be symmetric and positive "
            "semi-definite. Compute every entry from the same rows, as df.dropna().cov() does."
        )
    return cov


def _unit_diagonal(cov: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.diag(cov))
    return cov / np.outer(sd, sd)
