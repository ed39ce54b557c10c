"""The stored form of a two-level posterior."""

from dataclasses import asdict, replace

import numpy as np

from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.run import Run
from bayes_missing.bayes.settings import Sampler
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.posterior import TwoLevelCompanion, TwoLevelPosterior
from bayes_missing.multilevel.shift import ShiftMoments
from bayes_missing.storage.migrations import Record


def store_two_levels(core: TwoLevelPosterior) -> Record:
    draws = core.components
    return {
        "sampler": asdict(core.sampler),
        "seed": core.seed,
        "diagnostics": asdict(core.run.diagnostics),
        "means": draws.mean,
        "within": draws.within,
        "between": draws.between,
        "thresholds": draws.edges[..., np.isfinite(core.problem.structure.edges)],
        "deltas": core.deltas,
        "ratios": core.default_ratios,
        "shifts": core.shifts and core.shifts._asdict(),
        "shifts_categories": core.shifts_categories,
    }


def restore_two_levels(problem: Problem, stored: Record) -> TwoLevelPosterior:
    edges = np.tile(problem.structure.edges, (*stored["means"].shape[:2], 1))
    edges[..., np.isfinite(problem.structure.edges)] = stored["thresholds"]
    draws = Components(stored["means"], stored["within"], stored["between"], edges)
    core = TwoLevelPosterior(
        TwoLevelCompanion(problem),
        Sampler(**stored["sampler"]),
        stored["seed"],
        Run(draws, {}, Diagnostics(**stored["diagnostics"])),  # type: ignore[arg-type]
        stored_shifts=stored["shifts"] and ShiftMoments(**stored["shifts"]),
        shifts_categories=stored.get("shifts_categories", False),
    )
    population = replace(core.population, deltas=stored["deltas"], saved_ratios=stored["ratios"])
    return replace(core, stored=population)
