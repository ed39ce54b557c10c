"""Populations whose means, SDs and correlations are known, and tables with gaps from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import norm

import bayes_missing as bm
from testing.datasets import EXPECTED, load


class Sample(NamedTuple):
    table: pd.DataFrame
    options: Mapping[str, Any] = {}  # to fit it with
    full: pd.DataFrame | None = None  # before the gaps, where cells are to be checked


@dataclass(frozen=True)
class Design:
    name: str
    draw: Callable[[np.random.Generator], Sample]
    mean: np.ndarray
    cov: np.ndarray
    # Truths that the moments do not give, by their label in `Fit.summary`; NaN leaves one out.
    exceptions: Mapping[str, float] = field(default_factory=dict)
    judged_columns: int | None = None  # only so many count, from the first
    has_regression: bool = True

    @property
    def truth(self) -> np.ndarray:
        """In the order of `Fit.summary`."""
        sd = np.sqrt(self.cov.diagonal())
        corr = self.cov / np.outer(sd, sd)
        is_judged = np.arange(len(sd)) < (self.judged_columns or len(sd))
        first, second = np.triu_indices(len(sd), 1)
        truth = np.r_[self.mean, sd, corr[first, second]]
        return np.where(np.r_[is_judged, is_judged, is_judged[second]], truth, np.nan)

    @property
    def slopes(self) -> np.ndarray:
        """Of the second column on all the others."""
        precision = np.linalg.inv(self.cov)[1]
        judged = precision[: self.judged_columns]
        return np.delete(-judged / precision[1], 1)


def at_random(n: int, p: int, r: float, rate: float) -> Design:
    def draw(rng: np.random.Generator) -> Sample:
        full = bm.simulate(n, cov, seed=rng)
        return Sample(_with_gaps(full, rate, rng), full=full)

    cov = _equal(p, r)
    return Design(f"{n} × {p}, r {r}, {rate:.0%} missing", draw, np.zeros(p), cov)


def behind_cut_off(n: int, p: int, r: float) -> Design:
    """x2 is missing wherever x1 is below 0. The other columns are unrelated, and not judged."""

    def draw(rng: np.random.Generator) -> Sample:
        full = bm.simulate(n, cov, seed=rng)
        return Sample(full.assign(x2=full["x2"].where(full["x1"] > 0)), full=full)

    cov = np.eye(p)
    cov[:2, :2] = _equal(2, r)
    return Design(f"{n} × {p}, one pair at {r}", draw, np.zeros(p), cov, judged_columns=2)


def skewed(n: int, spread: float) -> Design:
    """Three lognormal columns."""

    def draw(rng: np.random.Generator) -> Sample:
        logs = bm.simulate(n, _equal(3, 0.5), sd=spread, seed=rng)
        return Sample(_with_gaps(logs.apply(np.exp), 0.2, rng, slope=0))

    factor = np.exp(spread**2)
    name = f"{n} × 3, skewness {(factor + 2) * np.sqrt(factor - 1):.1f}"
    return Design(name, draw, np.full(3, factor**0.5), factor * (factor ** _equal(3, 0.5) - 1))


def heavy_tailed(n: int, df: int) -> Design:
    """Three columns of a multivariate t."""

    def draw(rng: np.random.Generator) -> Sample:
        full = bm.simulate(n, _equal(3, 0.5), seed=rng) / np.sqrt(rng.chisquare(df, (n, 1)) / df)
        return Sample(_with_gaps(full, 0.2, rng, slope=0))

    return Design(f"{n} × 3, t with {df} df", draw, np.zeros(3), _equal(3, 0.5) * df / (df - 2))


def categories(n: int, cuts: list[float]) -> Design:
    """x2 is cut into categories, and its regression is a probit."""
    kind = bm.Binary() if len(cuts) == 1 else bm.Ordinal(range(len(cuts) + 1))

    def draw(rng: np.random.Generator) -> Sample:
        full = bm.simulate(n, _equal(3, 0.5), seed=rng)
        full["x2"] = np.digitize(full["x2"], cuts)
        return Sample(_with_gaps(full, 0.2, rng), {"types": {"x2": kind}})

    shares, scores = np.diff(np.r_[0, ndtr(cuts), 1]), np.arange(len(cuts) + 1)
    mean = shares @ scores
    exceptions = {"mean[x2]": mean, "sd[x2]": np.sqrt(shares @ (scores - mean) ** 2)}
    cov = _equal(3, 0.5)
    # On the probit scale the residual variance is 1.
    scale = np.array([1, np.sqrt(np.linalg.inv(cov)[1, 1]), 1])
    name = f"{n} × 3, one {kind.key} column"
    return Design(name, draw, np.zeros(3), cov * np.outer(scale, scale), exceptions)


def censored(n: int, share: float) -> Design:
    def draw(rng: np.random.Generator) -> Sample:
        table, limit = bm.simulate(n, 0.5, seed=rng), ndtri(share)
        options = {"types": {"x2": bm.Censored(lower=limit)}}
        return Sample(table.assign(x2=table["x2"].clip(limit)), options)

    return Design(f"{n} × 2, {share:.0%} censored", draw, np.zeros(2), _equal(2, 0.5))


def like(name: str) -> Design:
    """Normal data with a real set's FIML estimates as the truth, and its gaps."""
    gaps, ml = load(name).isna().to_numpy(), EXPECTED[name]["fiml"]

    def draw(rng: np.random.Generator) -> Sample:
        values = rng.multivariate_normal(ml["mean"], ml["cov"], len(gaps))
        full = pd.DataFrame(values).add_prefix("x")
        return Sample(full.mask(gaps), full=full)

    return Design(f"Like {name}", draw, np.array(ml["mean"]), np.array(ml["cov"]))


