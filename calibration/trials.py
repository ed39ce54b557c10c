"""Type I error and coverage of a trial's effect at its last visit: python -m calibration.trials"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import bayes_missing as bm
from bayes_missing.trials.events import dropouts
from bayes_missing.trials.model import TrialModel, plan_of
from bayes_missing.trials.roles import Roles
from bayes_missing.trials.subjects import subjects_of
from testing.trials import SIMULATED, simulated_trial

SAMPLER = bm.Sampler(draws=400, chains=1)
NOMINAL = 0.05
NEAR = 0.035  # the least error rate that counts as near the nominal one
EFFECT, ON_CURRENT = -0.8, -0.8


class Row(NamedTuple):
    design: str
    strategy: str
    variance: str
    misses: np.ndarray  # for each trial: whether the posterior's, and ml's, interval missed

    @property
    def passes(self) -> bool:
        """The posterior's rate, within two Monte Carlo errors of the nominal one."""
        margin = 2 * np.sqrt(NOMINAL * (1 - NOMINAL) / len(self.misses))
        least = 0.0 if self.variance == "anchored" else NEAR
        return least - margin <= self.misses[:, 0].mean() <= NOMINAL + margin

    def __str__(self) -> str:
        rates = self.misses.mean(axis=0)
        errors = np.sqrt(rates * (1 - rates) / len(self.misses))
        cells = [
            "" if np.isnan(rate) else f"{100 * rate:.1f} ± {100 * error:.1f}"
            for rate, error in zip(rates, errors, strict=True)
        ]
        return f"| {' | '.join([*self[:3], str(len(self.misses)), *cells])} |"


def _model(long) -> TrialModel:
    """What `bm.trial` builds, so that every strategy and variance can share its fits."""
    subjects, _ = subjects_of(long, Roles("id", "week", "y", "arm", ("baseline",)), "arm 0", None)
    plan = plan_of("MAR", None, False, "anchored", "common")
    return TrialModel(subjects, dropouts(subjects), plan, SAMPLER, seed=1)


def _misses(found, truth: float) -> list[float]:
    by_ml = abs(found["ml"] - truth) > 1.959964 * found["ml_se"]
    return [not found["lower"] < truth < found["upper"], np.nan if np.isnan(found["ml"]) else by_ml]


def strategies(design: str, repeats: int, truths: dict[str, float], **settings) -> list[Row]:
    misses = defaultdict(list)
    for repeat in range(repeats):
        model = _model(simulated_trial(np.random.default_rng(repeat), **settings))
        for strategy, truth in truths.items():
            for variance in ("anchored", "frequentist"):
                analysis = model.under(strategy=strategy, variance=variance).analysis
                found = analysis.columns(model.deltas, 1 - NOMINAL, at=(-1, -1))
                misses[strategy, variance].append(_misses(found, truth))
    return [Row(design, *key, np.array(each, float)) for key, each in misses.items()]


def _true_jump() -> float:
    """Under JR only the active arm's completers have an effect at the last visit."""
    long = simulated_trial(np.random.default_rng(0), 200_000, effects=[EFFECT], stay=0.8)
    return EFFECT * ((long["arm"] == "arm 1") & (long["week"] == 4)).sum() / 200_000


def selection(repeats: int) -> list[Row]:
    """Equal slopes bias both arms alike, so it is the active arm's mean that tests the model."""
    misses = defaultdict(list)
    for repeat in range(repeats):
        rng = np.random.default_rng(repeat)
        long = simulated_trial(rng, 100, effects=[EFFECT], on_last=0.3, on_current=ON_CURRENT)
        dropout = bm.Dropout(ON_CURRENT * long["y"].std())
        trial = bm.trial(long, **SIMULATED, strategy=dropout, sampler=SAMPLER, seed=1)
        # An adjusted mean is that at the trial's own average baseline.
        mean = -0.5 + EFFECT + 0.5 * long.groupby("id")["baseline"].first().mean()
        misses["effect"].append(_misses(trial.effects.iloc[-1], EFFECT))
        misses["mean"].append(_misses(trial.means.iloc[-1], mean))
    return [
        Row(f"MNAR, 100 an arm: {name}", "Dropout", "", np.array(each, float))
        for name, each in misses.items()
    ]


def rows(repeats: int) -> Iterator[Row]:
    null = dict.fromkeys(["MAR", "JR", "CR", "CIR", "LMCF"], 0.0)
    yield from selection(repeats // 3)
    yield from strategies("No effect, 80 an arm", repeats, null, per_arm=80, gaps=0.03)
    small = {"MAR": 0.0, "JR": 0.0}
    yield from strategies("No effect, 25 an arm", repeats // 2, small, per_arm=25)
    settings = {"per_arm": 80, "effects": [EFFECT], "stay": 0.8}
    yield from strategies("An effect, 80 an arm", repeats // 2, {"JR": _true_jump()}, **settings)


def table(repeats: int = 600) -> str:
    """The percentage of 95% intervals that miss the truth."""
    with warnings.catch_warnings(action="ignore"):
        found = list(rows(repeats))
    failures = [" ".join(row[:3]) for row in found if not row.passes]
    verdict = f"FAILED: {'; '.join(failures)}." if failures else "Passed."
    header = "| Design | Strategy | Variance | Trials | Posterior | `ml` |"
    return "\n".join([header, "| --- " * 6 + "|", *map(str, found), "", verdict])


if __name__ == "__main__":
    print(report := table())
    sys.exit("FAILED" in report)
