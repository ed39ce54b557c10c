"""The correlation matrix, with its uncertainty."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.figure import Figure

from bayes_missing.model.labels import square
from bayes_missing.present.plots import canvas, quantities
from bayes_missing.present.results import FitView

MOST_COLUMNS, MOST_WRITTEN = 60, 12


@canvas.styled()
def plot_matrix(fit: FitView, names: Sequence[Hashable]) -> Figure:
    names, note = canvas.abridged(names, MOST_COLUMNS, "columns")
    table, p = quantities.medians(fit).iloc[2 * len(fit.numeric_columns) :], len(names)
    places = [fit.numeric_columns.index(name) for name in names]
    median, lower, upper = (
        square(table[part].to_numpy(), fit.numeric_columns, np.nan).to_numpy()[
            np.ix_(places, places)
        ]
        for part in ("median", "lower", "upper")
    )
    below, width = np.tri(p, k=-1, dtype=bool), upper - lower
    labels = [canvas.literal(n, 24) + quantities.latent_mark(fit, n) for n in names]
    side = max(3.6, 0.8 + (0.55 if p <= MOST_WRITTEN else 0.2) * p) + 0.07 * max(map(len, labels))
    figure = canvas.Plot(figsize=(side + 2, side + 0.4))
    ax, widest = figure.add_subplot(), 2 * np.nanmax(width)
    doubt = ax.imshow(np.where(below.T, width, np.nan), cmap="Greys", vmin=0, vmax=widest)
    value = ax.imshow(np.where(below, median, np.nan), cmap="RdBu", vmin=-1, vmax=1)
    bar = figure.colorbar(doubt, label="Width of the 95% interval (upper triangle)", shrink=0.8)
    bar.ax.set_ylim(0, widest / 2)  # only the paler half, on which black text can be read
    figure.colorbar(value, label="Posterior median (lower triangle)", shrink=0.8)

    if p <= MOST_WRITTEN:
        for i, j in np.argwhere(below & np.isfinite(median)):
            colour = "white" if abs(median[i, j]) > 0.6 else "black"
            ax.text(j, i, f"{median[i, j]:z.2f}", ha="center", va="center", color=colour)
        for i, j in np.argwhere(below.T):
            ends = f"{lower[i, j]:z.2f} to\n{upper[i, j]:z.2f}"
            ax.text(j, i, ends, ha="center", va="center", fontsize=8, color="black")
    marks = {
        ("Negative", "_"): below & (median < 0) & (p > MOST_WRITTEN),
        ("Not identified", "x"): below & np.isnan(median),
    }
    for (label, marker), cells in marks.items():
        if cells.any():
            ax.plot(*np.nonzero(cells.T), marker, color="black", ms=5, label=label)
    ax.set_xticks(range(p), labels, rotation=90 if max(map(len, labels)) * p > 45 else 0)
    ax.set_yticks(range(p), labels)
    ax.set(xlabel="Column", ylabel="Column")
    return canvas.finish(figure, "Posterior correlations", [note, quantities.covariate_note(fit)])
