"""Choose a sampler, check its draws, and sample harder until they pass or a limit is reached.

Every choice depends on the draws alone, never on the clock, so one seed gives one answer.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayes_missing.assumptions import Prior
from bayes_missing.bayes.augmentation.sampler import Augmentation, obstacle
from bayes_missing.bayes.diagnostics import MIN_ESS, Diagnostics, diagnose, monitored
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.bayes.nuts import Nuts
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.threads import one_blas_thread

MAX_DRAW_BYTES = 4 * 2**30
MOST_STEPS = 250  # NUTS does not try again after a run with this many steps for each draw kept


@dataclass(frozen=True)
class Run:
    parameters: Parameters  # (chain, draw, ...)
    statistics: dict[str, np.ndarray]
    diagnostics: Diagnostics


@one_blas_thread
def sample(
    problem: Problem,
    exploration: Exploration,
    prior: Prior,
    sampler: Sampler,
    seed: np.random.SeedSequence,
) -> Run:
    """Draw from the posterior."""
    chains, draws = sampler.chains, sampler.draws
    if 8 * chains * draws * problem.p**2 > MAX_DRAW_BYTES:
        raise DataError(
            f"{chains} chains of {draws} draws of a {problem.p} × {problem.p} matrix are over the "
            f"limit of {MAX_DRAW_BYTES >> 30} GB. Ask for fewer draws."
        )
    reason = obstacle(problem)
    if reason and sampler.method == "augmentation":
        raise DataError(f'Augmentation cannot sample a model with {reason}. Use method="auto".')

    def judged(method: str, thin: int, kept: Parameters, stats: dict[str, np.ndarray]) -> Run:
        labels, values = monitored(problem, kept)
        report = diagnose(method, (chains, draws), thin, labels, ess_and_rhat(values), stats)
        return Run(kept, stats, report)

    def settled(run: Run) -> bool:
        # With too few draws asked for, no amount of thinning would pass.
        return run.diagnostics.ok or chains * draws < 1.2 * MIN_ESS

    run = None
    if not reason and sampler.method != "nuts":
        augmentation = Augmentation(problem, exploration, prior, seed.spawn(chains))
        # The thinning past which NUTS is cheaper. Latent numbers make it far dearer.
        limit = 60 if sampler.method != "auto" or problem.blocks.most_coupled > 1 else 20
        thin = 1
        for _ in range(4):
            run = judged("augmentation", thin, *augmentation.sample(draws, thin))
            if settled(run) and not (thin == 1 and _is_worth_improving(problem, run)):
                return run
            if (thin := _thinning(run)) > limit:
                if run.diagnostics.thin == limit or limit == 20:
                    break
                thin = limit
        if run and sampler.method == "augmentation":
            return run

    nuts, thin = Nuts(problem, exploration, prior), 1
    # Few rows for each column leave a posterior far from normal, which needs short steps. A
    # category tells far less than a number, so such columns need more rows.
    accept = 0.9 if problem.n < 10 * problem.p + 20 + 40 * problem.discrete.sum() else 0.8
    for harder in (0.95, 0.99, None):
        attempt = judged("nuts", thin, *nuts.sample(chains, draws, thin, accept, seed.spawn(1)[0]))
        if run is None or attempt.diagnostics.ok or attempt.diagnostics.ess > run.diagnostics.ess:
            run = attempt
        is_dear = attempt.statistics["n_steps"].mean() * thin > MOST_STEPS
        if settled(attempt) or harder is None or is_dear:
            break
        accept = harder if attempt.diagnostics.divergences else accept
        thin = min(_thinning(attempt), 6) if attempt.diagnostics.ess < 3 * MIN_ESS else thin
    assert run is not None
    return run


def _is_worth_improving(problem: Problem, run: Run) -> bool:
    """Whether a run barely passes, on a table so small that a longer one costs next to nothing."""
    report = run.diagnostics
    is_small = problem.blocks.values.size + problem.p**3 < 1500
    return is_small and report.ok and report.ess < 0.3 * report.chains * report.draws


def _thinning(run: Run) -> int:
    """Enough to make about 40% of the draws effective, where R-hat passes with ease."""
    report = run.diagnostics
    wanted = max(0.4 * report.chains * report.draws, 1.5 * MIN_ESS)
    return max(math.ceil(report.thin * wanted / max(report.ess, 1.0)), 2 * report.thin)
