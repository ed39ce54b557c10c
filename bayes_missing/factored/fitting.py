"""Build, judge and sample a chain of regressions."""

from bayes_missing.bayes.settings import Sampler
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.checks import cautions
from bayes_missing.factored.complete_data import separation
from bayes_missing.factored.posterior import FactoredPosterior, factored_posterior
from bayes_missing.factored.questions import require_answer
from bayes_missing.model.problem import Problem
from bayes_missing.targets.target import Target


def fit_problem(
    problem: Problem, sampler: Sampler, seed: int, target: Target | None = None
) -> tuple[FactoredPosterior, tuple[Warning, ...]]:
    """With its warnings, not yet issued. What can be refused is refused before sampling."""
    model = build_factored(problem)
    if target is not None:
        require_answer(target, model)
    notes = separation(model)
    posterior = factored_posterior(model, sampler, seed)
    if problem.shifts:
        for cells in posterior.sample.cells.reshape(-1, len(posterior.shifts)):
            model.moved(cells, posterior.shifts)  # refuses a shift past a transform's floor
    return posterior, (*cautions(posterior), *notes)
