"""Say in words what was assumed and what was found. The text is plain: escape it before use."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_missing.assumptions import (
    MAR,
    Binary,
    Censored,
    ColumnType,
    Mechanism,
    Normal,
    Ordinal,
    Prior,
    Selection,
    Shift,
)
from bayes_missing.model.column_types import scores, type_name
from bayes_missing.present.numbers import format_number, format_together
from bayes_missing.present.results import Result, Sensitivity
from bayes_missing.targets.target import Corr, Mean, Target
from bayes_missing.wording import format_given, joined

type Types = Mapping[Hashable, ColumnType]

_STATES = {"above": "lies above", "below": "lies below", "includes": "includes"}
_NOT_THE_MEAN = "the MAR prediction, not from the observed mean"


def interval_name(prob: float) -> str:
    return f"{100 * prob:.10g}% interval"


def describe_prior(prior: Prior) -> str:
    return (
        f"LKJ({prior.eta:g}) correlations; Normal(0, {prior.mean_scale:g}) means and "
        f"HalfNormal({prior.sd_scale:g}) SDs on standardised columns."
    )


def describe_mechanism(mechanism: Mechanism | Sequence[Mechanism], types: Types) -> str:
    """What one mechanism, or all those of a fit, assume about the missing values."""
    given = mechanism if isinstance(mechanism, Sequence) else [mechanism]
    departures = [each for each in given if not isinstance(each, MAR)]
    if not departures:
        return "Missing at random (MAR): whether a value is missing depends only on observed ones."
    sentences = [
        _shift(each, types) if isinstance(each, Shift) else _selection(each, types)
        for each in departures
    ]
    if any(isinstance(each, Shift) for each in departures):
        sentences.append(f"A delta is a distance from {_NOT_THE_MEAN}.")
    if isinstance(mechanism, Sequence):
        sentences.append("Any other gaps are missing at random.")
    return " ".join(sentences)


def _shift(shift: Shift, types: Types) -> str:
    return (
        f"Shift (pattern mixture): the missing values of {_cells(shift)} move by "
        f"{_assumed('delta', shift.delta)}, in the column's {_units(shift, types)}."
    )


def _selection(selection: Selection, types: Types) -> str:
    column, others = selection.column, selection.predictors
    also = joined(["the other columns"] if others is None else others)
    text = (
        f"Selection (probit): the chance that {column} is observed depends on {column} itself, "
        f"with {_assumed('slope', selection.slope)} per {_slope_unit(selection, types)}"
    )
    text += f", and on {also}" if also else ""
    if instruments := selection.instruments:
        text += f", with {joined(instruments)} affecting selection only"
    return f"{text}. Under a negative slope, high values tend to go missing."


def _assumed(name: str, value: object) -> str:
    if isinstance(value, Normal):
        return f"a {name} with a Normal({format_given(value.mean)}, {format_given(value.sd)}) prior"
    if isinstance(value, float):
        return f"a {name} of {format_given(value)}"
    return f"a {'freely estimated' if value == 'free' else 'varying'} {name}"


def _cells(mechanism: Selection | Shift, swept: Sequence[Selection | Shift] = ()) -> str:
    """The cells that a mechanism acts on. Two `swept` groups are told apart by their order."""
    names, where = joined(mechanism.columns), getattr(mechanism, "where", None)
    if where is None or np.all(where):
        return names
    if label := getattr(mechanism, "group", None):
        return f"{names} where {label}"
    group = "a" if len(swept) < 2 else "the first" if mechanism is swept[0] else "the second"
    return f"{names} in {group} group of {int(np.sum(where)):,} of the {len(where):,} rows"


def _units(shift: Shift, types: Types) -> str:
    latent = [name for name in shift.columns if isinstance(types.get(name), Ordinal)]
    if len(latent) == len(shift.columns):
        return "latent SDs"
    return f"units (latent SDs for {joined(latent)})" if latent else "units"


def _slope_unit(selection: Selection, types: Types) -> str:
    return "latent SD" if isinstance(types.get(selection.column), Ordinal) else "observed SD"


def describe_types(result: Result) -> str:
    """How each column is modelled, and what that makes of its mean and correlations."""
    types, groups = result.types, dict[str, list[Hashable]]()
    for name in result.columns:
        groups.setdefault(_type(types.get(name)), []).append(name)
    sentences = [
        f"{joined(names, 200)} {'is' if len(names) == 1 else 'are'} {kind}."
        for kind, names in groups.items()
        if kind != "continuous"
    ]
    if "continuous" in groups:
        sentences.append(f"{'The other' if types else 'All'} columns are continuous.")
    if len(result.columns) > 1 and any(isinstance(each, Ordinal) for each in types.values()):
        sentences.append(
            "Correlations with a binary or ordinal column are latent (tetrachoric, polychoric or "
            "polyserial), not Pearson's."
        )
    if not all(isinstance(each, Ordinal) for each in types.values()):
        sentences.append("Results describe the whole population, beyond the bounds too.")
    if result.covariates:
        sentences.append(
            f"The model conditions on {joined(result.covariates)}; means, SDs and correlations "
            "are marginal over the covariates, not given them."
        )
    return " ".join(sentences)


def _type(kind: ColumnType | None) -> str:
    if kind is None:
        return "continuous"
    if isinstance(kind, Ordinal):
        levels = list(map(_level, kind.levels or ()))
        if isinstance(kind, Binary):
            return f"binary (the mean is the rate of {levels[1]}, against {levels[0]})"
        values = list(map(format_given, scores(kind)))
        scored = "" if values == levels else f", scored {values[0]} to {values[-1]}"
        return f"ordinal ({' < '.join(levels)}{scored})"
    sides = {"below": kind.lower, "above": kind.upper}
    at = [f"{side} at {format_given(bound)}" for side, bound in sides.items() if bound is not None]
    absent = "" if isinstance(kind, Censored) else " (rows beyond are absent)"
    return f"{type_name(kind)} {joined(at)}{absent}"


def _level(level: object) -> str:
    return format_given(level) if isinstance(level, float) else str(level)


def describe_target(target: Target, types: Types) -> str:
    """A target's name in a sentence, which says so if it is a rate or a latent correlation."""
    if isinstance(target, Mean) and isinstance(kind := types.get(target.column), Binary):
        return f"rate of {target.column} = {_level((kind.levels or (0, 1))[1])}"
    pair = (target.a, target.b) if isinstance(target, Corr) else ()
    is_latent = any(isinstance(types.get(name), Ordinal) for name in pair)
    return f"latent {target.label}" if is_latent else target.label


