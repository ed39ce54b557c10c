"""Choose the figure that `Fit.plot` was asked for."""

from collections.abc import Callable, Hashable, Sequence

from matplotlib.figure import Figure

from bayes_missing.arguments import as_names
from bayes_missing.checks.cloud import Cloud
from bayes_missing.checks.predictive import ModelCheck
from bayes_missing.errors import DataError
from bayes_missing.present.plots import chains, checks, levels, matrix, methods, scatter
from bayes_missing.present.results import FitView
from bayes_missing.wording import listed, require_columns

_OF_THE_DRAWS = {
    "compare": methods.plot_correlations,
    "corr": methods.plot_correlations,
    "mean": methods.plot_means,
    "matrix": matrix.plot_matrix,
    "forest": chains.plot_forest,
    "trace": chains.plot_trace,
    "levels": levels.plot_levels,
}
KINDS = (*_OF_THE_DRAWS, "ppc", "imputed", "scatter", "paths")


def plot_fit(
    fit: FitView,
    kind: str,
    columns: Sequence[Hashable] | None,
    check: Callable[[], ModelCheck],
    cloud: Callable[[int, int], Cloud],
) -> Figure:
    """`check` and `cloud` simulate, so only the kinds that show their result call them."""
    if not isinstance(kind, str) or kind not in KINDS:
        raise DataError(f"`kind` must be one of {listed(KINDS)}, not {kind!r}.")
    if kind == "paths":
        from bayes_missing.present.structural.diagram import plot_paths

        return plot_paths(fit)
    known = fit.columns if kind == "ppc" else fit.numeric_columns
    names = known if columns is None else list(dict.fromkeys(as_names(columns)))
    require_columns(known, names, "Modelled column")
    if (
        fit.spec.factored_part
        and kind in ("compare", "mean", "trace")
        and (columns is None or kind == "trace")
    ):
        from bayes_missing.present.factored.plots import plot_factored

        return plot_factored(fit, kind)
    least = 2 if kind in ("matrix", "scatter") else 1
    if len(names) < least:
        raise DataError(f"The {kind!r} plot needs {least} or more columns; got {len(names)}.")
    if columns is None and kind == "scatter":
        names = scatter.most_telling(fit, names)
    if kind == "scatter":
        return scatter.plot_scatter(fit, names, cloud)
    if kind == "ppc":
        return checks.plot_predictive(fit, names, check())
    return _OF_THE_DRAWS[kind](fit, names)
