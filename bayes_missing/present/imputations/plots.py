"""The observed values of each column, against those that the imputations hold."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_missing.errors import DataError
from bayes_missing.present.imputations.results import Account
from bayes_missing.present.plots import canvas
from bayes_missing.present.plots.shapes import histograms
from bayes_missing.wording import counted

IMPUTED = "#F3BE96"
LONG_NUMBER = 10_000  # of which few fit on an axis
MOST_CHARACTERS = 24  # of labels that fit side by side


@canvas.styled()
def plot_imputations(account: Account, names: Sequence[Hashable]) -> Figure:
    frames, original, cells = (
        account.imputed.frames,
        account.imputed.original,
        account.by_column["cells"],
    )
    if not (filled := [name for name in names if cells.get(name, 0)]):
        raise DataError('These columns have no gaps, so nothing is imputed. Try kind="ppc".')
    shown, note = canvas.abridged(filled, canvas.MOST_PANELS, "incomplete columns")
    figure, axes = canvas.panels(len(shown), 2.0)
    label = f"Imputed ({counted(len(frames), 'imputation')})"
    for ax, name in zip(axes, shown, strict=True):
        gaps = original[name].isna().to_numpy()
        observed = frames[0][name][~gaps]
        imputed = pd.concat([frame[name][gaps] for frame in frames]).dropna()
        if categories := account.categories(name):
            counts = [part.value_counts(normalize=True) for part in (observed, imputed)]
            shares = np.array([[part.get(level, 0.0) for level in categories] for part in counts])
            edges = np.arange(len(categories) + 1) - 0.5
            _name_categories(ax, [account.label(name, level) for level in categories])
        else:
            edges, shares = histograms(observed.to_numpy(float), imputed.to_numpy(float)[None])
            if np.abs(edges).max() >= LONG_NUMBER:
                ax.locator_params(axis="x", nbins=3)
        ax.stairs(shares[0], edges, color="black", lw=1.3, label="Observed")
        ax.stairs(shares[1], edges, fill=True, color=IMPUTED, zorder=0, label=label)
        ax.set_title(f"{round(len(imputed) / len(frames)):,} missing", fontsize=8)
        ax.set_xlabel(canvas.literal(name))
        ax.yaxis.set_major_formatter(canvas.percent)
        if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel("Share of values")
    why = "The two may differ under MAR. Ask whether the imputed values are plausible."
    return canvas.finish(figure, "Observed and imputed values", [note, why])


def _name_categories(ax: Axes, labels: list[str]) -> None:
    labels = [canvas.literal(label, 12) for label in labels]
    if sum(map(len, labels)) > MOST_CHARACTERS:
        ax.set_xticks(range(len(labels)), labels, rotation=45, ha="right", fontsize=7)
    else:
        ax.set_xticks(range(len(labels)), labels)
