"""A trial's figures: effects, means and dropout by visit, profiles by pattern, and strategies."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_missing.errors import DataError
from bayes_missing.present.plots import canvas
from bayes_missing.present.plots.canvas import BLUE, GREEN, GREY, PURPLE, RED, literal
from bayes_missing.present.sentences import interval_name
from bayes_missing.present.trials.printouts import strategies_title
from bayes_missing.present.trials.results import Strategies, Trial
from bayes_missing.trials.description import describe_briefly
from bayes_missing.trials.model import TrialModel
from bayes_missing.trials.subjects import Subjects
from bayes_missing.wording import listed


@canvas.styled()
def plot_trial(trial: Trial, model: TrialModel, kind: str) -> Figure:
    kinds = {"effects": _effects, "means": _means, "dropout": _dropout, "profiles": _profiles}
    if kind not in kinds:
        raise DataError(f"A trial has no plot {kind!r}. Choose from {listed(kinds)}.")
    return kinds[kind](trial, model)


def _effects(trial: Trial, model: TrialModel) -> Figure:
    subjects = model.subjects
    figure, ax = _by_visit(trial.effects, subjects)
    ax.axhline(0, color="black", ls=":", lw=1)
    ax.set_ylabel(f"{literal(subjects.roles.outcome)}, less {literal(subjects.arms[0])}")
    title = f"Effects under {literal(describe_briefly(model), 90)}"
    return canvas.finish(figure, title, [_note(trial.prob, model.variance)])


def _means(trial: Trial, model: TrialModel) -> Figure:
    figure, ax = _by_visit(trial.means, model.subjects)
    ax.set_ylabel(literal(model.subjects.roles.outcome))
    title = f"Adjusted means under {literal(describe_briefly(model), 90)}"
    return canvas.finish(figure, title, [_note(trial.prob, model.variance)])


def _by_visit(table: pd.DataFrame, subjects: Subjects) -> tuple[Figure, Axes]:
    figure, (ax,) = canvas.panels(1, height=3.6)
    for rows, nudge, style in _arms(table, subjects.arms):
        errors = rows["upper"] - rows["estimate"]
        ax.errorbar(np.arange(len(rows)) + nudge, rows["estimate"], errors, capsize=3, **style)
    _label_visits(ax, subjects)
    return figure, ax


def _dropout(trial: Trial, model: TrialModel) -> Figure:
    figure, (ax,) = canvas.panels(1, height=3.6)
    for rows, _, style in _arms(trial.dropout, model.subjects.arms):
        ax.plot(rows["share_dropped_out"].to_numpy(), drawstyle="steps-post", **style)
    ax.yaxis.set_major_formatter(canvas.percent)
    ax.set_ylabel("Left before this visit")
    _label_visits(ax, model.subjects)
    return canvas.finish(figure, "Dropout by arm")


def _profiles(trial: Trial, model: TrialModel) -> Figure:
    subjects = model.subjects
    figure, axes = canvas.panels(len(subjects.arms), height=3.2)
    for ax, (arm, of_arm) in zip(axes, trial.profiles.groupby("arm", sort=False), strict=True):
        for last, rows in of_arm.groupby("last_visit", sort=False):
            x = subjects.visits.get_indexer(rows.index.get_level_values("visit"))
            if last == subjects.visits[-1]:
                ax.plot(x, rows["mean"], "o-", color=BLUE, lw=2, label="Completers")
            else:
                ax.plot(x, rows["mean"], "s--", color=RED, ms=4, lw=1, label="Dropouts")
            end = x[-1], rows["mean"].iloc[-1]
            ax.annotate(str(rows["subjects"].iloc[-1]), end, (5, 3), textcoords="offset points")
        ax.set_title(literal(arm))
        ax.sharey(axes[0])
        _label_visits(ax, subjects)
    axes[0].autoscale(axis="y")
    axes[0].set_ylabel(f"Observed mean of {literal(subjects.roles.outcome)}")
    note = "A line for each last visit attended, with its number of subjects."
    return canvas.finish(figure, "Mean profiles by dropout pattern", [note])


@canvas.styled()
def plot_strategies(strategies: Strategies) -> Figure:
    table = strategies.table
    names, arms = table.index.unique("strategy"), table.index.unique("arm")
    figure, (ax,) = canvas.panels(1, height=1.2 + 0.3 * len(table))
    for rows, nudge, style in _arms(table, arms.insert(0, strategies.reference)):
        y, errors = np.arange(len(rows)) + nudge, rows["upper"] - rows["estimate"]
        ax.errorbar(rows["estimate"], y, xerr=errors, ls="none", capsize=3, **style)
    ax.axvline(0, color="black", ls=":", lw=1)
    ax.set_yticks(range(len(names)), list(names))
    ax.invert_yaxis()
    ax.set_xlabel(f"Difference from {literal(strategies.reference)}")
    note = _note(strategies.prob, strategies.variance)
    return canvas.finish(figure, literal(strategies_title(strategies), 160), [note])


def _arms(table: pd.DataFrame, arms: pd.Index) -> Iterator[tuple[pd.DataFrame, float, Any]]:
    """For each arm in the table: its rows, how far to set it aside, and its style."""
    colours, markers = cycle([GREY, BLUE, RED, GREEN, PURPLE]), cycle("so^Dv<>")
    styles = {arm: {"color": next(colours), "marker": next(markers)} for arm in arms}
    groups = table.groupby("arm", sort=False)
    for k, (arm, rows) in enumerate(groups):
        nudge = 0.3 * (k - (groups.ngroups - 1) / 2) / groups.ngroups
        # matplotlib hides a label that starts with an underscore.
        yield rows, nudge, styles[arm] | {"label": f" {literal(arm)}"}


def _label_visits(ax: Axes, subjects: Subjects) -> None:
    labels = [literal(each, 16) for each in subjects.visits]
    ax.set_xticks(range(len(labels)), labels, rotation=60 if sum(map(len, labels)) > 30 else 0)
    ax.set(xlabel=literal(subjects.roles.visit), xlim=(-0.4, len(labels) - 0.6))


def _note(prob: float, variance: str) -> str:
    return f"Posterior means, with {interval_name(prob)}s from the {variance} variance."
