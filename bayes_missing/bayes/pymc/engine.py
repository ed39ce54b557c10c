"""The general engine: `pm.sample` on the declared model."""

import math
from itertools import accumulate
from typing import Any

import numpy as np
import pymc as pm

from bayes_missing.bayes.nutpie_runs import thinned_statistics
from bayes_missing.bayes.pymc.declare import declare, empty_model
from bayes_missing.bayes.run import Run, judged
from bayes_missing.bayes.settings import Sampler
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import cores

TUNING_STEPS = 600


def run_nuts(
    model: pm.Model,
    names: list[str],
    sampler: Sampler,
    seed: np.random.SeedSequence,
    thin: int = 1,
    target_accept: float = 0.8,
) -> Any:
    """The whole trace of the variables named, with `thin` times the sampler's draws."""
    with progress("Sampling by PyMC"):
        trace = pm.sample(
            sampler.draws * thin,
            tune=TUNING_STEPS,
            chains=sampler.chains,
            cores=min(sampler.chains, cores()),
            model=model,
            var_names=names,
            nuts_sampler="nutpie",
            target_accept=target_accept,
            random_seed=int(seed.generate_state(1)[0]),
            compute_convergence_checks=False,
            progressbar=False,
            quiet=True,
        )
    draws = trace["posterior"][names[0]].to_numpy()
    # PyMC answers Ctrl-C with the draws that it has so far.
    if draws.shape[:2] != (sampler.chains, sampler.draws * thin) or np.isnan(draws).any():
        raise KeyboardInterrupt
    return trace


class PyMCChains:
    """Missing cells are integrated out, unless a mechanism needs them as variables."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        with empty_model(problem) as self.model:
            found = declare(problem, latent=problem.spec.needs_pymc)
            parts = found.coef, found.cov_chol @ found.cov_chol.T, found.selection, found.edges
            flat = pm.math.concatenate([part.ravel() for part in parts])
            pm.Deterministic("parameters", flat)

    def sample(
        self, sampler: Sampler, thin: int, target_accept: float, seed: np.random.SeedSequence
    ) -> Run:
        has_gaps = self.problem.spec.needs_pymc
        names = ["parameters", "missing"] if has_gaps else ["parameters"]
        trace = run_nuts(self.model, names, sampler, seed, thin, target_accept)
        flat = trace["posterior"]["parameters"].to_numpy()
        kept = np.s_[:, thin - 1 :: thin]
        statistics = thinned_statistics(trace, thin)
        gaps = trace["posterior"]["missing"].to_numpy()[kept] if has_gaps else None
        return judged(self.problem, "pymc", thin, self._unflattened(flat[kept]), statistics, gaps)

    def _unflattened(self, flat: np.ndarray) -> Parameters:
        p, structure = self.problem.p, self.problem.structure
        shapes = (p, structure.q), (p, p), structure.free.shape, structure.edges.shape
        ends = list(accumulate(map(math.prod, shapes)))
        parts = np.split(flat, ends[:-1], axis=-1)
        return Parameters(
            *(
                part.reshape(*flat.shape[:2], *shape).copy()
                for part, shape in zip(parts, shapes, strict=True)
            )
        )