def conclusion(sens: Sensitivity) -> str:
    """One sentence for a paper: the estimate under MAR, and what it takes to overturn it."""
    at_mar, target = sens.at_mar, describe_target(sens.target, sens.types)
    median, lower, upper = format_together(at_mar[["median", "lower", "upper"]], at_mar["sd"])
    interval = f"{interval_name(sens.prob)} {lower} to {upper}"
    given = "Under MAR"
    if sens.fixed:
        swept = joined(dict.fromkeys(map(_cells, sens.swept)))
        given += f" for {swept}, with the other mechanisms as stated"
    if math.isnan(at_mar["median"]):
        text = (
            f"{given}, the data do not identify the {target}, so its {interval} reflects the "
            "prior, and no tipping point or conclusion follows"
        )
    else:
        text = f"{given}, the {target} is {median} ({interval}); {_finding(sens)}"
    if failed := int((~sens.table["ok"]).sum()):
        text += (
            f"; but the sampler did not converge at {failed} of the {len(sens.table)} grid "
            "points, so this should not be reported"
        )
    return f"{text}."


def _finding(sens: Sensitivity) -> str:
    table, nearest = sens.table, sens.nearest
    if sens.threshold is None:
        ends = format_together(table["median"].agg(["min", "max"]), table["sd"].min())
        return (
            f"it lies between {ends[0]} and {ends[1]} for {_ranges(sens)}, and a mean has no "
            "tipping point unless a threshold is given"
        )
    threshold, start = format_given(sens.threshold), _state(sens.at_mar, sens.threshold)
    lead = f"the interval {_STATES[start]} {threshold}"
    # A grid that leaves MAR out may begin beyond the first tipping point.
    grid = table.iloc[:, : len(sens.swept)]
    if not ((grid.min() <= 0) & (grid.max() >= 0)).all():
        first = _state(table.iloc[int(grid.abs().sum(axis=1).argmin())], sens.threshold)
        if first != start:
            return (
                f"{lead}, but already {_STATES[first]} it at the near end of {_ranges(sens)}, so "
                "the first tipping point lies between MAR and that range"
            )
    if nearest is None:
        return f"{lead}, and there is no tipping point for {_ranges(sens)}"
    then = nearest["after"] if nearest["before"] == start else nearest["before"]
    turn = "comes to include it" if then == "includes" else f"comes to lie wholly {then} it"
    return f"{lead}, and {turn} {_tipping_point(sens, nearest)}"


def _state(row: pd.Series, threshold: float) -> str:
    if row["lower"] > threshold:
        return "above"
    return "below" if row["upper"] < threshold else "includes"


def _ranges(sens: Sensitivity) -> str:
    parts = []
    for k, each in enumerate(sens.swept):
        span = " to ".join(map(format_given, sens.table.iloc[:, k].agg(["min", "max"])))
        if isinstance(each, Shift):
            units, cells = _units(each, sens.types), _cells(each, sens.swept)
            parts.append(f"deltas of {span} {units} in the missing values of {cells}")
        else:
            unit = _slope_unit(each, sens.types)
            parts.append(f"selection slopes of {span} per {unit} of {each.column}")
    has_delta = any(isinstance(each, Shift) for each in sens.swept)
    return joined(parts) + (f" (measured from {_NOT_THE_MEAN})" if has_delta else "")


def _tipping_point(sens: Sensitivity, row: pd.Series) -> str:
    parts = []
    for k, each in enumerate(sens.swept):
        value = float(row.iloc[k])
        if isinstance(each, Shift):
            distance = _distance(value, f" {_units(each, sens.types)}")
            parts.append(f"the missing values of {_cells(each, sens.swept)} lie {distance}")
            continue
        unit = _slope_unit(each, sens.types)
        parts.append(f"the selection slope is {_rounded(value)} per {unit} of {each.column}")
        if math.isfinite(shift := row.get("shift", math.nan)):
            parts[-1] += f", which puts its missing values on average {_distance(shift, '')}"
    text = f"once {' and '.join(parts)}"
    if "MAR prediction" in text:
        text += " (a distance from that prediction, not from the observed mean)"
    return text + (", the tipping point nearest MAR" if len(sens.tipping_points) > 1 else "")


def _distance(value: float, units: str) -> str:
    if value == 0:
        return "at their MAR prediction"
    side = "above" if value > 0 else "below"
    return f"about {_rounded(abs(value))}{units} {side} their MAR prediction"


def _rounded(value: float) -> str:
    """Three digits: Monte Carlo error in the end of an interval leaves no more."""
    return format_given(float(f"{value:.3g}")) if abs(value) < 1e6 else format_number(value)


def describe_latent_targets(types: Mapping[Any, Any]) -> str:
    """What the methods of a simulation study estimate, if some columns have types."""
    if not types:
        return ""
    return (
        f"For {joined(types, 6)}, every method estimates the latent correlations and "
        "coefficients, not Pearson's on the recorded values."
    )
