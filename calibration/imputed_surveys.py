"""Coverage of design-based estimates, pooled over the imputations of a sample with a design."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_missing as bm

STRATA, CLUSTERS, SIZE = 4, 10, 15  # clusters in a stratum, and rows in a cluster
WEIGHTS = np.array([1.0, 1.5, 3.0, 5.0])
MEANS, SLOPES = np.array([0.0, 0.8, -0.5, 0.6]), np.array([0.3, 0.4, 0.6, 0.8])
GAP_LOG_ODDS = np.array([-2.0, 0.5, -1.5, 0.0])
IMPUTATIONS = 10
REPEATS = 200
BAND = (0.92, 0.98)

# Each has the SD of the clusters' effects, and whether y is skewed.
DESIGNS = {
    "weights and strata": (0.0, False),
    "weights, strata and clusters": (0.6, False),
    "the same, with a skewed y": (0.6, True),
}


def sample(design: str, rng: np.random.Generator) -> pd.DataFrame:
    """The mean and the slope of y differ by stratum. Its gaps depend on the stratum and on x."""
    shared, is_skewed = DESIGNS[design]
    cluster = np.repeat(np.arange(STRATA * CLUSTERS), SIZE)
    stratum, x = cluster // CLUSTERS, rng.standard_normal(len(cluster))
    error = rng.standard_exponential(len(x)) - 1 if is_skewed else rng.standard_normal(len(x))
    effect = shared * rng.standard_normal(STRATA * CLUSTERS)[cluster]
    y = MEANS[stratum] + SLOPES[stratum] * x + effect + error
    is_lost = rng.random(len(x)) < expit(GAP_LOG_ODDS[stratum] + 0.5 * x)
    columns = {"x": x, "y": np.where(is_lost, np.nan, y), "w": WEIGHTS[stratum]}
    return pd.DataFrame(columns | {"stratum": stratum, "cluster": cluster})


def analyse(table: pd.DataFrame, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of y and its slope on x, with their variances by linearisation."""
    x, y, w = (table[name].to_numpy() for name in "xyw")
    w = w / w.sum()
    mean, x = w @ y, x - w @ x
    slope = (w * x) @ y / (w @ x**2)
    influence = w * (y - mean), w * x * (y - mean - slope * x) / (w @ x**2)
    totals = np.array([np.bincount(unit, values).reshape(STRATA, -1) for values in influence])
    return np.array([mean, slope]), totals.shape[-1] * totals.var(axis=-1, ddof=1).sum(axis=-1)


def measure(design: str, repeats: int) -> pd.DataFrame:
    rng, has_clusters = np.random.default_rng(list(DESIGNS).index(design)), DESIGNS[design][0] > 0
    truth = np.average([MEANS, SLOPES], axis=1, weights=WEIGHTS)
    roles = {"weights": "w", "strata": "stratum", "cluster": "cluster" if has_clusters else None}
    pooled = []
    for seed in range(repeats):
        data = sample(design, rng)
        unit = data["cluster"].to_numpy() if has_clusters else np.arange(len(data))
        with warnings.catch_warnings(action="ignore"):
            frames = bm.impute(data, ["x", "y"], m=IMPUTATIONS, seed=seed, **roles)
        estimates, variances = zip(*(analyse(frame, unit) for frame in frames), strict=True)
        found = bm.pool(
            estimates=estimates, variances=variances, df_complete=unit.max() + 1 - STRATA
        )
        pooled.append(found[["estimate", "lower", "upper"]].to_numpy())
    estimate, lower, upper = np.moveaxis(pooled, -1, 0)
    coverage = ((lower < truth) & (truth < upper)).mean(axis=0)
    return pd.DataFrame(
        {
            "design": design,
            "quantity": ["mean", "slope"],
            "bias / SE": (estimate.mean(axis=0) - truth) / estimate.std(axis=0),
            "coverage": coverage,
            "MC error": np.sqrt(coverage * (1 - coverage) / repeats),
        }
    )


def table(repeats: int = REPEATS) -> str:
    """A row fails if its coverage is more than two Monte Carlo errors outside the band."""
    found = pd.concat([measure(design, repeats) for design in DESIGNS])
    distance = (found["coverage"] - found["coverage"].clip(*BAND)).abs()
    failed = int((distance > 2 * found["MC error"]).sum())
    verdict = f"FAILED in {failed} rows" if failed else "Passed"
    text = found.to_markdown(index=False, floatfmt=("", "", "+.2f", ".1%", ".1%"))
    return f"{text}\n\n{verdict}, in {repeats} samples of each design."


if __name__ == "__main__":
    print(result := table(*map(int, sys.argv[1:])))
    sys.exit("FAILED" in result)
