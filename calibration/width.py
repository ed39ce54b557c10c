"""What each constant of the width rule is for: FIML's intervals with it, and without it."""

from typing import Any

import numpy as np
import pandas as pd

import bayes_missing as bm
from bayes_missing.inference.widening import Width, Z, own_rows, robust_width
from bayes_missing.targets.quantities import sections
from bayes_missing.targets.scales import on_scales
from calibration import designs
from calibration.designs import Design

FITS = 400
RULES: dict[str, dict[str, float]] = {
    "The rule": {},
    "No discount of the df": {"discount": 1.0},
    "No allowance for chance": {"chance": 1e-9},
}
DESIGNS = [
    designs.at_random(50, 3, 0.5, 0.2),
    designs.at_random(200, 3, 0.5, 0.2),
    designs.skewed(200, 0.3),
    designs.skewed(200, 0.7),
    designs.heavy_tailed(200, 5),
]


def measured(design: Design, seed: int, fits: int = FITS) -> np.ndarray:
    """Give (measure, fit, quantity): the error in model SEs, then the arguments of the rule."""
    found = []
    for rng in np.random.default_rng([seed, *design.name.encode()]).spawn(fits):
        ml: Any = bm.fiml(design.draw(rng).table)._core  # noqa: SLF001
        quantities, estimate = ml.defaults, ml.point_estimates()
        variances, scales = ml.variances(quantities), quantities.scales
        error = on_scales("forward", scales, estimate) - on_scales("forward", scales, design.truth)
        se = np.sqrt(variances.model) * on_scales("slope", scales, estimate)
        rows = own_rows(ml.problem, quantities)
        found.append([error / se, variances.plain_ratio, variances.df, rows, quantities.predictors])
    return np.array(found).swapaxes(0, 1)


def run(seed: int) -> pd.DataFrame:
    rows = []
    for design in DESIGNS:
        error, plain, *others = measured(design, seed)
        unlimited = np.full(plain.shape, np.inf)
        widths = {name: robust_width(plain, *others, **rule) for name, rule in RULES.items()}
        widths["The plain sandwich"] = Width(plain, unlimited)
        widths["The model's own"] = Width(np.ones(plain.shape), unlimited)
        for name, width in widths.items():
            held = np.abs(error) < Z * width.stretch
            kinds = zip(("mean", "sd", "corr"), sections(len(design.mean)), strict=True)
            rows.append(
                {"design": design.name, "interval": name}
                | {kind: f"{100 * held[:, at].mean():.1f}" for kind, at in kinds}
                | {"width": f"{width.stretch.mean():.3f}"}
            )
    return pd.DataFrame(rows)
