"""A path diagram: columns in boxes, factors in ellipses, and standardised estimates on arrows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from bayes_missing.errors import DataError
from bayes_missing.present.plots.canvas import BLUE, GREY, PALE, Plot, literal, styled
from bayes_missing.structural.parameter_table import VariableRoles
from bayes_missing.structural.preparation import syntax_of
from bayes_missing.structural.syntax import Link, Operator, Syntax, parse_link

MOST_NODES, MOST_GROUPS = 80, 6
ROW_HEIGHT = 1.5  # inches, like all the positions
BEND = 0.3

type Places = dict[str, np.ndarray]


def plot_paths(result: Any) -> Figure:
    """A panel for each group."""
    if not result.spec.model:
        raise DataError("A path diagram needs a structural model. Fit with `model=`.")
    table, syntax = result.parameters(), syntax_of(result.spec)
    panels: dict[Hashable, pd.DataFrame] = {None: table}
    if result.groups:
        panels = {label: table.loc[label] for label in table.index.unique("group")}
    if len(syntax.observed + syntax.factors) > MOST_NODES or len(panels) > MOST_GROUPS:
        raise DataError(
            f"A path diagram has room for {MOST_NODES} variables and {MOST_GROUPS} groups. Use "
            "`parameters()`, or draw one of `groups`."
        )
    places = _layout(syntax)
    low, high = np.min([*places.values()], 0) - [0.8, 0.7], np.max([*places.values()], 0) + 0.9
    width, height = high - low
    with styled():
        figure = Plot(figsize=(max(width, 6.5), 0.4 + height * len(panels)))
        for k, (label, rows) in enumerate(panels.items()):
            ax = figure.add_subplot(len(panels), 1, k + 1)
            ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
            ax.set_axis_off()
            if result.groups:
                ax.set_title(literal(label), loc="left")
            _draw(ax, syntax, places, rows)
        figure.supxlabel(
            "Standardised estimates. Two heads: a correlation. Dashed: the 95% interval holds 0.",
            fontsize=8,
            color=GREY,
        )
    return figure


def _layout(syntax: Syntax) -> Places:
    """Items along the bottom under their factors, and the rest above, each over its effects.

    A model without factors runs from left to right.
    """
    paths = [link.ends for link in syntax.links if link.is_path]
    loadings = [link for link in syntax.links if link.operator is Operator.LOADING]
    items = list(dict.fromkeys(link.right for link in loadings if link.right in syntax.observed))
    measured = list(dict.fromkeys(link.left for link in loadings if link.right in items))
    level = {
        name: 0 for name in (*syntax.observed, *syntax.factors) if name not in items + measured
    }
    for _ in level:  # a loop of paths would never settle
        for effect, cause in paths:
            if effect in level and cause in level:
                level[cause] = min(max(level[cause], level[effect] + 1), len(level))
    rows = [[name for name in level if level[name] == k] for k in sorted(set(level.values()))]
    longest = max(len(literal(name, 14)) for name in syntax.observed)
    step = max(0.6, 0.085 * longest + 0.3)
    if not items:
        return {
            name: np.array(
                [-(1.5 + step) * k, 1.1 * (len(row) / 2 - j) + 0.9 * (k % 2) * (len(row) == 1)]
            )
            for k, row in enumerate(rows)
            for j, name in enumerate(row)
        }
    places = {name: np.array([step * j, 0.0]) for j, name in enumerate(items)}
    span = step * (len(items) - 1)
    for k, row in enumerate([measured, *rows], 1):
        wanted = [
            np.mean(
                [
                    places[a][0]
                    for a, b in paths
                    if b == name and a in places and places[a][1] < k * ROW_HEIGHT
                ]
                or [span / 2]
            )
            for name in row
        ]
        order, across = np.argsort(wanted, kind="stable"), np.sort(wanted)
        if (np.diff(across) < 1.3).any():
            across = span / 2 + (np.arange(len(row)) - (len(row) - 1) / 2) * max(
                1.4, span / len(row)
            )
        places |= {
            row[j]: np.array([x, k * ROW_HEIGHT]) for j, x in zip(order, across, strict=True)
        }
    return places


def _draw(ax: Axes, syntax: Syntax, places: Places, table: pd.DataFrame) -> None:
    shapes = {}
    for name, (x, y) in places.items():
        is_factor = name in syntax.factors
        box = {"boxstyle": "ellipse,pad=0.5" if is_factor else "square,pad=0.4", "linewidth": 0.8}
        box |= {"facecolor": PALE if is_factor else "white", "edgecolor": "black"}
        node = ax.text(x, y, literal(name, 14), ha="center", va="center", bbox=box, zorder=2.5)
        shapes[name] = node.get_bbox_patch()
    predictors = set(VariableRoles.of(syntax).exogenous_columns)
    for count, (term, row) in enumerate(table.iterrows()):
        link = parse_link(str(term))
        if link is None or row["estimate"] == 0 or link.is_variance:
            continue
        if link.is_path or (link.operator is Operator.COVARIANCE and set(link.ends) - predictors):
            _arrow(ax, link, row, places, shapes, count)


def _arrow(
    ax: Axes, link: Link, row: pd.Series, places: Places, shapes: dict[str, Any], count: int
) -> None:
    effect, cause = link.ends
    start, end = places[cause], places[effect]
    along = end - start
    across = np.array([along[1], -along[0]])  # where matplotlib bends an arc of positive radius
    between = (
        np.array([place for name, place in places.items() if name not in link.ends]).reshape(-1, 2)
        - start
    ) / (along @ along)
    is_blocked = (np.abs(between @ across) * np.hypot(*along) < 0.25) & (
        np.abs(between @ along - 0.5) < 0.5
    )
    bend = 0.0
    if is_blocked.any() or not link.is_path:
        outwards = (across[1] or -across[0]) * (1 if start[1] or end[1] else -1)
        bend = np.copysign(
            min(BEND * (1 + (np.hypot(*along) < 1)), 1.2 / np.hypot(*along)), outwards
        )
    colour = {Operator.REGRESSION: BLUE, Operator.LOADING: "black"}.get(link.operator, GREY)
    arrow = FancyArrowPatch(
        tuple(start),
        tuple(end),
        arrowstyle="-|>" if link.is_path else "<|-|>",
        connectionstyle=f"arc3,rad={bend}",
        patchA=shapes[cause],
        patchB=shapes[effect],
        mutation_scale=9,
        linewidth=0.9,
        linestyle="--" if row["lower"] <= 0 <= row["upper"] else "-",
        color=colour,
        zorder=2.6,  # a box knows its outline only once it is drawn
    )
    ax.add_patch(arrow)
    share = 0.5 if bend else 0.64 + 0.08 * (count % 2) if link.operator is Operator.LOADING else 0.4
    x, y = start + share * along + bend * across / 2
    text = "?" if np.isnan(row["standardized"]) else f"{row['standardized']:.2f}"
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}
    ax.text(x, y, text, ha="center", va="center", fontsize=7, color=colour, bbox=box, zorder=3)
