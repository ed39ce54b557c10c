"""The imputation model of a sample with weights, strata or clusters.

The design enters as predictors, and the rows count alike (Reiter, Raghunathan and Kinney 2006). A
weighted analysis of the completed tables is then right where the gaps depend on the design too.
"""

from dataclasses import replace

import numpy as np

from bayes_missing.factored.levels import has_stratum_terms
from bayes_missing.inference.posterior import Posterior, posterior
from bayes_missing.ml.exploration import explore
from bayes_missing.model.design_terms import weight_and_strata
from bayes_missing.model.problem import Problem, recorded_blocks
from bayes_missing.model.spec import Spec
from bayes_missing.model.streamed import with_rows
from bayes_missing.table.covariates import DesignMatrix
from bayes_missing.table.rank import adds_rank

ROWS_PER_TERM = 10  # observed in the least complete column
MOST_TERMS = 100


def design_terms(problem: Problem) -> np.ndarray:
    """Build standardised terms for the weight, the strata, and the weight times complete columns.

    A residual unrelated to the weight leaves a weighted mean unbiased, and one unrelated to the
    products, a weighted slope. Each kind is taken only if the rows are enough for it.
    """
    design = problem.design
    chosen = np.empty((problem.rows, 0))
    if design is None:
        return chosen
    is_counted, room = problem.is_counted, _room(problem)
    standardised = (problem.table.counted_values - problem.centre) / problem.scale
    complete = np.nan_to_num(standardised[:, problem.gap_counts == 0])
    known = np.hstack([np.ones((problem.rows, 1)), problem.covariates.values, complete])
    kinds = weight_and_strata(design, has_strata=has_stratum_terms(problem))
    if "the weight" in kinds:
        kinds["a product"] = (kinds["the weight"] - 1) * known[:, 1:]
    for terms in kinds.values():
        new = _independent(terms[is_counted], np.hstack([known, chosen])[is_counted])
        if chosen.shape[1] + new.sum() <= max(room, 2):
            chosen = np.hstack([chosen, terms[:, new]])
    counted = chosen[is_counted]
    return (chosen - counted.mean(axis=0)) / counted.std(axis=0) * is_counted[:, None]


def _room(problem: Problem) -> int:
    """Find how many terms the design may have."""
    return min(int(problem.observed_counts.min()) // ROWS_PER_TERM, MOST_TERMS)


def _independent(terms: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Mark the terms that lie outside the span of `before` and of the earlier terms."""
    columns = np.hstack([before, terms]).T
    sizes = np.sqrt((columns**2).mean(axis=1, keepdims=True))
    return adds_rank(columns / np.where(sizes > 0, sizes, 1.0), 1e-4)[before.shape[1] :]


def with_design_as_covariates(core: Posterior) -> Posterior:
    """Return the same normal model, fitted again without weights and given the design's terms."""
    problem, terms = core.problem, design_terms(core.problem)
    given, count = problem.covariates, terms.shape[1]
    names = tuple(("design", k) for k in range(count))
    covariates = DesignMatrix(
        (*given.terms, *names),
        (*given.owners, *names),
        np.hstack([given.values, terms]),
        np.r_[given.centre, np.zeros(count)],
        np.r_[given.scale, np.ones(count)],
    )
    values = problem.table.counted_values
    unweighted = replace(
        problem,
        table=replace(problem.table, values=values, design=None),
        spec=replace(_on_counted_rows(problem), weights=None, strata=None),
        covariates=covariates,
        recorded=recorded_blocks(values, problem.centre, problem.scale, covariates),
    )
    return posterior(unweighted, explore(unweighted), core.sampler, core.seed)


def _on_counted_rows(problem: Problem) -> Spec:
    """Keep any selection off the rows of weight 0, which are emptied and would pass for gaps."""
    if problem.table.counts_every_row:
        return problem.spec
    rows = [one.rows if one.offset() else problem.is_counted for one in problem.mechanisms]
    return with_rows(problem.spec, rows)
