"""What each constant of a predictor's shape is for: an outcome model's error without it."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import bayes_missing as bm
from bayes_missing.factored import knots, shapes
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.preparation import prepare_factored
from bayes_missing.preparation.specify import specify
from testing.outcomes import SHAPES, missing_given

ROWS, TABLES = 500, 40
FORMULA, SAMPLER = "y ~ x * z", bm.Sampler(250, 1)

type Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of z and a normal error


class Removal(NamedTuple):
    module: ModuleType
    name: str
    value: Any  # at which the constant does nothing


REMOVALS = [
    Removal(shapes, "NOTABLE_BIAS", np.inf),
    Removal(shapes, "END_PILE", 0.0),
    Removal(knots, "PILE_SHARE", 1.0),
    Removal(knots, "GROWTH", (0.01, 0.01)),
]
PREDICTORS: dict[str, Predictor] = {
    **{name: SHAPES[name] for name in ("lognormal", "skewed errors", "45% zeros", "five points")},
    "a long tail": lambda z, e: np.exp(0.4 * z + 0.9 * e) - 1,
    "behind a cut-off": lambda z, e: np.exp(0.5 * z + 0.4 * e) - 1,
}


def drawn(name: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Give a table with gaps in x, and the coefficients of the complete one."""
    z, e = rng.normal(size=(2, ROWS))
    x = PREDICTORS[name](z, e)
    full = pd.DataFrame(
        {"y": 0.5 * x + 0.3 * z + 0.3 * x * z + rng.normal(size=ROWS), "x": x, "z": z}
    )
    coef = np.linalg.lstsq(np.c_[np.ones(ROWS), x, z, x * z], full["y"])[0]
    is_cut_off = name == "behind a cut-off"
    return full.assign(x=full["x"].mask(z > 0)) if is_cut_off else missing_given(
        rng, full, "x"
    ), coef


def _model_of_x(table: pd.DataFrame) -> bytes:
    equation = build_factored(prepare_factored(table, specify(outcome=FORMULA))).equations[0]
    return equation.knots.tobytes() + equation.basis.tobytes()


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    return bm.fit(table, outcome=FORMULA, robust=False, sampler=SAMPLER, seed=1).summary()


def errors(table: pd.DataFrame, coef: np.ndarray) -> np.ndarray:
    """Give the mean squared error in SEs with every constant, and then without each in turn."""
    usual, model = _summary(table), _model_of_x(table)
    found = [usual]
    for removal in REMOVALS:
        with patch.object(*removal):
            found.append(usual if _model_of_x(table) == model else _summary(table))
    return np.array([(((each["median"] - coef) / usual["sd"]) ** 2).mean() for each in found])


def run(seed: int) -> pd.DataFrame:
    columns = {}
    for name in PREDICTORS:
        rngs = np.random.default_rng([seed, *name.encode()]).spawn(TABLES)
        squares = np.mean([errors(*drawn(name, rng)) for rng in rngs], axis=0)
        columns[name] = [f"{error:.2f}" for error in np.sqrt(squares)]
    labels = ["Nothing", *(removal.name for removal in REMOVALS)]
    return pd.DataFrame({"removed": labels} | columns)
