"""Choose the figure that `Fit.plot` was asked for."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.present.plots import chains, checks, matrix, methods, scatter
from bayes_missing.wording import listed, require_columns

if TYPE_CHECKING:
    from bayes_missing.api.fit import Fit

KINDS = {
    "compare": methods.plot_correlations,
    "mean": methods.plot_means,
    "matrix": matrix.plot_matrix,
    "forest": chains.plot_forest,
    "trace": chains.plot_trace,
    "ppc": checks.plot_predictive,
    "imputed": checks.plot_imputed,
    "scatter": scatter.plot_scatter,
}


def plot_fit(
    fit: "Fit", kind: str = "compare", columns: Sequence[Hashable] | None = None
) -> Figure:
    if not isinstance(kind, str) or kind not in KINDS:
        raise DataError(f"`kind` must be one of {listed(KINDS)}, not {kind!r}.")
    names = fit.columns if columns is None else list(dict.fromkeys(as_names(columns)))
    require_columns(fit.columns, names, "Modelled column")
    least = 2 if kind in ("matrix", "scatter") else 1
    if len(names) < least:
        raise DataError(f"The {kind!r} plot needs {least} or more columns; got {len(names)}.")
    if columns is None and kind == "scatter":
        names = scatter.most_telling(fit, names)
    return KINDS[kind](fit, names)
