"""The observed values of each column, against replicated ones."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes_missing.checks.predictive import ModelCheck
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import type_of
from bayes_missing.present.plots import canvas
from bayes_missing.present.plots.shapes import histograms
from bayes_missing.present.results import FitView


@canvas.styled()
def plot_predictive(fit: FitView, names: Sequence[Hashable], check: ModelCheck) -> Figure:
    if not (modelled := [name for name in names if name in check.observed]):
        raise DataError('The model replicates none of these columns. Try kind="mean".')
    names, note = canvas.abridged(modelled, canvas.MOST_PANELS, "columns")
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
        if dict(check.table["far_from_normal"].items()).get(name):
            ax.set_title("far from normal", fontsize=8, color=canvas.RED)
    how = "Each observed cell is replicated from the model, given the rest of its row."
    return canvas.finish(figure, "Posterior predictive check", [note, how])


def _observed(
    ax: Axes, fit: FitView, name: Hashable, observed: np.ndarray, simulated: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the observed histogram, and return the simulated ones in the same bins."""
    edges, shares = histograms(observed, simulated)
    ax.stairs(shares[0], edges, color="black", lw=1.3, label="Observed")
    ax.set_xlabel(canvas.literal(name))
    if type_of(fit.types, name).is_discrete:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    ax.yaxis.set_major_formatter(canvas.percent)
    if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        ax.set_ylabel("Share of values")
    return edges, shares[1:]
