"""Bias and coverage of outcome models' coefficients, with about 40% of one column missing.

python -m calibration.outcomes [TABLES]
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

import bayes_missing as bm
from testing.outcomes import SHAPES, missing_given, moderated, regional

ROWS, REPEATS = 500, 400
IMPUTATIONS = 10
SAMPLER = bm.Sampler(chains=2)
SHORT = bm.Sampler(230, 2)  # for the designs whose sweeps are dear
MOST_BIAS = 0.15  # in standard errors
BAND = 0.92, 0.97
DELTA, SLOPE = 0.8, -0.7

type Sample = tuple[pd.DataFrame, dict[str, Any]]  # a table, and further arguments of the fit


class Design(NamedTuple):
    name: str
    outcome: bm.Outcome
    draw: Callable[[np.random.Generator], Sample]
    truth: dict[str, float]
    sampler: bm.Sampler = SAMPLER
    is_pooled: bool = False  # whether y ~ x * z is also pooled over imputations


def _moderated(family: str = "normal", **arguments: Any) -> Callable[..., Sample]:
    return lambda rng: (missing_given(rng, moderated(rng, ROWS, family, **arguments), "x"), {})


def _regional(rng: np.random.Generator) -> Sample:
    return missing_given(rng, regional(rng, ROWS), "region"), {}


def _heteroscedastic(rng: np.random.Generator) -> Sample:
    """The outcome has the gaps, and its spread grows with the moderator's distance from 0."""
    table = moderated(rng, ROWS)
    mean = 0.5 * table.x + 0.3 * table.z + 0.3 * table.x * table.z
    table["y"] = mean + (0.4 + 0.7 * table.z.abs()) * (table.y - mean)
    return missing_given(rng, table, "y", cause="x"), {}


def _shifted(rng: np.random.Generator) -> Sample:
    return missing_given(rng, moderated(rng, ROWS), "x"), {"mechanism": bm.Shift("x", DELTA)}


def _shifted_truth() -> dict[str, float]:
    rng = np.random.default_rng(0)
    table = moderated(rng, 2_000_000)
    x = table.x + DELTA * missing_given(rng, table, "x").x.isna()
    coef = np.linalg.lstsq(np.c_[np.ones(len(x)), x, table.z, x * table.z], table.y)[0]
    return {"x": coef[1], "x:z": coef[3]}


def _selected(rng: np.random.Generator) -> Sample:
    table = moderated(rng, ROWS)
    table["y"] = table.y.where(rng.random(ROWS) < ndtr(0.4 + SLOPE * table.y))
    return table, {"mechanism": bm.Selection("y", SLOPE * table.y.std())}


def designs() -> list[Design]:
    product, both = "y ~ x * z", {"x": 0.5, "x:z": 0.3}
    return [
        Design("interaction", bm.Outcome(product), _moderated(), both, is_pooled=True),
        Design(
            "quadratic",
            bm.Outcome(f"{product} + I(x**2)"),
            _moderated(square=0.25),
            {"x": 0.5, "I(x ** 2)": 0.25},
        ),
        Design("logit", bm.Outcome(product, "logit"), _moderated("logit"), both),
        Design(
            "Poisson",
            bm.Outcome(product, "poisson"),
            _moderated("poisson"),
            {"x": 0.25, "x:z": 0.15},
        ),
        Design(
            "nominal predictor",
            bm.Outcome("y ~ region + z"),
            _regional,
            {"region[T.north]": 0.8, "region[T.south]": -0.5},
        ),
        Design("heteroscedastic", bm.Outcome(product), _heteroscedastic, {"z": 0.3, "x:z": 0.3}),
        Design("Shift of x", bm.Outcome(product), _shifted, _shifted_truth()),
        Design("Selection of y", bm.Outcome(product), _selected, both, SHORT),
        *(
            Design(f"x: {shape}", bm.Outcome(product), _moderated(shape=shape), both, SHORT, True)
            for shape in SHAPES
            if shape != "normal"
        ),
    ]


def pooled(fit: bm.Fit) -> pd.DataFrame:
    """Least squares of y ~ x * z in each imputed table, by Rubin's rules."""
    estimates, variances = [], []
    for each in fit.impute(IMPUTATIONS):
        design = np.c_[np.ones(ROWS), each.x, each.z, each.x * each.z]
        coef, (squares,), *_ = np.linalg.lstsq(design, each.y)
        estimates.append(coef)
        variances.append(squares / (ROWS - 4) * np.linalg.inv(design.T @ design).diagonal())
    found = bm.pool(estimates=estimates, variances=variances, df_complete=ROWS - 4)
    return pd.DataFrame(found).set_axis(["Intercept", "x", "z", "x:z"])


def coverage(tables: list[pd.DataFrame], term: str, truth: float) -> float:
    ends = np.array([each.loc[term, ["lower", "upper"]] for each in tables])
    return float(((ends[:, 0] < truth) & (truth < ends[:, 1])).mean())


def judge(design: Design, repeats: int, rng: np.random.Generator) -> list[dict[str, Any]]:
    """A row fails if it misses a bound by more than two Monte Carlo errors."""
    tables, pooled_tables = [], []
    for seed in range(repeats):
        data, arguments = design.draw(rng)
        fit = bm.fit(data, outcome=design.outcome, sampler=design.sampler, seed=seed, **arguments)
        tables.append(pd.DataFrame(fit.regress()))
        if design.is_pooled:
            pooled_tables.append(pooled(fit))
    rows = []
    for term, truth in design.truth.items():
        found = pd.DataFrame([each.loc[term] for each in tables])
        bias = (found["estimate"].mean() - truth) / found["se"].mean()
        bias_error = found["estimate"].sem() / found["se"].mean()
        covered = [coverage(each, term, truth) for each in (tables, pooled_tables) if each]
        error = np.sqrt(0.95 * 0.05 / repeats)
        deleted = (found["complete_case"] - truth).abs() < 1.96 * found["complete_case_se"]
        passed = abs(bias) < MOST_BIAS + 2 * bias_error and all(
            BAND[0] - 2 * error < each < BAND[1] + 2 * error for each in covered
        )
        rows.append(
            {
                "design": design.name,
                "term": term,
                "bias in SEs": f"{bias:+.2f} ± {bias_error:.2f}",
                "coverage, %": f"{100 * covered[0]:.1f} ± {100 * error:.1f}",
                "pooled, %": f"{100 * covered[1]:.1f}" if design.is_pooled else "",
                "complete cases, %": f"{100 * deleted.mean():.0f}",
                "verdict": "passed" if passed else "FAILED",
            }
        )
    return rows


def table(repeats: int = REPEATS, seed: int = 1) -> str:
    every = designs()
    rngs = np.random.default_rng(seed).spawn(len(every))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = [
            row for each, rng in zip(every, rngs, strict=True) for row in judge(each, repeats, rng)
        ]
    failures = sum(row["verdict"] == "FAILED" for row in rows)
    verdict = f"FAILED: {failures} of {len(rows)} rows." if failures else "All passed."
    return f"{bm.to_markdown(pd.DataFrame(rows))}\n\n{verdict}"


if __name__ == "__main__":
    print(text := table(*map(int, sys.argv[1:])))
    sys.exit("FAILED" in text)
