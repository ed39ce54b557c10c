"""The stored form of a posterior: its numbers by what they mean, not as the kernels hold them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_missing.assumptions import Prior
from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.sampling import Run
from bayes_missing.bayes.settings import Sampler
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import Exploration, explore
from bayes_missing.ml.maximum import STEP, Maximum
from bayes_missing.model.moments import Moments
from bayes_missing.model.population import thresholds
from bayes_missing.model.problem import Problem
from bayes_missing.storage.inputs import Record

_MOMENTS = ("mean", "cov", "location", "spread")


def store_posterior(core: Posterior) -> Record:
    problem = core.problem
    is_random = problem.shifts or problem.covariates.terms
    return {
        "prior": dict(vars(core.prior)),
        "sampler": dict(vars(core.sampler)),
        "seed": core.seed,
        "diagnostics": dict(vars(core.run.diagnostics)),
        "statistics": dict(core.run.statistics),
        "parameters": _store_parameters(problem, core.run.parameters),
        "deltas": core.deltas,
        "moments": _store_moments(core.moments) if is_random else None,
        "ties": core.tied and _store_moments(core.tied.moments(list(core.deltas.mean(axis=1)))),
    }


def restore_posterior(problem: Problem, stored: Record) -> Posterior:
    parameters = _restore_parameters(problem, stored["parameters"])
    run = Run(parameters, stored["statistics"], Diagnostics(**stored["diagnostics"]))
    prior, sampler = Prior(**stored["prior"]), Sampler(**stored["sampler"])
    core = Posterior(problem, _Deferred(problem), prior, sampler, stored["seed"], run)
    vars(core).update(
        deltas=stored["deltas"], tied=stored["ties"] and _fixed(problem, stored["ties"])
    )
    if stored["moments"]:
        vars(core).update(moments=_restore_moments(problem, stored["moments"]))
    return core


def store_estimate(ml: MaximumLikelihood | str) -> Record | str:
    """FIML's moments, for a fit that could not compute them again: a shift without the rows."""
    if isinstance(ml, str):
        return ml
    points, errors = _store_moments(ml.moments), None
    if ml.maximum.curvature:
        perturbations = [_store_moments(each.moments(ml.deltas)) for each in ml._kept]
        errors = {
            key: (np.concatenate([each[key] for each in perturbations]) - points[key][0]) / STEP
            for key in _MOMENTS
        }
    return {"points": points, "errors": errors}


def restore_estimate(core: Posterior, stored: Record | str) -> MaximumLikelihood | str:
    if isinstance(stored, str):
        return stored
    problem, points, errors = core.problem, stored["points"], stored["errors"]
    maximum: Maximum | None = core.exploration.maximum
    assert maximum
    ml = MaximumLikelihood(
        problem, core.exploration, maximum if errors else replace(maximum, curvature=None)
    )
    vars(ml).update(_points=_fixed(problem, points))
    if errors:
        perturbations = {key: points[key][0] + STEP * errors[key] for key in _MOMENTS}
        vars(ml).update(_kept=[_fixed(problem, perturbations)])
    return ml


class _Deferred(Exploration):
    """Explores the likelihood only when something needs it, which keeps loading quick."""

    def __init__(self, problem: Problem) -> None:
        vars(self).update(problem=problem)

    def __getattr__(self, name: str) -> Any:
        if name not in Exploration.__dataclass_fields__:
            raise AttributeError(name)
        vars(self).update(vars(explore(self.problem)))
        return vars(self)[name]


def _store_moments(moments: Moments) -> Record:
    return {key: getattr(moments, key) for key in _MOMENTS}


def _restore_moments(problem: Problem, stored: Record) -> Moments:
    extra = problem.covariates
    names, owners = problem.columns + extra.terms, problem.columns + extra.owners
    return Moments(names, owners, problem.p, np.r_[problem.units[0], extra.centre], **stored)


def _fixed(problem: Problem, stored: Record) -> ShiftableMoments:
    """Moments that already include any shift."""
    return ShiftableMoments(problem, _restore_moments(problem, stored), {})


def _store_parameters(problem: Problem, sets: Parameters) -> Record:
    equations = np.moveaxis(sets.selection, -2, 0)
    return {
        "coefficients": sets.coef,
        "covariance": sets.cov[..., *np.tril_indices(problem.p)],
        "thresholds": [
            [name, thresholds(problem, sets, problem.columns.index(name))]
            for name in problem.table.levels
        ],
        "selection": [
            {
                "intercept": row[..., problem.p + len(equations)],
                "slope": row[..., j],
                "terms": [[term.name, row[..., term.position]] for term in terms],
            }
            for row, j, terms in zip(
                equations, problem.structure.selected, problem.terms, strict=True
            )
        ],
    }


def _restore_parameters(problem: Problem, stored: Record) -> Parameters:
    structure, p, batch = problem.structure, problem.p, stored["coefficients"].shape[:2]
    sets = Parameters(
        stored["coefficients"],
        np.empty((*batch, p, p)),
        np.zeros((*batch, *structure.free.shape)),
        np.tile(structure.edges, (*batch, 1)),
    )
    a, b = np.tril_indices(p)
    sets.cov[..., a, b] = sets.cov[..., b, a] = stored["covariance"]
    for name, values in stored["thresholds"]:
        thresholds(problem, sets, problem.columns.index(name))[:] = values
    for k, equation in enumerate(stored["selection"]):
        row = sets.selection[..., k, :]
        row[..., p + len(problem.selections)] = equation["intercept"]
        row[..., structure.selected[k]] = equation["slope"]
        for term, (_, values) in zip(problem.terms[k], equation["terms"], strict=True):
            row[..., term.position] = values
    return sets
