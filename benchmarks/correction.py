"""What the doubly robust correction adds to a fit and its summary."""

import time
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from measure import heading, show

import bayes_missing as bm
from bayes_missing.inference.companion import Companion

SHAPES = [(150, 4), (1_000, 10), (3_000, 25), (25_000, 10), (100_000, 10)]


def table(rows, columns, curve):
    """Every column but the first loses 20%, by the first, and the second bends in it."""
    full = bm.simulate(rows, 0.5 + 0.5 * np.eye(columns), seed=1)
    full["x2"] += curve * full["x1"] ** 2
    return bm.ampute(full, list(full)[1:], 0.2, "mar", by={"x1": 0.5}, seed=1)


def seconds(data, *, is_checked):
    """The least CPU time of three runs, and whether anything was corrected."""
    times = []
    with nullcontext() if is_checked else patch.object(Companion, "_correct", lambda _: None):
        for _ in range(3):
            began = time.process_time()
            fit = bm.fit(data, seed=1)
            fit.summary()
            times.append(time.process_time() - began)
    return min(times), fit.correction["in_se"].any()


def correction(_):
    columns = "Table", "Corrected", "Without", "With", "Ratio"
    heading("CPU seconds for a fit and its summary, without the correction and with it", *columns)
    for shape in SHAPES:
        for curve in (0, 1):
            data = table(*shape, curve)
            (without, _), (usual, moved) = (seconds(data, is_checked=on) for on in (False, True))
            label = "{:,} × {}".format(*shape)
            show(label, "yes" if moved else "no", without, usual, usual / without)
