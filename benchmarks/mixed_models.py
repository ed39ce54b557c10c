"""A random slope against R's MCMCglmm and plain PyMC, in CPU seconds, and on a large table."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import ROOT, heading, once, process, show, worst_ess
from two_levels import RSCRIPT, cpu_seconds

import bayes_missing as bm

sys.path += [str(ROOT), str(ROOT / "models")]
from testing.regressions import three_tenths_missing, two_level  # noqa: E402

FORMULA = "y ~ x * w + (1 + x | school)"
PEER_DRAWS = 4000
WARM_UP = 200  # of MCMCglmm's draws; their time is not counted
LARGE = f"""
import sys, time, bayes_missing as bm
fit = bm.fit(sys.argv[1], [], outcome="{FORMULA}", seed=1)
fit.regress()
print(fit.diagnostics.ok, time.process_time())
"""


def mixed(tables):
    rng = np.random.default_rng(tables.seed)
    whole = two_level(rng, 200, 20)[["y", "x", "w", "school"]]
    gappy = three_tenths_missing(rng, whole, "x", "y")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "schools.csv"
        title = f"`{FORMULA}` on 4,000 rows: effective draws a CPU second of the worst parameter"
        heading(title.replace("|", "\\|"), "Input, peer", "Ours", "Theirs", "Ratio")
        ours, theirs = our_rate(whole), mcmcglmm_rate(whole, path)
        show("Complete, MCMCglmm", ours, theirs, ours / theirs)
        ours, theirs = our_rate(gappy), pymc_rate(gappy)
        show("30% of x missing, `models/mixed.py`", ours, theirs, ours / theirs)
        large(rng, path)


def our_rate(df):
    """The time is that of the whole fit, with its checks and its warm-up."""
    seconds, fit = cpu_seconds(lambda: bm.fit(df, [], outcome=FORMULA, seed=1))
    assert fit.diagnostics.ok
    draws = [fit.draws(bm.Param(name)) for name in fit.parameters().index]
    return float(worst_ess(np.stack(draws, axis=-1)) / seconds)


def mcmcglmm_rate(df, path):
    df.to_csv(path, index=False)
    kept = path.with_suffix(".bin")
    printed = process(RSCRIPT, ROOT / "benchmarks" / "mixed.R", path, PEER_DRAWS, kept)[1]
    seconds = float(printed.split()[-1]) * (1 - WARM_UP / PEER_DRAWS)
    return float(worst_ess(np.fromfile(kept).reshape(1, PEER_DRAWS, -1)[:, WARM_UP:]) / seconds)


def pymc_rate(df):
    """Its compilation is not counted."""
    import nutpie

    import mixed as plain

    compiled = nutpie.compile_pymc_model(plain.build(df, "y", "x", "w", "school"))
    began = time.process_time()
    draws = nutpie.sample(compiled, draws=1000, chains=4, seed=1, progress_bar=False).posterior
    seconds = time.process_time() - began
    return float(worst_ess(np.dstack([draws[k] for k in ("coef", "random", "sigma")])) / seconds)


def large(rng, path):
    title = "The same model on 100,000 rows in 2,000 clusters: a whole process"
    heading(title, "Input", "Seconds", "CPU seconds", "Peak MB", "Converged")
    whole = two_level(rng, 2000, 50)[["y", "x", "w", "school"]]
    three_tenths_missing(rng, whole, "x", "y").to_csv(path, index=False)
    seconds, (peak, printed) = once(lambda: process(sys.executable, "-c", LARGE, path))
    converged, cpu = printed.split()
    show("30% of x missing", seconds, float(cpu), peak, converged)
