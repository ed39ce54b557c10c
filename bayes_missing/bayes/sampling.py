"""Choose a sampler for a jointly normal model, and draw from its posterior."""

from collections.abc import Callable

import numpy as np

from bayes_missing.bayes import nuts
from bayes_missing.bayes.augmentation import sampler as augmentation
from bayes_missing.bayes.retrying import (
    MOST_THINNING,
    Effort,
    shorter_steps,
    thinning,
    until_settled,
)
from bayes_missing.bayes.run import Run, judged
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.likelihood.blocks import merged
from bayes_missing.likelihood.ghk import count_nodes, integration_nodes
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.threads import one_blas_thread

MAX_DRAW_BYTES = 4 * 2**30
MOST_WEIGHTED_NODES = 100_000
# Past this thinning NUTS is cheaper than augmentation, unless it must sample latent cells too.
NUTS_IS_CHEAPER = 20
# On a small table a sweep costs far less than a gradient's call from nutpie, and with few rows for
# the columns NUTS takes hundreds of steps a draw. Augmentation is then kept as long as its longest
# run should pass, for which a third of what `thinning` asks suffices.
NUTS_IS_CHEAPER_IF_SMALL = 3 * MOST_THINNING

# The compiled samplers, fastest first, each with what would stop it. PyMC samples any model.
ACCELERATORS = {"augmentation": augmentation.obstacle, "nuts": nuts.obstacle}


@one_blas_thread
def sample(
    problem: Problem, exploration: Exploration, sampler: Sampler, seed: np.random.SeedSequence
) -> Run:
    """Draw from the posterior."""
    chains, draws = sampler.chains, sampler.draws
    require_within_limit(problem, sampler)
    method, run = first_method(problem, sampler), None
    if method == "pymc":
        from bayes_missing.bayes.pymc.engine import PyMCChains

        engine = PyMCChains(problem)
        return _by_gradient(
            problem,
            lambda effort: engine.sample(
                sampler, effort.thin, effort.target_accept, *seed.spawn(1)
            ),
        )
    if method == "augmentation":
        run = _by_augmentation(problem, exploration, sampler, seed)
        if run.is_settled or sampler.method == "augmentation":
            return run

    compiled = nuts.Nuts(problem, exploration)

    def attempt(effort: Effort) -> Run:
        found = compiled.sample(chains, draws, effort.thin, effort.target_accept, *seed.spawn(1))
        return judged(problem, "nuts", effort.thin, *found)

    return _by_gradient(problem, attempt, run)


def require_within_limit(problem: Problem, sampler: Sampler) -> None:
    count, limit = sampler.chains * sampler.draws, f"{MAX_DRAW_BYTES >> 30} GB"
    asked = f"{sampler.chains} chains of {sampler.draws} draws"
    if 8 * count * problem.p**2 > MAX_DRAW_BYTES:
        raise DataError(
            f"{asked} of a {problem.p} × {problem.p} matrix are over the limit of {limit}. Ask for "
            "fewer draws."
        )
    blocks = problem.blocks
    if problem.is_weighted and blocks.most_coupled > 1:
        nodes = count_nodes(merged(blocks), integration_nodes(blocks.most_coupled))
        if nodes > MOST_WEIGHTED_NODES:
            raise DataError(
                "With `weights`, the posterior integrates each row's categorical, censored or "
                f"selected cells by quadrature, and these need {nodes:,} points, over the limit of "
                f"{MOST_WEIGHTED_NODES:,}. Use bm.fiml, or give fewer columns a type."
            )
    gaps = problem.rows * problem.p - problem.recorded_counts.sum()
    if problem.spec.needs_pymc and 8 * count * gaps > MAX_DRAW_BYTES:
        raise DataError(
            f"{asked} of {gaps:,} missing cells are over the limit of {limit}. Ask for fewer draws."
        )


def first_method(problem: Problem, sampler: Sampler) -> str:
    if sampler.method == "auto":
        able = (name for name, obstacle in ACCELERATORS.items() if not obstacle(problem))
        return next(able, "pymc")
    if sampler.method in ACCELERATORS and (reason := ACCELERATORS[sampler.method](problem)):
        name = "NUTS" if sampler.method == "nuts" else "Augmentation"
        raise DataError(f'{name} cannot sample a model with {reason}. Use method="auto".')
    return sampler.method


def _by_augmentation(
    problem: Problem, exploration: Exploration, sampler: Sampler, seed: np.random.SeedSequence
) -> Run:
    chains = augmentation.Augmentation(problem, exploration, seed.spawn(sampler.chains))
    hands_over = sampler.method == "auto" and problem.blocks.most_coupled < 2
    is_cheap = _is_small(problem) or problem.n < augmentation.FEW_ROWS * problem.p
    limit = NUTS_IS_CHEAPER_IF_SMALL if is_cheap else NUTS_IS_CHEAPER

    def attempt(effort: Effort) -> Run:
        found = chains.sample(sampler.draws, effort.thin)
        return judged(problem, "augmentation", effort.thin, *found)

    def harder(effort: Effort, run: Run) -> Effort | None:
        if run.is_settled and not (effort.thin == 1 and _is_worth_improving(problem, run)):
            return None
        wanted = thinning(run.diagnostics)
        if wanted > 4 and chains.take_stronger_steps():
            return effort  # better steps are cheaper than that many more
        if effort.thin == MOST_THINNING or (hands_over and wanted > limit):
            return None
        return effort._replace(thin=min(wanted, MOST_THINNING))

    return until_settled(attempt, harder)


def _by_gradient(
    problem: Problem, attempt: Callable[[Effort], Run], best: Run | None = None
) -> Run:
    # Few rows for each column leave a posterior far from normal, which needs short steps. A
    # category tells far less than a number, so such columns need more rows.
    accept = 0.9 if problem.n < 10 * problem.p + 20 + 40 * problem.discrete.sum() else 0.8
    return until_settled(attempt, shorter_steps, Effort(target_accept=accept), best)


def _is_worth_improving(problem: Problem, run: Run) -> bool:
    """Whether a run barely passes, on a table so small that a longer one costs next to nothing."""
    report = run.diagnostics
    return _is_small(problem) and report.ok and report.ess < 0.3 * report.chains * report.draws


def _is_small(problem: Problem) -> bool:
    return problem.blocks.values.size + problem.p**3 < 1500
