"""What the doubly robust correction adds to a fit and its summary. Run it as a script."""

import time
import warnings
from dataclasses import replace

import numpy as np
from measure import heading, show

import bayes_missing as bm

SHAPES = [(150, 4), (1_000, 10), (3_000, 25), (100_000, 10), (400_000, 10)]


def table(rows, columns, curve):
    """Every column but the first loses 20%, by the first, and the second bends in it."""
    full = bm.simulate(rows, 0.5 + 0.5 * np.eye(columns), seed=1)
    full["x2"] += curve * full["x1"] ** 2
    return bm.ampute(full, list(full)[1:], 0.2, "mar", by={"x1": 0.5}, seed=1)


def seconds(data, *, is_checked):
    """The least CPU time of three runs, and whether anything was corrected."""
    times = []
    for _ in range(3):
        began = time.process_time()
        fit = bm.fit(data, seed=1)
        companion = replace(fit._core.companion, is_settled=not is_checked)
        fit = replace(fit, _core=replace(fit._core, companion=companion))
        fit.summary()
        times.append(time.process_time() - began)
    return min(times), fit._core.reported is not fit._core.population


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading(
        "CPU seconds for a fit and its summary", "Table", "Corrected", "Without", "With", "Ratio"
    )
    for shape in SHAPES:
        for curve in (0, 1):
            data = table(*shape, curve)
            (without, _), (usual, moved) = (seconds(data, is_checked=on) for on in (False, True))
            show(
                "{:,} × {}".format(*shape),
                "yes" if moved else "no",
                without,
                usual,
                usual / without,
            )
