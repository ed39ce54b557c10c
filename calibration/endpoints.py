"""A trial's MMRM, binary outcomes and counts: python -m calibration endpoints"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import bayes_missing as bm
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.trials.effects import contrast
from bayes_missing.trials.events import dropouts
from bayes_missing.trials.model import TrialModel, plan_of
from bayes_missing.trials.roles import Roles
from bayes_missing.trials.strategies import STRATEGIES
from bayes_missing.trials.subjects import subjects_of
from calibration.trials import NEAR, NOMINAL
from testing.trials import simulated_discrete_trial, simulated_trial, true_discrete_effect

SAMPLER = bm.Sampler(draws=200, chains=1)
FAMILIES = {"logit": "Binary", "negbin": "Counts"}
EFFECT = -0.6  # in probits, or in the log rate


class Misses(NamedTuple):
    design: str
    strategy: str
    missed: np.ndarray  # for each trial, whether its interval missed the truth

    @property
    def passes(self) -> bool:
        margin = 2 * np.sqrt(NOMINAL * (1 - NOMINAL) / len(self.missed))
        least = NEAR if self.strategy == "MAR" else 0.0
        return least - margin <= self.missed.mean() <= NOMINAL + margin

    def __str__(self) -> str:
        rate, trials = self.missed.mean(), len(self.missed)
        share = f"{100 * rate:.1f} ± {100 * np.sqrt(rate * (1 - rate) / trials):.1f}"
        return f"| {self.design} | {self.strategy} | {trials} | {share} |"


class Recovery(NamedTuple):
    """Trials whose dropouts follow a strategy, analysed under it."""

    family: str
    strategy: str
    truth: float
    estimates: np.ndarray

    @property
    def error(self) -> float:
        return self.estimates.std(ddof=1) / np.sqrt(len(self.estimates))

    @property
    def passes(self) -> bool:
        return abs(self.estimates.mean() - self.truth) <= 3 * self.error

    def __str__(self) -> str:
        mean = f"{self.estimates.mean():.3f} ± {self.error:.3f}"
        cells = [*self[:2], str(len(self.estimates)), f"{self.truth:.3f}", mean]
        return f"| {' | '.join(cells)} |"


def _model(long, roles: Roles, family: str) -> TrialModel:
    """What `bm.trial` builds, so that the strategies share a fit and one visit is analysed."""
    subjects, _ = subjects_of(long, roles, "arm 0", None, family)
    plan = plan_of("MAR", None, False, "anchored", "common")
    return TrialModel(subjects, dropouts(subjects), plan, SAMPLER, seed=1)


def _discrete_model(family: str, seed: int, **settings) -> TrialModel:
    long = simulated_discrete_trial(np.random.default_rng(seed), family, **settings)
    exposure = "years" if family == "negbin" else None
    return _model(long, Roles("id", "week", "y", "arm", ("baseline",), (), exposure), family)


def _last_effect(model: TrialModel, strategy: str = "MAR", *, mmrm: bool = False):
    last = [len(model.subjects.visits) - 1]
    return contrast(model.under(strategy=strategy), (1, 0), last, 1 - NOMINAL, False, mmrm)


def _missed(found, truth: float) -> bool:
    return not found["lower"] < truth < found["upper"]


def mmrm(repeats: int) -> Misses:
    """A small trial, in which Kenward and Roger's adjustment matters."""
    roles, missed = Roles("id", "week", "y", "arm", (), ("baseline",)), []
    for seed in range(repeats):
        long = simulated_trial(np.random.default_rng(seed), 15, stay=1.6)
        missed.append(_missed(_last_effect(_model(long, roles, "normal"), mmrm=True), 0.0))
    return Misses("MMRM, no effect, 15 an arm", "MAR", np.array(missed))


def discrete(family: str, seeds: range, effect: float, strategies: list[str]) -> list[Misses]:
    truth = true_discrete_effect(family, effect=effect) if effect else float(family == "negbin")
    models = (_discrete_model(family, seed, per_arm=100, effect=effect) for seed in seeds)
    missed = [[_missed(_last_effect(model, key), truth) for key in strategies] for model in models]
    design = f"{FAMILIES[family]}, {'an effect' if effect else 'no effect'}, 100 an arm"
    return [Misses(design, *row) for row in zip(strategies, np.transpose(missed), strict=True)]


def misses(repeats: int) -> Iterator[Misses]:
    for family in FAMILIES:
        yield from discrete(family, range(repeats), 0.0, ["MAR", "JR"])
        yield from discrete(family, range(repeats, 2 * repeats), EFFECT, ["MAR"])
    yield mmrm(repeats)


def recoveries(repeats: int) -> Iterator[Recovery]:
    for family, label in FAMILIES.items():
        for k, strategy in enumerate(STRATEGIES):
            settings = {"effect": 2 * EFFECT, "strategy": strategy}
            seeds = range(k * repeats, (k + 1) * repeats)
            models = (_discrete_model(family, seed, per_arm=300, **settings) for seed in seeds)
            estimates = np.array([_last_effect(model, strategy)["estimate"] for model in models])
            yield Recovery(label, strategy, true_discrete_effect(family, **settings), estimates)


def table(repeats: int = 800) -> str:
    """The percentage of 95% intervals that miss the truth, and each strategy's mean estimate."""
    with warnings.catch_warnings(action="ignore"), one_blas_thread:
        found, recovered = list(misses(repeats)), list(recoveries(repeats // 25))
    failures = [" ".join(row[:2]) for row in (*found, *recovered) if not row.passes]
    return "\n".join(
        [
            "| Design | Strategy | Trials | Intervals that miss, % |",
            "| --- " * 4 + "|",
            *map(str, found),
            "",
            "| Outcome, 300 an arm | Strategy | Trials | True effect | Mean estimate |",
            "| --- " * 5 + "|",
            *map(str, recovered),
            "",
            f"FAILED: {'; '.join(failures)}." if failures else "Passed.",
        ]
    )
