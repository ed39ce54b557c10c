"""Estimates, variances and degrees of freedom, as statsmodels' results hold them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError

# By the name of statsmodels' class of model, or of link.
_LINKS = {
    **dict.fromkeys(["Logit", "MNLogit", "ConditionalLogit"], "logit"),
    **dict.fromkeys(["Log", "CountModel", "PHReg"], "log"),
    **dict.fromkeys(["Identity", "RegressionModel", "MixedLM", "RLM"], "identity"),
    "Probit": "probit",
}


class AnalysedCopy(NamedTuple):
    """One analysis of one imputation."""

    estimates: pd.Series
    variances: pd.Series  # of the terms that have a standard error
    df: pd.Series  # of those terms, had the table been complete
    result: Any

    @property
    def rows(self) -> int | None:
        result = getattr(self.result, "results", self.result)
        outcome = getattr(getattr(result, "model", None), "endog", None)
        return None if outcome is None else len(outcome)

    @property
    def link(self) -> str | None:
        """The scale of the estimates, such as "logit", if the model says which."""
        if hasattr(self.result, "margeff_se"):
            return "identity"
        model = getattr(self.result, "model", None)
        link = getattr(getattr(model, "family", None), "link", None)
        if link is not None:  # whose classes inherit from unlike ones, as CLogLog does from Logit
            return _LINKS.get(type(link).__name__, "other")
        if ordinal := getattr(getattr(model, "distr", None), "name", None):
            return {"logistic": "logit", "norm": "probit"}.get(ordinal, "other")
        names = (kind.__name__ for kind in type(model).__mro__)
        return next((_LINKS[name] for name in names if name in _LINKS), model and "other")

    @property
    def ancillary(self) -> list[Any]:
        """The parameters that are no coefficients: variances, dispersions and thresholds."""
        names = list(self.estimates.index)
        if hasattr(self.result, "cov_re_unscaled"):
            return names[self.result.k_fe :]
        return names[len(names) - getattr(getattr(self.result, "model", None), "k_extra", 0) :]

    @property
    def labels(self) -> dict[Any, Any]:
        """Those that the file gave to the columns and their values, as a table's `attrs`."""
        data = getattr(getattr(self.result, "model", None), "data", None)
        attrs = getattr(getattr(data, "frame", None), "attrs", {})
        return {key: attrs[key] for key in ("labels", "value_labels") if key in attrs}

    def covariance(self) -> pd.DataFrame:
        """Of the terms that have a standard error."""
        result, names, terms = self.result, self.estimates.index, self.variances.index
        if hasattr(result, "margeff_cov"):
            matrix = np.asarray(result.margeff_cov)
        else:
            matrix = np.asarray(result.cov_params() if hasattr(result, "cov_params") else np.nan)
        if matrix.shape == (len(names), len(names)):
            found = pd.DataFrame(matrix, names, names).loc[terms, terms]
            if np.allclose(np.diag(found), self.variances, rtol=1e-6, atol=0):
                return found
        raise DataError(
            f"A joint test needs `cov_params()` in the order of `params`, which this "
            f"{type(result).__name__} does not give. bm.pool tests each coefficient alone."
        )


def read_results(results: Any) -> list[AnalysedCopy]:
    return [_read(result) for result in (results if isinstance(results, Iterable) else [results])]


def _read(result: Any) -> AnalysedCopy:
    if hasattr(result, "margeff_se"):
        table = result.summary_frame()
        if table.index.nlevels == 2:
            table.index = [f"{equation}: {term}" for equation, term in table.index]
        estimates, errors = table.iloc[:, 0], table.iloc[:, 1]
        df = np.min(_complete_data_df(result.results))
    elif hasattr(result, "params") and hasattr(result, "bse"):
        estimates, errors = _by_term(result, result.params), _by_term(result, result.bse)
        df = _complete_data_df(result)
    else:
        raise DataError(
            f"`results` must be fitted models with `params` and `bse`, not "
            f"{type(result).__name__}. Fit a model to each imputation, as in "
            "[smf.ols(formula, frame).fit() for frame in frames], or give `estimates` and "
            "`variances`."
        )
    if hasattr(result, "cov_re_unscaled"):
        # A mixed model's `params` has variance components as ratios to the residual variance.
        # The errors that statsmodels prints for them depend on the outcome's units, so they go.
        estimates.iloc[result.k_fe :] *= result.scale
        errors = errors.iloc[: result.k_fe]
    is_free = errors != 0
    by_term = pd.Series(df, errors.index, float)
    return AnalysedCopy(estimates, errors[is_free] ** 2, by_term[is_free], result)


def _complete_data_df(result: Any) -> Any:
    """One number, or one for each term. What counts is the clusters or events, if there are any."""
    model: Any = getattr(result, "model", None)
    if hasattr(result, "cov_re_unscaled"):
        return _of_mixed_model(model)
    df = getattr(result, "df_resid_inference", getattr(result, "df_resid", np.inf))
    if hasattr(model, "status"):  # a Cox model, counted as R's mice counts it
        df = max(np.count_nonzero(model.status) - len(result.params), 1)
    if (groups := getattr(model, "groups", None)) is not None:
        return min(df, _between_clusters(model.exog, pd.factorize(np.asarray(groups))[0]))
    if (clusters := getattr(result, "n_groups", None)) is not None:
        return min(df, max(np.min(clusters) - 1, 1))
    return df


def _between_clusters(design: np.ndarray, clusters: np.ndarray) -> int:
    """The clusters, less the terms that never vary within one, and at least less their mean."""
    first_rows = np.unique(clusters, return_index=True)[1]
    constant = np.count_nonzero((design == design[first_rows][clusters]).all(axis=0))
    return max(len(first_rows) - max(int(constant), 1), 1)


def _of_mixed_model(model: Any) -> np.ndarray:
    """A term that random effects can mimic is known only as well as their number allows.

    This is the containment rule of SAS's PROC MIXED. Other terms are compared within clusters.
    """
    between = _between_clusters(model.exog, pd.factorize(np.asarray(model.groups))[0])
    effects = [(model.exog_re_li, between)] if model.k_re else []
    for designs in model.exog_vc.mats:
        dense = [z.toarray() if hasattr(z, "toarray") else np.asarray(z) for z in designs]
        effects.append((dense, max(sum(z.shape[1] for z in dense) - 1, 1)))
    df, sizes = np.full(model.k_fe, np.inf), np.abs(model.exog).max(axis=0)
    for designs, count in effects:
        pairs = zip(model.exog_li, designs, strict=True)
        left = np.max([np.abs(x - z @ np.linalg.lstsq(z, x)[0]).max(axis=0) for x, z in pairs], 0)
        df = np.where(left <= 1e-8 * sizes, np.minimum(df, count), df)
    within = len(model.exog) - model.n_groups * model.k_re - np.isinf(df).sum()
    return np.where(np.isinf(df), max(within, between), df)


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
