"""The observed values of each column, against replicated or imputed ones."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes_missing.checks.predictive import ModelCheck
from bayes_missing.errors import DataError
from bayes_missing.present.plots import canvas, quantities
from bayes_missing.present.plots.shapes import histograms
from bayes_missing.present.results import Fit


@canvas.styled()
def plot_predictive(fit: Fit, names: Sequence[Hashable], check: ModelCheck) -> Figure:
    names, note = canvas.abridged(names, canvas.MOST_PANELS, "columns")
    figure, axes = canvas.panels(len(names))
    for ax, name in zip(axes, names, strict=True):
        edges, shares = _observed(ax, fit, name, check.observed[name], check.replicated[name])
        ax.stairs(
            shares.max(axis=0),
            edges,
            baseline=shares.min(axis=0),
            fill=True,
            color="#9CCAE6",
            zorder=0,
            label=f"Range of {len(shares)} replicates",
        )
        if check.table["far_from_normal"].iloc[fit.columns.index(name)]:
            ax.set_title("far from normal", fontsize=8, color=canvas.RED)
    how = "Each observed cell is replicated from the model, given the rest of its row."
    return canvas.finish(figure, "Posterior predictive check", [note, how])


@canvas.styled()
def plot_imputed(fit: Fit, names: Sequence[Hashable], check: ModelCheck) -> Figure:
    imputed = check.imputed
    incomplete = [name for name in names if imputed[name].size]
    if not incomplete:
        raise DataError('These columns have no gaps, so nothing is imputed. Try kind="ppc".')
    names, note = canvas.abridged(incomplete, canvas.MOST_PANELS, "incomplete columns")
    figure, axes = canvas.panels(len(names))
    for ax, name in zip(axes, names, strict=True):
        edges, shares = _observed(ax, fit, name, check.observed[name], imputed[name].reshape(1, -1))
        label = f"Imputed ({len(imputed[name])} imputations)"
        ax.stairs(shares[0], edges, fill=True, color="#F3BE96", zorder=0, label=label)
        ax.set_title(f"{imputed[name].shape[1]:,} missing", fontsize=8)
    why = "The two may differ under MAR. Ask whether the imputed values are plausible."
    return canvas.finish(figure, "Observed and imputed values", [note, why])


def _observed(
    ax: Axes, fit: Fit, name: Hashable, observed: np.ndarray, simulated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the observed histogram, and return the simulated ones in the same bins."""
    edges, shares = histograms(observed, simulated)
    ax.stairs(shares[0], edges, color="black", lw=1.3, label="Observed")
    ax.set_xlabel(canvas.literal(name))
    if quantities.is_latent(fit, name):
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    ax.yaxis.set_major_formatter(canvas.percent)
    if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        ax.set_ylabel("Share of values")
    return edges, shares[1:]
