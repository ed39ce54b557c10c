"""The posterior beside FIML and the deletion methods."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes_missing.present.plots import canvas, quantities
from bayes_missing.present.plots.canvas import BLUE, MOST_PANELS, MOST_ROWS, PALE
from bayes_missing.present.plots.shapes import correlation_density, density
from bayes_missing.present.results import FitView
from bayes_missing.targets import Corr

MOST_DENSITIES = 6
METHODS: dict[str, dict[str, Any]] = {
    "median": {"label": "Posterior median", "marker": "o", "color": BLUE},
    "fiml": {"label": "FIML", "marker": "D", "color": canvas.RED},
    "listwise": {"label": "Listwise", "marker": "x", "color": "black"},
    "pairwise": {"label": "Pairwise", "marker": "^", "color": canvas.GREEN},
}


@canvas.styled()
def plot_correlations(fit: FitView, names: Sequence[Hashable]) -> Figure:
    if len(names) == 1:
        return plot_means(fit, names)
    table, note = quantities.pairs(fit, names, fit.compare()), ""
    if len(table) > MOST_ROWS:
        note = (
            f"The {MOST_ROWS} of {len(table)} pairs on which the methods differ most. The "
            "comparison table has them all."
        )
        estimates = table[list(METHODS)]
        spread = (estimates.max(axis=1) - estimates.min(axis=1)).mask(table["median"].isna(), 2)
        table = table.loc[spread.nlargest(MOST_ROWS).index].sort_values("median", ascending=False)
    figure = _densities(fit, table) if len(table) <= MOST_DENSITIES else _intervals(table)
    return canvas.finish(figure, "Correlations by method", [note, *_notes(fit, names, table)])


@canvas.styled()
def plot_means(fit: FitView, names: Sequence[Hashable]) -> Figure:
    names, note = canvas.abridged(names, MOST_PANELS, "columns")
    table = quantities.means(fit, names, fit.compare("mean"))
    notes = [note, *_notes(fit, names, table)]
    return canvas.finish(_densities(fit, table), "Means by method", notes)


def _densities(fit: FitView, table: pd.DataFrame) -> Figure:
    figure, axes = canvas.panels(len(table), 1.9 if len(table) <= 12 else 1.3)
    rows = table.assign(label=quantities.flagged(table)).to_dict("records")
    for ax, row in zip(axes, rows, strict=True):
        is_corr = isinstance(row["target"], Corr)
        x, y = (correlation_density if is_corr else density)(fit.draws(row["target"]))
        inside = np.r_[row["lower"], x[(x > row["lower"]) & (x < row["upper"])], row["upper"]]
        ax.fill_between(inside, np.interp(inside, x, y), color=PALE, lw=0, label="95% interval")
        ax.plot(x, y, color=BLUE)
        # Each method has its own height, so that equal estimates stay apart.
        for height, (name, style) in zip((1.1, 0.8, 0.55, 0.3), METHODS.items(), strict=True):
            if np.isfinite(at := row[name]):
                ax.vlines(at, 0, height * y.max(), color=style["color"], lw=1)
                ax.plot(at, height * y.max(), ls="", ms=7, mew=1.5, **style)
        space = "\n" if len(axes) > 1 else " "
        lead = f"Correlation of{space}" if is_corr else ""
        ax.set(yticks=[], ylim=(0, 1.2 * y.max()))
        if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel("Posterior density" if len(table) <= 12 else "Density")
        ax.set_xlabel(lead + canvas.wrapped(row["label"], 30 if len(axes) > 1 else 80))
        if is_corr and len(axes) <= 3 and row["upper"] - row["lower"] > 1:
            ax.set_xlim(-1, 1)
    return figure


def _intervals(table: pd.DataFrame) -> Figure:
    figure = canvas.Plot(figsize=(7.5, 1.7 + len(table) * (0.32 if len(table) < 25 else 0.22)))
    ax, y = figure.add_subplot(), np.arange(len(table))
    ax.hlines(y, table["lower"], table["upper"], color="#9CCAE6", lw=5, label="95% interval")
    for offset, (name, style) in zip((0, -0.27, 0.27, 0.27), METHODS.items(), strict=True):
        if table[name].notna().any():
            hollow = "none" if name == "pairwise" else None  # so that listwise shows through
            ax.plot(table[name], y + offset, ls="", ms=4.5, mfc=hollow, **style)
    if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
        ax.axvline(0, color=canvas.GREY, lw=0.7, zorder=0)
    ax.set_yticks(y, quantities.flagged(table))
    ax.set(xlabel="Correlation", ylabel="Pair of columns", ylim=(len(table) - 0.3, -0.7))
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    return figure


def _notes(fit: FitView, names: Sequence[Hashable], table: pd.DataFrame) -> list[str]:
    notes = [quantities.covariate_note(fit)]
    if table["median"].isna().any():
        notes.append("Where a number is not identified, its interval reflects the prior.")
    for name in ("fiml", "listwise", "pairwise"):
        if absent := int(table[name].isna().sum()):
            where = "" if absent == len(table) else f" for {absent} of these"
            notes.append(f"{METHODS[name]['label']} has no estimate{where}.")
    if any(not fit.types[name].is_discrete for name in names if name in fit.types):
        notes.append(
            "For a censored or truncated column, FIML and the posterior describe the whole "
            "population; listwise and pairwise, the recorded values."
        )
    return notes
