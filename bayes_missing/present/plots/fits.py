"""Several fits in one forest plot."""

import numpy as np
from matplotlib.figure import Figure

from bayes_missing.present.plots import canvas
from bayes_missing.present.results import FitComparisonView
from bayes_missing.present.sentences import interval_name

MOST_QUANTITIES = 30
COLOURS = (canvas.BLUE, canvas.RED, canvas.GREEN, "black", canvas.PURPLE)


@canvas.styled()
def plot_fits(comparison: FitComparisonView) -> Figure:
    """A panel for each quantity, since each has its own units."""
    table = comparison.table
    notes = []
    fits = [canvas.literal(name) for name in table.index.unique("fit")]
    groups = [table.iloc[k : k + len(fits)] for k in range(0, len(table), len(fits))]
    if len(groups) > MOST_QUANTITIES:
        notes.append(
            f"The {MOST_QUANTITIES} of {len(groups)} quantities on which the fits differ most, "
            "for their uncertainty. Choose others with `target`."
        )
        medians, sds = (table[part].to_numpy().reshape(-1, len(fits)) for part in ("median", "sd"))
        apart = np.nan_to_num(np.ptp(medians, axis=1) / sds.max(axis=1), nan=np.inf)
        groups = [groups[k] for k in np.sort(np.argsort(-apart)[:MOST_QUANTITIES])]

    figure, axes = canvas.panels(len(groups), 0.7 + 0.25 * len(fits))
    figure.set_figheight(figure.get_figheight() if len(groups) > 6 else 1.6 + 0.8 * len(fits))
    for ax, group in zip(axes, groups, strict=True):
        for k, row in enumerate(group.to_dict("records")):
            colour = COLOURS[k % len(COLOURS)]
            ax.plot([row["lower"], row["upper"]], [k, k], color=colour, lw=2)
            ax.plot(row["median"], k, "oDs^v"[k % 5], color=colour)
            remarks = ["not identified"] if np.isnan(row["median"]) else []
            # A latent correlation must not pass for a Pearson one beside it.
            if group["type"].nunique() > 1 or row["type"] == "latent":
                remarks.append(row["type"])
            if remarks:
                place = ax.get_yaxis_transform()
                ax.text(0.02, k - 0.12, ", ".join(remarks), transform=place, fontsize=7)
        first = ax.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        ax.set_yticks(range(len(fits)), fits if first else [""] * len(fits))
        name = canvas.literal(group.index[0][0], 70 if len(axes) == 1 else 34)
        ax.set(xlabel=name, ylabel="Fit" if first else "", ylim=(len(fits) - 0.4, -0.6))
    return canvas.finish(figure, f"Estimates with {interval_name(comparison.prob)}s", notes)
