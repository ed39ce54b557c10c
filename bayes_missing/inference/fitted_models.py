"""Estimates, variances and degrees of freedom, as statsmodels' results hold them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError


class Fitted(NamedTuple):
    """One analysis of one imputation."""

    estimates: pd.Series
    variances: pd.Series  # of the terms that have a standard error
    df: float


def read_results(results: Any) -> list[Fitted]:
    return [_read(each) for each in (results if isinstance(results, Iterable) else [results])]


def _read(result: Any) -> Fitted:
    if not (hasattr(result, "params") and hasattr(result, "bse")):
        raise DataError(
            f"`results` must be fitted models with `params` and `bse`, not "
            f"{type(result).__name__}. Fit a model to each imputation, as in "
            "[smf.ols(formula, frame).fit() for frame in frames], or give `estimates` and "
            "`variances`."
        )
    estimates, errors = _by_term(result, result.params), _by_term(result, result.bse)
    if hasattr(result, "cov_re_unscaled"):
        # A mixed model's `params` has variance components as ratios to the residual variance.
        # The errors that statsmodels prints for them depend on the outcome's units, so they go.
        estimates.iloc[result.k_fe :] *= result.scale
        errors = errors.iloc[: result.k_fe]
    df = getattr(result, "df_resid_inference", getattr(result, "df_resid", np.inf))
    return Fitted(estimates, errors[errors != 0] ** 2, df)


def _by_term(result: Any, values: Any) -> pd.Series:
    """`params` or `bse` as one column. Where they lack names, the model's data has them."""
    data = getattr(getattr(result, "model", None), "data", None)
    if np.ndim(values) == 2:  # a column per equation
        table = pd.DataFrame(values, dtype=float)
        labels = getattr(data, "cov_names", None)
        if not (isinstance(table.columns, pd.RangeIndex) and isinstance(labels, pd.MultiIndex)):
            labels = pd.MultiIndex.from_product([table.columns, table.index])
        terms = [f"{equation}: {term}" for equation, term in labels]
        return pd.Series(table.to_numpy().ravel(order="F"), terms)
    series = pd.Series(values, dtype=float, copy=True)
    names = getattr(data, "param_names", None) or ()
    if isinstance(values, np.ndarray) and len(names) == len(series):
        return series.set_axis(names)
    return series
