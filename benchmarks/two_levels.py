"""Two-level fits against lavaan, jomo and pan, in CPU seconds, and the memory of a large one.

    python benchmarks/two_levels.py

It needs R with those three packages, and finds it as `run.py` does.
"""

import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ROOT, heading, process, show, worst_ess

import bayes_missing as bm

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
SIZES = {"1,100 × 3 in 50 clusters": (50, 22, 3), "3,000 × 5 in 150 clusters": (150, 20, 5)}
PEER_DRAWS = 3000
WARM_UP = 200  # of a peer's draws; their time is not counted
LARGE = """
import sys, time, bayes_missing as bm
result = getattr(bm, sys.argv[1])(sys.argv[2], multilevel="school")
result.by_level()
print(time.process_time())
"""


def schools(clusters, size, p, seed=1):
    """ICCs from 0.05 to 0.3, with a fifth of all but the first column missing."""
    rng, corr = np.random.default_rng(seed), 0.4 + 0.6 * np.eye(p)
    school, icc = np.repeat(np.arange(clusters), size), np.linspace(0.05, 0.3, p)
    values = np.sqrt(icc) * rng.multivariate_normal(np.zeros(p), corr, clusters)[school]
    values += np.sqrt(1 - icc) * rng.multivariate_normal(np.zeros(p), corr, len(school))
    values[:, 1:][rng.random((len(school), p - 1)) < 0.2] = np.nan
    return pd.DataFrame(values).add_prefix("x").assign(school=school + 1)


def cpu_seconds(call):
    """The median of three calls after a first, over all threads, and the last result."""
    seconds = []
    for _ in range(4):
        began = time.process_time()
        result = call()
        seconds.append(time.process_time() - began)
    return float(np.median(seconds[1:])), result


def in_r(*arguments):
    return float(process(RSCRIPT, ROOT / "benchmarks" / "two_level.R", *arguments)[1].split()[-1])


def against_peers(name, df, path):
    df.to_csv(path, index=False)
    ours, theirs = (
        cpu_seconds(lambda: bm.fiml(df, multilevel="school").by_level())[0],
        in_r("lavaan", path),
    )
    show(f"{name}: FIML seconds, lavaan", ours, theirs, theirs / ours)

    seconds, fit = cpu_seconds(lambda: bm.fit(df, multilevel="school", seed=1))
    assert fit.diagnostics.ok
    draws = fit.idata["posterior"]
    ours = float(
        min(worst_ess(draws[f"{level}_corr"]) for level in ("within", "between")) / seconds
    )
    for peer in ("jomo", "pan"):
        seconds = in_r(peer, path, PEER_DRAWS, path.with_suffix(".bin"))
        corr = np.fromfile(path.with_suffix(".bin")).reshape(1, PEER_DRAWS, -1)[:, WARM_UP:]
        theirs = float(worst_ess(corr) / (seconds * (1 - WARM_UP / PEER_DRAWS)))
        show(f"{name}: effective draws a second, {peer}", ours, theirs, ours / theirs)


def two_levels(_tables=None):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "schools.csv"
        heading("Two levels, by CPU time", "Input: measure, peer", "Ours", "Peer", "Ratio")
        for name, size in SIZES.items():
            against_peers(name, schools(*size), path)
        heading("100,000 × 5 in 2,000 clusters", "Verb", "CPU seconds", "Peak MB")
        schools(2000, 50, 5).to_csv(path, index=False)
        for verb in ("fiml", "fit"):
            peak, printed = process(sys.executable, "-c", LARGE, verb, path)
            show(verb, float(printed), float(peak))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    two_levels()
