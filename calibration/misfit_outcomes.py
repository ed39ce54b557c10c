"""Coverage of an outcome's slope where its formula or its family misdescribes the rows."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import rankdata

import bayes_missing as bm
from calibration.misfit import against_floor

FITS, PEOPLE = 100, 400_000
SAMPLER = bm.Sampler(chains=1, draws=470)  # too few draws for it to try again with more sweeps

type Draw = Callable[[np.random.Generator, int], pd.DataFrame]


class Misfit(NamedTuple):
    name: str
    draw: Draw
    family: str
    lost: str  # the column with gaps
    cause: str  # the column on whose normal scores they depend
    rows: int = 500


def predictors(rng: np.random.Generator, n: int) -> pd.DataFrame:
    z = rng.normal(size=n)
    return pd.DataFrame({"x": 0.4 * z + 0.84**0.5 * rng.normal(size=n), "z": z})


def linear(errors: Callable[[np.ndarray, pd.Series], Any]) -> Draw:
    def draw(rng: np.random.Generator, n: int) -> pd.DataFrame:
        full = predictors(rng, n)
        return full.assign(y=0.5 * full.x + 0.3 * full.z + errors(rng.normal(size=n), full.x))

    return draw


def counts(*, has_earlier: bool) -> Draw:
    """Each row's rate has a gamma frailty of variance 1, which an earlier count shares."""

    def draw(rng: np.random.Generator, n: int) -> pd.DataFrame:
        full, frailty = predictors(rng, n), rng.exponential(size=n)
        full["y"] = rng.poisson(frailty * np.exp(1 + 0.5 * full.x + 0.3 * full.z))
        return full.assign(earlier=rng.poisson(4 * frailty)) if has_earlier else full

    return draw


def curved_logit(rng: np.random.Generator, n: int) -> pd.DataFrame:
    full = predictors(rng, n)
    return full.assign(y=1 * (rng.random(n) < expit(0.5 * full.x + 0.3 * full.z - full.x**2 / 2)))


MISFITS = [
    Misfit("Lognormal errors", linear(lambda e, _: np.exp(0.8 * e) / 1.304), "normal", "x", "y"),
    Misfit("Uneven spread", linear(lambda e, x: np.exp(0.4 * x) * e), "normal", "x", "y"),
    Misfit("An omitted square", linear(lambda e, x: 0.2 * x**2 + e), "normal", "y", "x"),
    Misfit("A logit with an omitted square", curved_logit, "logit", "y", "x"),
    Misfit("Overdispersed counts", counts(has_earlier=False), "poisson", "x", "z"),
    Misfit("The same, with an auxiliary", counts(has_earlier=True), "poisson", "y", "earlier", 300),
]


def with_gaps(misfit: Misfit, rng: np.random.Generator) -> pd.DataFrame:
    full = misfit.draw(rng, misfit.rows)
    scores = ndtri((rankdata(full[misfit.cause]) - 0.5) / len(full))
    gaps = rng.random(len(full)) < expit(scores - 1)
    return full.assign(**{misfit.lost: full[misfit.lost].mask(gaps)})


def truth_of(misfit: Misfit, seed: int, rows: int = PEOPLE) -> np.ndarray:
    """Give the coefficients of the regression in a complete table, by default a very large one."""
    import statsmodels.api as sm

    full = misfit.draw(np.random.default_rng(seed), rows)
    family = {"normal": "Gaussian", "logit": "Binomial", "poisson": "Poisson"}[misfit.family]
    model = sm.GLM(full["y"], sm.add_constant(full[["x", "z"]]), getattr(sm.families, family)())
    return np.asarray(model.fit().params)


def judged(misfit: Misfit, seed: int, fits: int = FITS) -> dict[str, Any]:
    truth, outcome = truth_of(misfit, seed), bm.Outcome("y ~ x + z", misfit.family)
    held, moves = [], []
    for rng in np.random.default_rng([seed, *misfit.name.encode()]).spawn(fits):
        table = with_gaps(misfit, rng)
        fit = bm.fit(table, outcome=outcome, sampler=SAMPLER, seed=int(rng.integers(2**31)))
        of_model = fit._core.of_model  # type: ignore[attr-defined]  # noqa: SLF001
        tables = of_model.table(of_model.headline, 0.95), fit.summary()
        held.append([(each["lower"] <= truth) & (truth <= each["upper"]) for each in tables])
        moves.append(fit.correction["in_se"].any())
    before, after = np.mean(held, axis=0)
    row = {
        "design": misfit.name,
        "gaps": f"{misfit.lost}, by {misfit.cause}",
        "corrected": f"{np.mean(moves):.0%}",
        "uncorrected": ", ".join(f"{100 * share:.0f}" for share in before),
        "bm.fit": ", ".join(f"{100 * share:.0f}" for share in after),
        "verdict": against_floor(after.min(), fits),
    }
    print(*row.values(), sep="; ", file=sys.stderr, flush=True)
    return row


def run(seed: int) -> pd.DataFrame:
    return pd.DataFrame([judged(misfit, seed) for misfit in MISFITS])
