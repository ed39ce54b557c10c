"""Populations whose means, SDs and correlations are known, and tables with gaps from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import norm

import bayes_missing as bm
from testing.datasets import EXPECTED, load

type Draw = Callable[[np.random.Generator], tuple[pd.DataFrame, dict[str, Any]]]


@dataclass(frozen=True)
class Design:
    name: str
    draw: Draw  # a table, and the options to fit it with
    mean: np.ndarray  # NaN where the truth is not stated
    cov: np.ndarray
    meets_assumptions: bool = True

    @property
    def truth(self) -> np.ndarray:
        """In the order of `Fit.summary`."""
        sd = np.sqrt(self.cov.diagonal())
        return np.r_[self.mean, sd, (self.cov / np.outer(sd, sd))[np.triu_indices(len(sd), 1)]]


def at_random(n: int, p: int, r: float, rate: float) -> Design:
    def draw(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        return _with_gaps(bm.simulate(n, cov, seed=rng), rate, rng), {}

    cov = _equal(p, r)
    return Design(f"{n} × {p}, r {r}, {rate:.0%} missing", draw, np.zeros(p), cov)


def skewed(n: int, spread: float) -> Design:
    """Three lognormal columns."""

    def draw(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        logs = bm.simulate(n, _equal(3, 0.5), sd=spread, seed=rng)
        return _with_gaps(logs.apply(np.exp), 0.3, rng), {}

    factor = np.exp(spread**2)
    name = f"{n} × 3, skewness {(factor + 2) * np.sqrt(factor - 1):.1f}, 30% missing"
    return Design(
        name, draw, np.full(3, factor**0.5), factor * (factor ** _equal(3, 0.5) - 1), False
    )


def like(name: str) -> Design:
    """Normal data with a real set's FIML estimates as the truth, and its gaps."""
    gaps, ml = load(name).isna().to_numpy(), EXPECTED[name]["fiml"]

    def draw(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        return pd.DataFrame(rng.multivariate_normal(ml["mean"], ml["cov"], len(gaps))).mask(
            gaps
        ), {}

    return Design(f"Like {name}", draw, np.array(ml["mean"]), np.array(ml["cov"]))


def selected(n: int) -> Design:
    def draw(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        table = bm.simulate(n, 0.5, seed=rng)
        made = bm.ampute(table, "x2", 0.4, "selection", by="x1", slope=1, seed=rng, truth=True)
        return made.data, {"mechanism": made.mechanism}

    return Design(f"Selection at the true slope, {n} × 2", draw, np.zeros(2), _equal(2, 0.5))


def shifted(n: int, *, binary: bool = False, covariate: bool = False) -> Design:
    """The last column is missing where x1 plus noise is low, and is then 2 SDs higher."""
    p, delta, rate = 2 + covariate, 2.0, 0.4

    def draw(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
        table = bm.simulate(n, _equal(p, 0.5), seed=rng)
        name, gaps = table.columns[-1], table["x1"] + rng.standard_normal(n) < 2**0.5 * ndtri(rate)
        table[name] = (table[name] > 0).astype(float) if binary else table[name]
        table[name] = table[name].mask(gaps)
        options = {
            "types": {name: bm.Binary()} if binary else None,
            "covariates": ["x1"] * covariate,
        }
        return table, options | {"mechanism": bm.Shift(name, delta)}

    cov, last = _equal(p, 0.5), np.eye(p)[-1]
    with_gap = -cov[0] * norm.pdf(ndtri(rate)) / 2**0.5  # each column's covariance with the gaps
    cross = delta * np.outer(last, with_gap)
    cov, mean = (
        cov + cross + cross.T + delta**2 * rate * (1 - rate) * np.diag(last),
        delta * rate * last,
    )
    if binary:
        x = norm.ppf((np.arange(100_000) + 0.5) / 100_000)
        gap = ndtr(2**0.5 * ndtri(rate) - x)
        ones = gap * ndtr((x / 2 + delta) / 0.75**0.5) + (1 - gap) * ndtr(x / 2 / 0.75**0.5)
        mean[-1], cov[-1, -1] = ones.mean(), np.nan
    label = "Shift of 2 SD" + ", binary" * binary + ", covariate" * covariate
    modelled = slice(int(covariate), None)
    return Design(f"{label}, {n} × {p}", draw, mean[modelled], cov[modelled, modelled])


def _equal(p: int, r: float) -> np.ndarray:
    return r + (1 - r) * np.eye(p)


def _with_gaps(table: pd.DataFrame, rate: float, rng: np.random.Generator) -> pd.DataFrame:
    return bm.ampute(table, list(table)[1:], rate, "mar", by={"x1": 0.5}, seed=rng)
