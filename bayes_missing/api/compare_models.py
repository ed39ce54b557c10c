"""`compare_models`: likelihood-ratio tests of nested structural models."""

from collections.abc import Hashable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from bayes_missing.api.fiml_result import FIML
from bayes_missing.errors import AssumptionWarning, DataError, announce
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.structural.estimate import StructuralEstimate
from bayes_missing.structural.fit_indices import ChiSquare, sandwich_trace
from bayes_missing.structural.nesting import is_nested
from bayes_missing.structural.propagation import JointCurvature
from bayes_missing.wording import quoted

INDICES = ["df", "chisq", "cfi", "rmsea", "aic", "bic"]


@one_blas_thread
def compare_models(models: Mapping[Hashable, FIML], *, robust: bool | None = None) -> pd.DataFrame:
    """Test each structural model against the next freer one, by their likelihood ratio.

    Parameters
    ----------
    models : dict
        Results of `fiml` with `model=`, of the same rows and columns, each under a name.
    robust : bool, optional
        Whether the tests are scaled for non-normal data, as by Satorra and Bentler (2001). By
        default they are, unless the fits have ``robust=False``.

    Returns
    -------
    DataFrame
        A row for each model, the freest first: df, chisq, cfi, rmsea, aic and bic, and then
        chisq_diff, df_diff and p against the row above. Models that are not nested have no test.

    Raises
    ------
    DataError
        If the fits are not of the same data.
    """
    cores = _cores(models)
    order = sorted(cores, key=lambda name: -len(cores[name].peak.directions))
    if robust is None:
        robust = any(fit.robust for fit in models.values())
    if not robust and cores[order[0]].problem.design:
        raise DataError("A sampling design needs the scaled test. Leave `robust` out.")
    tests = [[np.nan] * 3]
    for freer, tighter in pairwise(order):
        test, fault = _difference(cores[freer], cores[tighter], robust)
        tests.append([np.nan, test.df, np.nan] if fault else [test.statistic, test.df, test.p])
        if fault:
            announce(
                [
                    AssumptionWarning(
                        f"{quoted(tighter)} has no test against {quoted(freer)}: {fault}"
                    )
                ]
            )
    table = pd.DataFrame(
        [models[name].fit_indices[INDICES].to_numpy() for name in order], columns=INDICES
    )
    table[["chisq_diff", "df_diff", "p"]] = tests
    return table.set_axis(pd.Index(order, name="model", tupleize_cols=False))


def _cores(models: Mapping[Hashable, FIML]) -> dict[Hashable, StructuralEstimate]:
    if not isinstance(models, Mapping) or len(models) < 2:
        raise DataError('Give two or more fits under names, as in {"configural": a, "metric": b}.')
    cores = {}
    for name, fit in models.items():
        if not isinstance(core := getattr(fit, "_core", None), StructuralEstimate):
            raise DataError(
                f"{quoted(name)} is not a whole result of bm.fiml with `model=`, which a "
                "likelihood-ratio test needs."
            )
        cores[name] = core
    for (first, a), (second, b) in pairwise(cores.items()):
        if difference := _data_difference(a, b):
            raise DataError(
                f"{quoted(first)} and {quoted(second)} differ in their {difference}, so their "
                "likelihoods cannot be compared. Fit both to the same columns of the same table, "
                "and fix a path at 0 to leave it out."
            )
    return cores


def _data_difference(first: StructuralEstimate, second: StructuralEstimate) -> str | None:
    a, b = first.problem, second.problem
    if set(a.columns) != set(b.columns):
        return "columns"
    values = b.table.values[:, [b.columns.index(name) for name in a.columns]]
    agreements = {
        "rows": np.array_equal(a.table.values, values, equal_nan=True),
        "column types": dict(a.types) == dict(b.types),
        "groups or sampling design": a.spec.row_roles == b.spec.row_roles,
        "Selections": [x[:2] for x in a.selections] == [x[:2] for x in b.selections],
    }
    return next((name for name, agrees in agreements.items() if not agrees), None)


def _difference(
    freer: StructuralEstimate, tighter: StructuralEstimate, robust: bool
) -> tuple[ChiSquare, str]:
    """The test, and why it does not hold if it does not."""
    df = len(freer.peak.directions) - len(tighter.peak.directions)
    test = ChiSquare(max(2 * (freer.loglik - tighter.loglik), 0.0), df, 1.0)
    if not df or tighter.loglik > freer.loglik + 1e-4 or not is_nested(tighter, freer.model):
        return test, "it is not a special case of it with fewer parameters. Compare AIC or BIC."
    if not robust:
        return test, ""
    traces = [sandwich_trace(x.problem, JointCurvature(x.model, x.peak)) for x in (freer, tighter)]
    if (scaling := (traces[0] - traces[1]) / df) <= 0:
        return test, "its scaling is negative, as can happen in few rows. Pass robust=False."
    return test._replace(scaling=scaling).scaled, ""
