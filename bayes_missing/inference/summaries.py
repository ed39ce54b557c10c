"""Tables of estimates with their uncertainty, from draws or from the delta method."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayes_missing.arguments import tails
from bayes_missing.ml.maximum import STEP


def is_determined(at_ties: np.ndarray | None, uncertainty: np.ndarray) -> np.ndarray:
    """Whether each quantity is the same, for all practical purposes, at equally good points."""
    if at_ties is None:
        return np.ones(len(uncertainty), bool)
    return np.ptp(at_ties, axis=0) <= 1e-3 * np.nan_to_num(uncertainty) + 1e-12 * np.abs(at_ties[0])


def describe_draws(
    draws: np.ndarray, prob: float, offset: np.ndarray | float = 0.0
) -> pd.DataFrame:
    """For draws of shape (..., quantity): mean, sd, median, lower and upper of each."""
    lower, upper = tails(prob)
    # A full sort is vectorised, and faster than the selection that np.quantile does.
    ordered = np.array(draws.reshape(int(np.prod(draws.shape[:-1])), -1).T, order="C")
    ordered.sort(axis=1)
    table = {"mean": ordered.mean(axis=1) + offset, "sd": ordered.std(axis=1, ddof=1)}
    for name, share in (("median", 0.5), ("lower", lower), ("upper", upper)):
        below, part = divmod(share * (ordered.shape[1] - 1), 1)
        left, right = ordered[:, int(below)], ordered[:, min(int(below) + 1, ordered.shape[1] - 1)]
        table[name] = left + part * (right - left) + offset
    return pd.DataFrame(table)


def withheld(table: pd.DataFrame, at_ties: np.ndarray | None) -> pd.DataFrame:
    """A posterior table without the point estimates that the data do not determine."""
    identified = is_determined(at_ties, table["sd"].to_numpy())
    return table.assign(
        mean=table["mean"].where(identified),
        median=table["median"].where(identified),
        identified=identified,
    )


def standard_errors(estimate: np.ndarray, perturbations: Iterable[np.ndarray] | None) -> np.ndarray:
    if perturbations is None:
        return np.full(len(estimate), np.nan)
    return np.sqrt(sum((((values - estimate) / STEP) ** 2).sum(axis=0) for values in perturbations))


def describe_estimates(
    estimate: np.ndarray,
    se: np.ndarray,
    at_ties: np.ndarray | None,
    prob: float,
    scales: np.ndarray | str = "plain",
    offset: np.ndarray | float = 0.0,
) -> pd.DataFrame:
    """estimate, se, lower, upper and identified.

    `scales` says on which scale each interval is symmetric: "plain", "log" for an SD, "fisher"
    for a correlation, or "logit" for a rate.
    """
    identified = is_determined(at_ties, se)
    value, se = np.where(identified, estimate, np.nan), np.where(identified, se, np.nan)
    table = {"estimate": value + offset, "se": se}
    for name, share in zip(("lower", "upper"), tails(prob), strict=True):
        step = NormalDist().inv_cdf(share) * se
        with np.errstate(all="ignore"):
            ends = {
                "plain": value + step + offset,
                "log": value * np.exp(step / value),
                "fisher": np.tanh(np.arctanh(value) + step / (1 - value**2)),
                "logit": 1 / (1 + (1 / value - 1) * np.exp(-step / (value * (1 - value)))),
            }
        chosen = [np.broadcast_to(np.asarray(scales) == kind, value.shape) for kind in ends]
        table[name] = np.select(chosen, list(ends.values()))
    return pd.DataFrame(table | {"identified": identified})
