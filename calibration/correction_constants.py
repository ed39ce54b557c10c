"""What each threshold of the correction is for: the corrected intervals with it, and without."""

from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import bayes_missing as bm
from bayes_missing.correction import censoring, estimate, weighting
from bayes_missing.inference.companion import GivenCompanion
from calibration import misfit
from calibration.real_populations import TUNED, sample

FITS, PEOPLE = 60, 400_000


class Trial(NamedTuple):
    module: ModuleType
    name: str
    value: float  # at which it does nothing, or much less
    design: str
    draw: misfit.Draw
    rows: int


def real(name: str) -> misfit.Draw:
    population = next(one for one in TUNED if one.name == name)
    return lambda rng, n: (*sample(population, n, rng), {})


def heaped(rng: np.random.Generator, n: int) -> Any:
    """A normal column is rounded to whole numbers, and is censored at the lowest that it keeps."""
    full = bm.simulate(n, 0.5, seed=rng).set_axis([*"xy"], axis=1)
    return full, full.assign(y=full["y"].round().clip(-0.5)), {"types": {"y": bm.Censored(-0.5)}}


def by_later(rng: np.random.Generator, n: int) -> Any:
    """The gaps of y follow x and z, which has more gaps than y."""
    full = bm.simulate(n, 0.5 + 0.5 * np.eye(3), seed=rng).set_axis([*"xyz"], axis=1)
    table = full.assign(z=full["z"].mask(rng.random(n) < 0.5))
    return full, misfit.hidden(table, table["x"] + 2 * table["z"].fillna(0) - 1, rng), {}


def close_relation(rng: np.random.Generator, n: int) -> Any:
    """y correlates with x at 0.999, has errors with heavy tails, and is lost where x is high."""
    x = rng.normal(size=n)
    full = pd.DataFrame({"x": x, "y": x + 0.035 * rng.standard_t(5, n)})
    return full, misfit.hidden(full, 2 * full["x"] - 1, rng), {}


def close_with_a_ceiling(rng: np.random.Generator, n: int) -> Any:
    """The same, but y stops rising where hardly any value of it is seen."""
    full, table, options = close_relation(rng, n)
    excess = (full["x"] - 2).clip(0)
    return full.assign(y=full["y"] - excess), table.assign(y=table["y"] - excess), options


TRIALS = [
    Trial(estimate, "TURN", 0, "ames", real("ames"), 2000),
    Trial(estimate, "STEEPEST", np.inf, "A correlation of 0.999", close_relation, 2000),
    Trial(estimate, "STEEPEST", np.inf, "The same with a ceiling", close_with_a_ceiling, 2000),
    Trial(weighting, "STRICT_LEVEL", 0, "Normal, gaps by a later column", by_later, 20_000),
    Trial(weighting, "RETURNING", 0, "flchain", real("flchain"), 2000),
    Trial(censoring, "LEVEL", 0.5, "Normal, 30% censored", misfit.censored("normal"), 300),
    Trial(censoring, "FEWEST_EXACT", 0, "Skewed, 50% censored", misfit.censored("skewed", 0.5), 40),
    Trial(censoring, "FEWEST_DISTINCT", 0, "Normal, rounded and censored", heaped, 2000),
]


def _intervals(ml: Any) -> np.ndarray:
    """Give the corrected estimate's lower ends, its upper ones, and whether it was moved."""
    found: Any = GivenCompanion.of(ml).corrected.ml
    table = found.table(found.defaults, 0.95)
    return np.array([table["lower"], table["upper"], np.full(len(table), found is not ml)])


def judged(trial: Trial, seed: int, fits: int = FITS) -> dict[str, Any]:
    full = trial.draw(np.random.default_rng(seed), PEOPLE)[0]
    truth = np.r_[
        full.mean(), full.std(), full.corr().to_numpy()[np.triu_indices(full.shape[1], 1)]
    ]
    found = []
    for rng in np.random.default_rng([seed, *trial.name.encode()]).spawn(fits):
        _, table, options = trial.draw(rng, trial.rows)
        ml = bm.fiml(table, **options)._core  # noqa: SLF001
        usual = _intervals(ml)
        with patch.object(trial.module, trial.name, trial.value):
            found.append([usual, _intervals(ml)])
    lower, upper, moved = np.transpose(found, (2, 1, 0, 3))  # each is (variant, fit, quantity)
    held, widths = ((lower <= truth) & (truth <= upper)).mean(axis=1), upper - lower

    def both(shares: np.ndarray) -> str:
        return ", ".join(f"{100 * share:.0f}" for share in shares)

    return {
        "constant": f"{trial.name} = {trial.value:g}",
        "design": f"{trial.design}, {trial.rows} rows",
        "corrected": both(moved.mean(axis=(1, 2))),
        "coverage": both(held.mean(axis=1)),
        "worst": both(held.min(axis=1)),
        "width": f"{np.nanmean(widths[1] / widths[0]):.2f}",
    }


def run(seed: int) -> pd.DataFrame:
    return pd.DataFrame([judged(trial, seed) for trial in TRIALS])
