"""A trial against mmrm and the refits that make up rbmi's jackknife, and other trials' costs."""

import sys
from functools import partial

import numpy as np
from against_peers import RSCRIPT, times
from measure import ROOT, heading, once, process, repeated, show

import bayes_missing as bm
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.trials.kenward_roger import kenward_roger
from bayes_missing.trials.reml import fit_reml

sys.path.append(str(ROOT))
from testing.trials import ANTIDEPRESSANT, discrete_options, simulated_discrete_trial  # noqa: E402

EXAMPLE = ROOT / "bayes_missing" / "files" / "example_data" / "antidepressant.csv"
LARGE = """
import numpy as np, bayes_missing as bm
from testing.trials import SIMULATED, simulated_trial
long = simulated_trial(np.random.default_rng(1), 2500, 12, [-0.3], stay=1.9, gaps=0.02)
assert bm.trial(long, **SIMULATED, strategy="JR", seed=1).diagnostics.ok
"""


def _mmrm(trial):
    """From nothing: the trial would otherwise give the REML fit that it already has."""
    subjects = trial._model.subjects  # noqa: SLF001
    groups = np.zeros(subjects.n, int)
    with one_blas_thread:
        fit = fit_reml(subjects, subjects.standardised, groups, jackknife=False)
        return kenward_roger(subjects, fit.whole, groups).of(np.eye(subjects.ties.free))


def trials(_tables=None):
    heading("The antidepressant trial, seconds", "Task, against", "Ours", "Other", "Ratio")
    long = bm.example("antidepressant")
    whole, planned = repeated(
        lambda: bm.trial(long, **ANTIDEPRESSANT, main_effects="GENDER", seed=1)
    )
    printed = process(RSCRIPT, ROOT / "benchmarks" / "trials.R", EXAMPLE)[1]
    one_fit, theirs = map(float, printed.split()[-2:])
    times(
        "The MMRM with Kenward-Roger errors, `mmrm`", repeated(lambda: _mmrm(planned))[0], one_fit
    )
    for variance in ("frequentist", "anchored"):
        options = {**ANTIDEPRESSANT, "strategy": "JR", "variance": variance, "seed": 1}
        ours, trial = repeated(lambda options=options: bm.trial(long, **options))
        times(f"JR, {variance}: jackknife and posterior, 172 `mmrm` fits", ours, theirs)
    grid = dict.fromkeys(["DRUG", "PLACEBO"], range(-10, 11))
    sweep = repeated(lambda: trial.sensitivity(delta=grid))[0]
    times("A 21 × 21 tipping grid, one anchored call", sweep, ours)

    heading("Whole trials, with their posteriors", "Trial", "Seconds")
    show("The antidepressant trial with a main effect", whole)
    for family, label in (("logit", "Binary"), ("negbin", "Counts")):
        rows = simulated_discrete_trial(np.random.default_rng(1), family, 150, 4)
        call = partial(bm.trial, rows, **discrete_options(family), strategy="JR", seed=1)
        show(f"{label}, 300 subjects by 4 visits", repeated(call)[0])

    heading("5,000 subjects by 12 visits", "Seconds", "Peak MB")
    seconds, (peak, _) = once(lambda: process(sys.executable, "-c", LARGE, PYTHONPATH=str(ROOT)))
    show(seconds, peak)


if __name__ == "__main__":
    trials()
