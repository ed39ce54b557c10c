"""The one loop that samples, judges the draws, and samples harder until they pass.

Every choice depends on the draws alone, never on the clock, so one seed gives one answer.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from bayes_missing.bayes.diagnostics import MIN_ESS, Diagnostics

MOST_THINNING = 60
MOST_ATTEMPTS = 5
MOST_STEPS = 250  # NUTS does not try again after a run with this many steps for each draw kept
MOST_NUTS_THINNING = 6
HARDER_ACCEPTANCE = (0.95, 0.99)


class Effort(NamedTuple):
    thin: int = 1
    target_accept: float = 0.8  # of NUTS
    attempts: int = 0  # made before this one


class Judged(Protocol):
    @property
    def diagnostics(self) -> Diagnostics: ...


class JudgedByNuts(Judged, Protocol):
    @property
    def statistics(self) -> Mapping[str, np.ndarray]: ...


def longer_chains(effort: Effort, run: Judged, most: int = MOST_THINNING) -> Effort | None:
    """Give a Gibbs sampler's next effort, or None once it has passed or reached its limit."""
    if run.diagnostics.is_settled or effort.thin >= most:
        return None
    return effort._replace(thin=min(thinning(run.diagnostics), most))


def shorter_steps(effort: Effort, run: JudgedByNuts) -> Effort | None:
    """Give the next effort of NUTS: shorter steps after a divergence, or longer chains."""
    report, is_dear = run.diagnostics, run.statistics["n_steps"].mean() * effort.thin > MOST_STEPS
    if report.is_settled or is_dear or effort.attempts == len(HARDER_ACCEPTANCE):
        return None
    if report.divergences:
        effort = effort._replace(target_accept=HARDER_ACCEPTANCE[effort.attempts])
    if report.ess < 3 * MIN_ESS:
        effort = effort._replace(thin=min(thinning(report), MOST_NUTS_THINNING))
    return effort


def until_settled[R: Judged](
    attempt: Callable[[Effort], R],
    harder: Callable[[Effort, R], Effort | None] = longer_chains,
    effort: Effort = Effort(),  # noqa: B008  # it is immutable
    best: R | None = None,
    most_attempts: int = MOST_ATTEMPTS,
) -> R:
    """Run `attempt` until `harder` has no more to try, and give the best run, or else `best`."""
    for attempts in range(most_attempts):
        run = attempt(effort._replace(attempts=attempts))
        if best is None or run.diagnostics.ok or run.diagnostics.ess > best.diagnostics.ess:
            best = run
        if (following := harder(effort._replace(attempts=attempts), run)) is None:
            break
        effort = following
    assert best is not None
    return best


def thinning(report: Diagnostics) -> int:
    """Thin enough to make about 40% of the draws effective, where R-hat passes with ease."""
    wanted = max(0.4 * report.chains * report.draws, 1.5 * MIN_ESS)
    return max(math.ceil(report.thin * wanted / max(report.ess, 1.0)), 2 * report.thin)
