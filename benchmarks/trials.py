"""A trial against the refits of mmrm that make up rbmi's jackknife, and a large trial's memory."""

import sys

from against_peers import RSCRIPT, times
from measure import ROOT, heading, once, process, repeated, show

import bayes_missing as bm

sys.path.append(str(ROOT))
from testing.trials import ANTIDEPRESSANT  # noqa: E402

EXAMPLE = ROOT / "bayes_missing" / "files" / "example_data" / "antidepressant.csv"
LARGE = """
import numpy as np, bayes_missing as bm
from testing.trials import SIMULATED, simulated_trial
long = simulated_trial(np.random.default_rng(1), 2500, 12, [-0.3], stay=1.9, gaps=0.02)
assert bm.trial(long, **SIMULATED, strategy="JR", seed=1).diagnostics.ok
"""


def trials(_tables=None):
    heading("The antidepressant trial, seconds", "Task, against", "Ours", "Other", "Ratio")
    long = bm.example("antidepressant")
    theirs = float(process(RSCRIPT, ROOT / "benchmarks" / "trials.R", EXAMPLE)[1].split()[-1])
    for variance in ("frequentist", "anchored"):
        options = {**ANTIDEPRESSANT, "strategy": "JR", "variance": variance, "seed": 1}
        ours, trial = repeated(lambda options=options: bm.trial(long, **options))
        times(f"JR, {variance}: jackknife and posterior, 172 `mmrm` fits", ours, theirs)
    grid = dict.fromkeys(["DRUG", "PLACEBO"], range(-10, 11))
    sweep = repeated(lambda: trial.sensitivity(delta=grid))[0]
    times("A 21 × 21 tipping grid, one anchored call", sweep, ours)

    heading("5,000 subjects by 12 visits", "Seconds", "Peak MB")
    seconds, (peak, _) = once(lambda: process(sys.executable, "-c", LARGE, PYTHONPATH=str(ROOT)))
    show(seconds, peak)


if __name__ == "__main__":
    trials()
