"""Type I error and coverage of a trial's effect at its last visit: python -m calibration.trials"""

import sys
import warnings
from collections import defaultdict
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
from testing.trials import (
    SIMULATED,
    discrete_options,
    simulated_discrete_trial,
    simulated_trial,
    true_discrete_effect,
)

SAMPLER = bm.Sampler(draws=400, chains=1)
NOMINAL = 0.05
DISCRETE_SAMPLER = bm.Sampler(draws=200, chains=1)
FAMILIES = {"logit": "Binary", "negbin": "Counts"}
DISCRETE_EFFECT = -0.6  # in probits, or in the log rate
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
        least = 0.0 if self.variance == "anchored" and self.strategy != "MAR" else NEAR
        return least - margin <= self.misses[:, 0].mean() <= NOMINAL + margin

    def __str__(self) -> str:
        rates = self.misses.mean(axis=0)
        errors = np.sqrt(rates * (1 - rates) / len(self.misses))
        cells = [
            "" if np.isnan(rate) else f"{100 * rate:.1f} ± {100 * error:.1f}"
            for rate, error in zip(rates, errors, strict=True)
        ]
        return f"| {' | '.join([*self[:3], str(len(self.misses)), *cells])} |"


def _model(long, main_effects=()) -> TrialModel:
    """What `bm.trial` builds, so that every strategy and variance can share its fits."""
    roles = Roles("id", "week", "y", "arm", () if main_effects else ("baseline",), main_effects)
    subjects, _ = subjects_of(long, roles, "arm 0", None)
    plan = plan_of("MAR", None, False, "anchored", "common")
    return TrialModel(subjects, dropouts(subjects), plan, SAMPLER, seed=1)


def _misses(found, truth: float) -> list[float]:
    ml = found.get("ml", np.nan)
    by_ml = np.nan if np.isnan(ml) else abs(ml - truth) > 1.959964 * found["ml_se"]
    return [not found["lower"] < truth < found["upper"], by_ml]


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


def mmrm(repeats: int) -> Row:
    """A small trial, in which Kenward and Roger's adjustment matters."""
    misses = []
    for repeat in range(repeats):
        model = _model(simulated_trial(np.random.default_rng(repeat), 15, stay=1.6), ("baseline",))
        misses.append(_misses(contrast(model, (1, 0), [3], 1 - NOMINAL, False, True), 0.0))
    return Row("No effect, 15 an arm: `mmrm`", "MAR", "Kenward-Roger", np.array(misses, float))


def _discrete_model(family: str, repeat: int, **settings) -> TrialModel:
    long = simulated_discrete_trial(np.random.default_rng(repeat), family, **settings)
    exposure = discrete_options(family)["exposure"]
    roles = Roles("id", "week", "y", "arm", ("baseline",), exposure=exposure)
    subjects, _ = subjects_of(long, roles, "arm 0", None, family)
    plan = plan_of("MAR", None, False, "anchored", "common")
    return TrialModel(subjects, dropouts(subjects), plan, DISCRETE_SAMPLER, seed=1)


def _last_effect(model: TrialModel, strategy: str):
    return contrast(model.under(strategy=strategy), (1, 0), [2], 1 - NOMINAL, False, False)


def discrete(family: str, repeats: int, effect: float, names: list[str]) -> list[Row]:
    truth = true_discrete_effect(family, effect=effect) if effect else float(family == "negbin")
    misses = defaultdict(list)
    for repeat in range(repeats):
        # Other trials than those with no effect, so that the two designs are independent.
        model = _discrete_model(family, repeat + repeats * bool(effect), per_arm=100, effect=effect)
        for strategy in names:
            misses[strategy].append(_misses(_last_effect(model, strategy), truth))
    design = f"{FAMILIES[family]}, {'an effect' if effect else 'no effect'}, 100 an arm"
    return [Row(design, name, "anchored", np.array(found, float)) for name, found in misses.items()]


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


def recoveries(repeats: int) -> Iterator[Recovery]:
    for family, label in FAMILIES.items():
        for k, strategy in enumerate(STRATEGIES):
            settings = {"effect": 2 * DISCRETE_EFFECT, "strategy": strategy}
            models = (
                _discrete_model(family, k * repeats + repeat, per_arm=300, **settings)
                for repeat in range(repeats)
            )
            estimates = np.array([_last_effect(model, strategy)["estimate"] for model in models])
            yield Recovery(label, strategy, true_discrete_effect(family, **settings), estimates)


def rows(repeats: int) -> Iterator[Row]:
    null = dict.fromkeys(["MAR", "JR", "CR", "CIR", "LMCF"], 0.0)
    yield from selection(repeats // 3)
    yield from strategies("No effect, 80 an arm", repeats, null, per_arm=80, gaps=0.03)
    small = {"MAR": 0.0, "JR": 0.0}
    yield from strategies("No effect, 25 an arm", repeats // 2, small, per_arm=25)
    settings = {"per_arm": 80, "effects": [EFFECT], "stay": 0.8}
    yield from strategies("An effect, 80 an arm", repeats // 2, {"JR": _true_jump()}, **settings)
    yield mmrm(2 * repeats)
    for family in FAMILIES:
        yield from discrete(family, 5 * repeats // 3, 0.0, ["MAR", "JR"])
        yield from discrete(family, 5 * repeats // 3, DISCRETE_EFFECT, ["MAR"])


def table(repeats: int = 600) -> str:
    """The percentage of 95% intervals that miss the truth, and each strategy's mean estimate."""
    with warnings.catch_warnings(action="ignore"), one_blas_thread:
        found, recovered = list(rows(repeats)), list(recoveries(repeats // 20))
    failures = [" ".join(row[:2]) for row in (*found, *recovered) if not row.passes]
    return "\n".join(
        [
            "| Design | Strategy | Variance | Trials | Interval | `ml` |",
            "| --- " * 6 + "|",
            *map(str, found),
            "",
            "| Outcome, 300 an arm | Strategy | Trials | True effect | Mean estimate |",
            "| --- " * 5 + "|",
            *map(str, recovered),
            "",
            f"FAILED: {'; '.join(failures)}." if failures else "Passed.",
        ]
    )


if __name__ == "__main__":
    print(report := table())
    sys.exit("FAILED" in report)
