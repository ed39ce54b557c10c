"""Outcome models against plain PyMC and R's jomo.lm, and on a large table.

RSCRIPT=.r/bin/Rscript python benchmarks/outcomes.py [ROWS]
"""

import sys
import tempfile
import warnings
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from against_peers import RSCRIPT
from measure import ROOT, heading, once, process, repeated, show, worst_ess

import bayes_missing as bm

sys.path.append(str(ROOT))
from testing.outcomes import missing_given, moderated  # noqa: E402

LARGE = """
import sys, pandas as pd, bayes_missing as bm
data = pd.read_csv(sys.argv[1])
formula = "y ~ x0 * x1 + " + " + ".join(data.columns[3:])
fit = bm.fit(data, outcome=bm.Outcome(formula, sys.argv[2]), seed=1)
fit.regress()
print(fit.diagnostics.ok)
"""


def outcomes(_=None, rows=1000):
    """It takes the tables of `run.py`, as the other parts do, and makes its own."""
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        against_peers(missing_given(rng, moderated(rng, rows), "x"), Path(folder))
        large(rng, 20 * rows, Path(folder))


def against_peers(df, folder):
    import pymc as pm

    import outcome

    title = f"An interaction on {len(df):,} rows: effective draws a second of the worst coefficient"
    heading(title, "Peer", "Ours", "Theirs", "Ratio")
    seeds = count(1)

    def ours():
        return bm.fit(df, outcome="y ~ x * z", seed=next(seeds)).idata.posterior["coef"]

    seconds, draws = repeated(ours)
    rate = float(worst_ess(draws) / seconds)

    def plain(draws, **options):
        model = outcome.build(df, "y", "x", "z")
        quiet = {"progressbar": False, "quiet": True}
        return pm.sample(
            draws, model=model, nuts_sampler="nutpie", random_seed=1, **quiet, **options
        )

    plain(5, tune=5, chains=1)  # fills PyTensor's cache
    seconds, idata = once(lambda: plain(1000, chains=4))
    theirs = float(worst_ess(idata.posterior["coef"]) / seconds)
    show("`models/outcome.py`", rate, theirs, rate / theirs)

    table, kept = folder / "moderated.csv", folder / "jomo.bin"
    df.to_csv(table, index=False)
    printed = process(RSCRIPT, ROOT / "benchmarks" / "outcomes.R", table, 1000, kept)[1]
    theirs = float(worst_ess(np.fromfile(kept).reshape(4, 1000, -1)) / float(printed.split()[-1]))
    show("`jomo.lm`", rate, theirs, rate / theirs)


def large(rng, rows, folder):
    title = f"{rows:,} rows, ten predictors each 20% missing, and an interaction: a whole process"
    heading(title, "Family", "Seconds", "Peak MB", "Converged")
    x = rng.multivariate_normal(np.zeros(10), 0.3 + 0.7 * np.eye(10), rows)
    eta = 0.2 * x.sum(axis=1) + 0.3 * x[:, 0] * x[:, 1]
    predictors = pd.DataFrame(x).add_prefix("x").mask(rng.random(x.shape) < 0.2)
    responses = {"normal": eta + rng.normal(size=rows), "logit": eta + rng.logistic(size=rows) > 0}
    for family, y in responses.items():
        path = folder / f"{family}.csv"
        pd.DataFrame({"y": y * 1}).join(predictors).to_csv(path, index=False)
        seconds, (peak, printed) = once(
            lambda path=path, family=family: process(sys.executable, "-c", LARGE, path, family)
        )
        show(family, seconds, peak, printed.strip())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    outcomes(rows=int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
