"""Coverage of estimates pooled over ``fit.impute()``, on data that normal draws do not suit."""

import sys
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv, ndtr

import bayes_missing as bm

ROWS = 300
IMPUTATIONS = 10
REPEATS = 400
POPULATION = 1_000_000
ERROR_SD = 0.74
BAND = (0.92, 0.97)
SAMPLER = bm.Sampler(chains=2, draws=50)

type Outcome = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a signal and a normal error


def gamma(error: np.ndarray) -> np.ndarray:
    """With shape 2 and mean 1."""
    return np.asarray(gammaincinv(2, ndtr(error / ERROR_SD)) / 2)


OUTCOMES: dict[str, Outcome] = {
    "lognormal": lambda signal, error: np.exp(0.6 * (signal + error)),
    "gamma, log link": lambda signal, error: np.exp(0.5 * signal) * gamma(error),
    "skewed errors": lambda signal, error: 4 + signal + 1.5 * gamma(error),
    "45% zeros": lambda signal, error: (signal + error + 0.13).clip(0),
    "0 to 100": lambda signal, error: 100 * expit(1 + 1.2 * (signal + error)),
    "five points": lambda signal, error: 1.0 + np.digitize(signal + error, [-1.5, -0.8, 0, 0.8]),
    "cut-off": lambda signal, error: (50 + 10 * (signal + error)).round(),
    "cut-off, skewed errors": lambda signal, error: signal + gamma(error),
    "cut-off, lognormal": lambda signal, error: np.exp(0.6 * (signal + error)),
}


def complete_table(design: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    x, z, error = rng.standard_normal((3, rows))
    y = OUTCOMES[design](0.6 * x + 0.3 * z, ERROR_SD * error)
    return pd.DataFrame({"x": x, "z": z, "y": y})


def with_gaps(design: str, table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """About 40% of y is missing given x, and 15% of z completely at random."""
    x = table["x"].to_numpy()
    is_lost = x < -0.25 if design.startswith("cut-off") else rng.random(len(x)) < expit(x - 0.5)
    return table.assign(y=table["y"].mask(is_lost), z=table["z"].mask(rng.random(len(x)) < 0.15))


def analyse(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The mean of y and its slopes on x and z, with their HC1 variances."""
    y = table["y"].to_numpy()
    design = np.column_stack([np.ones(len(y)), table["x"], table["z"]])
    influence = np.linalg.pinv(design)
    slopes = influence @ y
    variances = influence**2 @ (y - design @ slopes) ** 2 * len(y) / (len(y) - 3)
    return np.r_[y.mean(), slopes[1:]], np.r_[y.var(ddof=1) / len(y), variances[1:]]


def measure(design: str, repeats: int) -> pd.DataFrame:
    rng = np.random.default_rng(list(OUTCOMES).index(design))
    truth = analyse(complete_table(design, POPULATION, rng))[0]
    pooled = []
    for seed in range(repeats):
        data = with_gaps(design, complete_table(design, ROWS, rng), rng)
        with warnings.catch_warnings(action="ignore"):
            frames = bm.fit(data, robust=False, sampler=SAMPLER, seed=seed).impute(IMPUTATIONS)
        estimates, variances = zip(*map(analyse, frames), strict=True)
        found = bm.pool(estimates=estimates, variances=variances, df_complete=ROWS - 3)
        pooled.append(found[["estimate", "lower", "upper"]].to_numpy())
    estimate, lower, upper = np.moveaxis(pooled, -1, 0)
    coverage = ((lower < truth) & (truth < upper)).mean(axis=0)
    return pd.DataFrame(
        {
            "design": design,
            "quantity": ["mean", "slope on x", "slope on z"],
            "bias / SE": (estimate.mean(axis=0) - truth) / estimate.std(axis=0),
            "coverage": coverage,
            "MC error": np.sqrt(coverage * (1 - coverage) / repeats),
        }
    )


def table(repeats: int = REPEATS) -> str:
    """A row fails if its coverage is more than two Monte Carlo errors outside the band."""
    found = pd.concat([measure(design, repeats) for design in OUTCOMES])
    distance = (found["coverage"] - found["coverage"].clip(*BAND)).abs()
    failed = int((distance > 2 * found["MC error"]).sum())
    verdict = f"FAILED in {failed} rows" if failed else "Passed"
    text = found.to_markdown(index=False, floatfmt=("", "", "+.2f", ".1%", ".1%"))
    return f"{text}\n\n{verdict}: {int((distance == 0).sum())} of {len(found)} are in the band."


if __name__ == "__main__":
    print(result := table())
    sys.exit("FAILED" in result)