def selected(n: int) -> Design:
    def draw(rng: np.random.Generator) -> Sample:
        full = bm.simulate(n, 0.5, seed=rng)
        made = bm.ampute(full, "x2", 0.4, "selection", by="x1", slope=1, seed=rng, truth=True)
        return Sample(made.data, {"mechanism": made.mechanism}, full)

    return Design(f"{n} × 2, Selection at the true slope", draw, np.zeros(2), _equal(2, 0.5))


SHIFT, SHIFTED_SHARE = 2.0, 0.4


def shifted(n: int, *, covariate: bool = False) -> Design:
    """The last column is missing where x1 plus noise is low, and is then 2 SDs higher."""
    p = 3 if covariate else 2

    def draw(rng: np.random.Generator) -> Sample:
        table = _low_ones_hidden(bm.simulate(n, _equal(p, 0.5), seed=rng), rng)
        covariates = ["x1"] if covariate else []
        return Sample(table, {"mechanism": bm.Shift(f"x{p}", SHIFT), "covariates": covariates})

    cov, last = _equal(p, 0.5), np.eye(p)[-1]
    with_gap = -cov[0] * norm.pdf(ndtri(SHIFTED_SHARE)) / 2**0.5  # each column's covariance
    cross = SHIFT * np.outer(last, with_gap)
    cov = cov + cross + cross.T + SHIFT**2 * SHIFTED_SHARE * (1 - SHIFTED_SHARE) * np.diag(last)
    name = f"{n} × {p}, Shift of 2 SD" + (", covariate" if covariate else "")
    return Design(name, draw, SHIFT * SHIFTED_SHARE * last[-2:], cov[-2:, -2:])


def shifted_binary(n: int) -> Design:
    """As `shifted`, on the latent variable. Only the rate is judged."""

    def draw(rng: np.random.Generator) -> Sample:
        table = bm.simulate(n, 0.5, seed=rng)
        table = _low_ones_hidden(table.assign(x2=(table["x2"] > 0).astype(float)), rng)
        return Sample(table, {"types": {"x2": bm.Binary()}, "mechanism": bm.Shift("x2", SHIFT)})

    x = norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    gap = ndtr(2**0.5 * ndtri(SHIFTED_SHARE) - x)
    ones = gap * ndtr((x / 2 + SHIFT) / 0.75**0.5) + (1 - gap) * ndtr(x / 2 / 0.75**0.5)
    mean, unknown = np.array([0, ones.mean()]), np.full((2, 2), np.nan)
    return Design(f"{n} × 2, Shift of 2 SD, binary", draw, mean, unknown, has_regression=False)


def _equal(p: int, r: float) -> np.ndarray:
    return r + (1 - r) * np.eye(p)


def _with_gaps(
    table: pd.DataFrame, rate: float, rng: np.random.Generator, slope: float = 0.5
) -> pd.DataFrame:
    if not slope:
        return bm.ampute(table, list(table)[1:], rate, "mcar", seed=rng)
    return bm.ampute(table, list(table)[1:], rate, "mar", by={"x1": slope}, seed=rng)


def _low_ones_hidden(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    gaps = table["x1"] + rng.standard_normal(len(table)) < 2**0.5 * ndtri(SHIFTED_SHARE)
    return table.assign(**{table.columns[-1]: table.iloc[:, -1].mask(gaps)})
