"""A simulation study: a row of panels for each target."""

import numpy as np
from matplotlib.figure import Figure

from bayes_missing.present.plots import canvas
from bayes_missing.present.results import StudyView
from bayes_missing.present.sentences import describe_latent_targets, interval_name

MOST_TARGETS = 8
MEASURES = {"bias": "Bias", "rmse": "RMSE", "coverage": "Coverage", "width": "Interval width"}


@canvas.styled()
def plot_study(study: StudyView) -> Figure:
    targets, note = canvas.abridged(list(study.table.index.unique(0)), MOST_TARGETS, "targets")
    places = np.arange(len(study.table.index.unique("method")))
    figure = canvas.Plot(figsize=(9, 0.9 + len(targets) * (0.9 + 0.22 * len(places))))
    for row, target in zip(figure.subplots(len(targets), 4, squeeze=False), targets, strict=True):
        table = study.table.xs(target)
        for ax, (name, label) in zip(row, MEASURES.items(), strict=True):
            bars = np.tile(2 * table[f"{name}_mcse"], (2, 1))
            if name == "coverage":
                bars = np.minimum(bars, [table[name], 1 - table[name]])
            ax.errorbar(table[name], places, xerr=bars, fmt="o", ms=4, color=canvas.BLUE)
            ideal = study.prob if name == "coverage" else 0
            ax.axvline(ideal, color=canvas.GREY, lw=0.8, ls="--")
            ax.set(xlabel=label, ylim=(len(places) - 0.5, -0.5))
            ax.set_yticks(places, [""] * len(places))
            ax.locator_params(axis="x", nbins=4)
        left, right = row[2].get_xlim()
        row[2].set_xlim(max(left, -0.04), min(right, 1.04))
        row[2].xaxis.set_major_formatter(canvas.percent)
        names = [
            method.replace("_", " ").capitalize().replace("Fiml", "FIML")
            + (f" ({failed} failed)" if failed else "")
            for method, failed in zip(table.index, table["failed"], strict=True)
        ]
        row[0].set_yticks(places, names)
        title = f"{canvas.literal(target, 70)} (truth {table['truth'].iloc[0]:.4g})"
        row[0].set_title(title, loc="left").set_in_layout(False)
        row[3].set_title(" ")  # keeps room for a title that is wider than its own panel
    notes = [
        "Bars are two Monte Carlo errors each way; dashed lines are the ideal.",
        describe_latent_targets(study.types),
        note,
    ]
    return canvas.finish(figure, f"{study.repeats} repeats, {interval_name(study.prob)}s", notes)
