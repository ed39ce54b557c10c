"""How often the default 95% interval holds a fixed truth, and whether a shortfall is warned of."""

import sys
from typing import Any

import numpy as np
import pandas as pd

import bayes_missing as bm
from calibration.designs import Design, at_random, like, selected, shifted, skewed

KINDS = ["mean", "sd", "corr"]
FLOOR = 0.88  # coverage below this must be warned of
ERRORS = 3.7  # in Monte Carlo errors: passed by chance once in 100 runs of 90 comparisons

# Rows, columns, correlation, share missing, and repeats.
GRID = [
    (20, 2, 0.1, 0.3, 150),
    (20, 2, 0.8, 0.3, 150),
    (100, 2, 0.6, 0.8, 100),
    (2000, 2, 0.8, 0.8, 100),
    (20, 3, 0.7, 0.1, 100),
    (200, 3, 0.6, 0.5, 150),
    (20, 5, 0.6, 0.2, 60),
    (50, 5, 0.1, 0.2, 80),
    (50, 5, 0.6, 0.2, 100),
    (200, 5, 0.6, 0.2, 100),
    (500, 5, 0.6, 0.8, 20),
    (2000, 5, 0.6, 0.5, 60),
    (20, 10, 0.6, 0.1, 15),
    (100, 10, 0.1, 0.2, 40),
    (100, 10, 0.3, 0.2, 40),
    (200, 10, 0.6, 0.2, 40),
    (1000, 10, 0.6, 0.2, 50),
    (2000, 10, 0.6, 0.1, 50),
    (200, 25, 0.1, 0.1, 12),
    (200, 25, 0.5, 0.1, 6),
    (2000, 25, 0.1, 0.1, 8),
    (2000, 25, 0.5, 0.1, 8),
]


def designs() -> list[tuple[Design, int]]:
    return [
        *((at_random(n, p, r, rate), repeats) for n, p, r, rate, repeats in GRID),
        (like("btheb"), 80),
        (like("bfi"), 8),
        (shifted(200), 200),
        (shifted(200, covariate=True), 150),
        (shifted(200, binary=True), 100),
        (selected(200), 100),
        (skewed(200, 0.3), 100),
        (skewed(200, 0.7), 100),
    ]


def run(seed: int) -> pd.DataFrame:
    rows, valid = [], []
    for design, repeats in designs():
        fits = measure(design, repeats, seed)
        rows.append(_row(design.name, fits) | {"verdict": verdict(design, fits)})
        print(*rows[-1].values(), sep=", ", file=sys.stderr)
        valid += [fits] * design.meets_assumptions
    total = _row("All normal data", pd.concat(valid)) | {"verdict": ""}
    return pd.DataFrame([*rows, total])


def verdict(design: Design, fits: pd.DataFrame) -> str:
    """A warning on most fits excuses a shortfall. Without one it must be small."""
    if fits["warned"].mean() > 0.5:
        return "warned"
    at_best = (fits[KINDS].mean() + ERRORS * fits[KINDS].sem()).min()
    if at_best < FLOOR and design.meets_assumptions:
        return "FAILED"
    return "short" if at_best < 0.95 else "passed"


def measure(design: Design, repeats: int, seed: int) -> pd.DataFrame:
    """A row per fit: the share of each kind of interval that holds the truth, and its warnings."""
    rows, truth, p = [], design.truth, len(design.mean)
    for rng in np.random.default_rng([seed, *design.name.encode()]).spawn(repeats):
        table, options = design.draw(rng)
        fit = bm.fit(table, seed=int(rng.integers(2**31)), **options)
        lower, upper = fit.summary()[["lower", "upper"]].to_numpy().T
        held = np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper))
        # The columns with gaps are the test; a complete one would flatter the average.
        gaps = table[list(fit.columns)].isna().any().to_numpy()
        shares = [
            pd.Series(part).mean()
            for part in (held[:p][gaps], held[p : 2 * p][gaps], held[2 * p :])
        ]
        warned = any("LKJ prior pulls" in str(note) for note in fit.warnings)
        rows.append([*shares, warned, fit.diagnostics.ok])
    return pd.DataFrame(rows, columns=[*KINDS, "warned", "converged"])


def _row(name: str, fits: pd.DataFrame) -> dict[str, Any]:
    return {
        "design": name,
        "fits": len(fits),
        **{kind: _percent(fits[kind]) for kind in KINDS},
        "warned": f"{fits['warned'].mean():.0%}",
        "corr if unwarned": _percent(fits.loc[~fits["warned"], "corr"]),
        "unconverged": (~fits["converged"]).sum(),
    }


def _percent(shares: pd.Series) -> str:
    """With a Monte Carlo error over fits, since the intervals of one fit miss together."""
    return f"{100 * shares.mean():.1f} ({100 * shares.sem():.1f})" if shares.count() > 4 else ""
