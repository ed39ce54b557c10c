"""Draws of a trial's parameters, from the samplers that `fit` uses."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.bayes.diagnostics import Diagnostics, diagnose
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.bayes.sampling import sample
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.ml.exploration import explore
from bayes_missing.model.problem import Problem
from bayes_missing.preparation.assemble import assemble
from bayes_missing.preparation.specify import specify
from bayes_missing.runtime.seeds import Seed, Stream
from bayes_missing.table.table import Table
from bayes_missing.trials.augmentation import Augmentation
from bayes_missing.trials.estimates import Estimates
from bayes_missing.trials.subjects import Subjects

MOST_DRAW_BYTES = 2**30
# The thinning of each attempt, and the target acceptance rate if it is by PyMC.
ATTEMPTS = ((1, 0.8), (4, 0.95), (12, 0.99))


class Draws(NamedTuple):
    estimates: Estimates  # chain after chain
    diagnostics: Diagnostics
    seed: Seed


def draw(
    subjects: Subjects,
    outcomes: np.ndarray,
    covariances: int,
    slopes: np.ndarray,
    sampler: Sampler,
    seed: int,
) -> Draws:
    """`outcomes` are standardised, and `slopes` are those of `Dropout` in each arm."""
    visits, terms = outcomes.shape[1], subjects.design.shape[1]
    if 8 * sampler.chains * sampler.draws * visits * (4 * visits + terms) > MOST_DRAW_BYTES:
        raise DataError(
            f"{sampler.chains} chains of {sampler.draws} draws for {visits} visits are over the "
            f"limit of {MOST_DRAW_BYTES >> 30} GB. Ask for fewer draws."
        )
    problem = _problem(subjects, outcomes)
    streams = Seed(seed, problem.fingerprint)
    sequence = streams.sequence(Stream.SAMPLER)
    if covariances == 1 and not slopes.any():
        run = sample(problem, explore(problem), sampler, sequence)
        standardised, scale = run.parameters.flat(), problem.scale
        coef = standardised.coef * scale[:, None]
        coef[:, :, 0] += problem.centre
        cov = standardised.cov * np.outer(scale, scale)
        return Draws(Estimates(coef, cov[:, None]), run.diagnostics, streams)

    if sampler.method == "nuts":
        part = "bm.Dropout" if slopes.any() else 'covariance="by_arm"'
        raise DataError(f'method="nuts" cannot sample {part}. Use method="auto" or "pymc".')
    for thin, target_accept in ATTEMPTS:
        if sampler.method == "pymc":
            from bayes_missing.trials.pymc_model import Engine

            engine = Engine(subjects, outcomes, covariances, slopes)
            estimates, statistics = engine.sample(sampler, thin, target_accept, *sequence.spawn(1))
        else:
            chains = Augmentation(subjects, problem, covariances, slopes)
            estimates, statistics = chains.sample(sampler, thin, *sequence.spawn(1)), {}
        report = _diagnose(estimates, statistics, sampler, thin)
        if report.is_settled:
            break
    return Draws(estimates, report, streams)


def _problem(subjects: Subjects, outcomes: np.ndarray) -> Problem:
    """The visits as columns, with the arms and the covariates as covariates."""
    visits = tuple(f"visit {each}" for each in subjects.visits)
    terms = [f"term {k}" for k in range(len(subjects.terms.terms))]
    frame = pd.DataFrame(np.hstack([outcomes, subjects.terms.values]), columns=[*visits, *terms])
    return assemble(Table(frame, visits, outcomes, {}, ()), specify(visits, covariates=terms))


def _diagnose(
    estimates: Estimates, statistics: dict[str, np.ndarray], sampler: Sampler, thin: int
) -> Diagnostics:
    shape = sampler.chains, sampler.draws
    parts = {
        "a mean or an effect": estimates.coef,
        "a covariance": estimates.cov[..., *np.triu_indices(estimates.cov.shape[-1])],
        "the chance of staying": estimates.staying,
    }
    values = {name: each.reshape(*shape, -1) for name, each in parts.items() if each is not None}
    labels = [name for name, each in values.items() for _ in range(each.shape[-1])]
    measures = ess_and_rhat(np.concatenate(list(values.values()), axis=-1))
    method = "pymc" if sampler.method == "pymc" else "augmentation"
    return diagnose(method, shape, thin, labels, measures, statistics)
