"""A target along a sweep of assumptions: a curve, or a heat map for two."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_missing.present.numbers import rounded_by_error
from bayes_missing.present.plots import canvas
from bayes_missing.present.plots.canvas import BLUE, GREY, RED, literal
from bayes_missing.present.results import SensitivityView
from bayes_missing.present.sentences import interval_name, ranked


@canvas.styled()
def plot_sensitivity(sens: SensitivityView) -> Figure:
    table, two_way = sens.table, len(sens.swept) == 2
    figure = canvas.Plot(figsize=(7.5, 6.2 if two_way else 5))
    ax = figure.add_subplot()
    ax.set_xlabel(_axis_label(sens, 0))
    (_heat_map if two_way else _curve)(ax, sens)
    if len(failed := table[~table["ok"]]):
        height = failed["value_2"] if two_way else failed["median"].fillna(failed["lower"])
        ax.plot(failed["value"], height, "X", color=RED, mec="white", ms=9, label="Not converged")
    notes = []
    if sens.threshold is not None and sens.nearest is None:
        notes.append("No tipping point in this range.")
    if not table["identified"].all():
        notes.append("Where no median is drawn, the data do not identify it.")
    if sens.captions.variance:
        notes.append(f"Intervals use the {sens.captions.variance} variance.")
    if sens.fixed:
        notes.append("The fit's other mechanisms apply throughout, so 0 is not MAR.")
    return canvas.finish(figure, f"Sensitivity of the {_target(sens)}", notes)


def _curve(ax: Axes, sens: SensitivityView) -> None:
    table, x, mar = sens.table, sens.table["value"], sens.at_mar
    interval = interval_name(sens.prob)
    ax.fill_between(x, table["lower"], table["upper"], color=canvas.PALE, label=interval)
    ax.plot(x, table["median"], ".-", color=BLUE, label=sens.captions.centre.capitalize())
    if table["fiml"].notna().any():
        ax.plot(x, table["fiml"], "--", color=RED, label=sens.captions.companion)
    ax.vlines(0, mar["lower"], mar["upper"], color="black", lw=1.2)
    ax.plot(0, mar["median"], "s", color="black", label=_origin(sens))
    if sens.bounds:
        ends = min(x.min(), 0), max(x.max(), 0)
        ax.hlines(sens.bounds, *ends, color=GREY, ls="-.", lw=1, label="Worst-case bounds")
    if sens.threshold is not None:
        label = f"Threshold ({sens.threshold:.12g})"
        ax.axhline(sens.threshold, color="black", ls=":", lw=1, label=label)
        for k, (value, error) in enumerate(sens.tipping_points[["value", "mcse"]].to_numpy()):
            at = value, sens.threshold
            ax.plot(*at, "*", ms=14, color="#F0E442", mec="black", label="Tipping point")
            ax.annotate(
                f"{rounded_by_error(value, error):g}",
                at,
                (0, -18 if k % 2 else 10),
                textcoords="offset points",
                ha="center",
                bbox={"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1},
            )
    ax.set_ylabel(_target_label(sens))
    if "shift" in table and table["shift"].notna().all():
        marked = table.iloc[:: 1 + (len(table) - 1) // 6]
        top = ax.secondary_xaxis("top")
        top.set_xticks(marked["value"], [f"{shift:z.3g}" for shift in marked["shift"]])
        name = literal(sens.swept[0].columns[0])
        top.set_xlabel(f"Implied distance of the missing {name} from the MAR prediction")


def _heat_map(ax: Axes, sens: SensitivityView) -> None:
    grid = sens.table.pivot(index="value_2", columns="value", values=["median", "lower", "upper"])
    x, y = grid["median"].columns.to_numpy(float), grid.index.to_numpy(float)
    mesh = ax.pcolormesh(x, y, grid["median"], cmap="YlGnBu", shading="nearest", alpha=0.75)
    if grid["median"].notna().to_numpy().any():
        ax.figure.colorbar(mesh, label=f"{_target_label(sens)}\n({sens.captions.centre})")
    ax.set(ylabel=_axis_label(sens, 1))
    ax.plot(0, 0, "s", color="black", mec="white", ms=8, label=_origin(sens))
    if sens.threshold is None:
        return
    for side, margin, hatch in (
        ("above", grid["lower"].to_numpy() - sens.threshold, "//"),
        ("below", sens.threshold - grid["upper"].to_numpy(), "\\\\"),
    ):
        if margin.max() > 0 and min(margin.shape) > 1:
            ax.contourf(x, y, margin, [0, np.inf], colors="none", hatches=[hatch])
            label = f"{interval_name(sens.prob)} {side} {sens.threshold:.12g}"
            ax.fill_between([], [], fc="none", ec="black", hatch=hatch * 2, label=label)
            if margin.min() < 0:
                ax.contour(x, y, margin, [0], colors="black", linewidths=2)
    if len(points := sens.tipping_points):
        style = {"color": "white", "mec": "black", "ms": 4, "label": "Tipping points"}
        ax.plot(points["value"], points["value_2"], "o", **style)  # type: ignore[arg-type]


def _origin(sens: SensitivityView) -> str:
    return "At 0" if sens.fixed else sens.captions.origin


def _target(sens: SensitivityView) -> str:
    return literal(sens.target.describe(sens.types), 90)


def _target_label(sens: SensitivityView) -> str:
    label = _target(sens)
    return canvas.wrapped(label[0].upper() + label[1:], 45)


def _axis_label(sens: SensitivityView, k: int) -> str:
    mechanism, rank = ranked(sens.swept)[k]
    return "\n".join(
        literal(line, 90) for line in mechanism.describe_axis(sens.types, rank) if line
    )
