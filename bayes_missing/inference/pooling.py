"""Rubin's rules, which combine the analyses of several imputed tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bayes_missing.arguments import is_number
from bayes_missing.errors import DataError
from bayes_missing.inference.fitted_models import read_results


def pool(
    results: Iterable[Any] | None = None,
    *,
    estimates: Any = None,
    variances: Any = None,
    df_complete: float | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    r"""Combine the results of one analysis, run on each of m imputations.

    Parameters
    ----------
    results : list, optional
        Fitted statsmodels results, or any objects with ``params`` and ``bse``.
    estimates, variances : array-like of shape (m, terms) or (m,), optional
        In place of `results`: estimates and their *squared* standard errors. Terms that have
        names (a DataFrame, or a list of Series or dicts) are matched by name.
    df_complete : float, optional
        The degrees of freedom that the analysis would have without gaps. By default the
        results' own (with cluster-robust errors, the clusters less one), or infinite (a large
        sample) when they have none.
    prob : float
        The coverage of the intervals.

    Returns
    -------
    DataFrame
        A row per term: ``estimate``, ``se``, ``df``, ``fmi`` (fraction of missing information),
        ``lower``, ``upper`` and ``p`` (two-sided, against 0). They are those of R's ``mice::pool``.
        A model of several equations has terms such as ``"bus: income"``. A mixed model's variance
        components, and coefficients that a constraint fixes, have only their mean ``estimate``.

    Notes
    -----
    With :math:`W` the mean of the variances and :math:`B` the variance of the estimates, the total
    variance is :math:`T = W + (1 + 1/m) B`, and :math:`\lambda = 1 - W / T` is the share due to
    the gaps [1]_. The degrees of freedom :math:`\nu` follow from `df_complete`, :math:`\nu_c` [2]_:

    .. math:: \frac{1}{\nu} = \frac{\lambda^2}{m - 1}
              + \frac{\nu_c + 3}{\nu_c (\nu_c + 1) (1 - \lambda)}

    References
    ----------
    .. [1] Rubin (1987), Multiple Imputation for Nonresponse in Surveys, chapter 3.
    .. [2] Barnard and Rubin (1999), Small-sample degrees of freedom with multiple imputation,
           Biometrika 86, 948-955.
    """
    given = (results is not None, estimates is not None, variances is not None)
    if given not in ((True, False, False), (False, True, True)):
        raise DataError("Give either `results`, or both `estimates` and `variances`.")
    if not (is_number(prob) and 0 < prob < 1):
        raise DataError(f"`prob` must lie between 0 and 1, such as 0.95; got {prob!r}.")
    if results is None:
        return _rubins_rules(
            estimates, variances, np.inf if df_complete is None else df_complete, prob
        )
    fitted = read_results(results)
    all_estimates = _table([each.estimates for each in fitted], "estimates")
    table = _rubins_rules(
        [each.estimates[each.variances.index] for each in fitted],
        [each.variances for each in fitted],
        min(each.df for each in fitted) if df_complete is None else df_complete,
        prob,
    )
    return table.reindex(all_estimates.columns.rename("term")).assign(estimate=all_estimates.mean())


def barnard_rubin_df(known: np.ndarray, m: float, df_complete: Any) -> np.ndarray:
    """`known` is the share of the total variance that lies within the `m` imputations."""
    df_observed = df_complete * (1 - 2 / (df_complete + 3)) * known
    with np.errstate(divide="ignore"):  # Imputations that agree, in a large sample: df is infinite.
        return 1 / ((1 - known) ** 2 / (m - 1) + 1 / df_observed)


def _rubins_rules(estimates: Any, variances: Any, df_complete: float, prob: float) -> pd.DataFrame:
    if not ((is_number(df_complete) or df_complete == np.inf) and df_complete > 0):
        raise DataError(f"`df_complete` must be a positive number, not {df_complete!r}.")
    terms, q, u = _aligned(estimates, variances)

    m = len(q)
    estimate = q.mean(axis=0)
    within = u.mean(axis=0)
    total = within + (1 + 1 / m) * q.var(axis=0, ddof=1)
    known = within / total  # 1 − λ
    se = np.sqrt(total)
    df = barnard_rubin_df(known, m, df_complete)
    margin = stdtrit(df, (1 + prob) / 2) * se
    table = {
        "estimate": estimate,
        "se": se,
        "df": df,
        "fmi": 1 - known * (1 - 2 / (df + 3)),
        "lower": estimate - margin,
        "upper": estimate + margin,
        "p": 2 * stdtr(df, -np.abs(estimate) / se),
    }
    return pd.DataFrame(table, index=terms).rename_axis("term")


def _table(values: Any, name: str) -> pd.DataFrame:
    """A row per imputation and a column per term, all finite."""
    try:
        if isinstance(values, pd.DataFrame | pd.Series | Mapping):
            table = pd.DataFrame(values, dtype=float)
        else:
            table = pd.DataFrame([pd.Series(row, dtype=float) for row in values])
    except (TypeError, ValueError, pd.errors.InvalidIndexError) as error:
        raise DataError(
            f"The {name} must be numbers, with a row per imputation and a column per term."
        ) from error
    if len(table) < 2:
        raise DataError(f"Pooling needs {name} from at least 2 imputations; got {len(table)}.")
    if table.columns.has_duplicates:
        raise DataError(f"The {name} name a term twice. Give each term its own name.")
    if len(absent := np.argwhere(~np.isfinite(table.to_numpy()))):
        row, column = absent[0]
        raise DataError(
            f"The {name} of imputation {row + 1} have no finite value for term "
            f"{table.columns[column]!r}. Every imputation needs the same terms: check for a "
            "fit that failed, or a category that only some imputations have."
        )
    return table


def _aligned(estimates: Any, variances: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    given = [list(each) if isinstance(each, Iterator) else each for each in (estimates, variances)]
    q, u = _table(given[0], "estimates"), _table(given[1], "variances")
    if q.shape != u.shape:
        raise DataError(
            f"`estimates` and `variances` must have the same shape (imputations, terms); got "
            f"{q.shape} and {u.shape}. Of a covariance matrix, give only the diagonal."
        )
    q_named, u_named = (list(each) != list(range(each.shape[1])) for each in (q, u))
    if set(q) == set(u):
        u = u[q.columns]
    elif q_named and u_named and q.shape[1] > 1:
        raise DataError(
            f"`estimates` has the terms {list(q)} but `variances` has {list(u)}. "
            "Use the same names in both."
        )
    elif len({tuple(row.keys()) for each in given for row in each if hasattr(row, "keys")}) > 1:
        raise DataError(
            "The terms come in different orders, so they cannot be matched by position. "
            "Name them in both `estimates` and `variances`."
        )
    terms = q.columns if q_named else u.columns
    is_invalid = ((u < 0).any() | (u == 0).all()).to_numpy()
    if is_invalid.any():
        term = terms[is_invalid][0]
        raise DataError(
            f"The variances of term {term!r} are not positive. Give squared standard errors."
        )
    return terms, q.to_numpy(), u.to_numpy()
