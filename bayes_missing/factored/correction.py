"""Whether a chain's estimates get the doubly robust correction, and the draws that it needs."""

import numpy as np

from bayes_missing.factored.augmentation import TABLES, AugmentedTables, Redrawn
from bayes_missing.factored.completions import JoinedTables, SampledTables
from bayes_missing.factored.gap_steps import gap_steps, in_regressions
from bayes_missing.factored.misfit_tests import is_needed
from bayes_missing.factored.model import FactoredModel
from bayes_missing.runtime.threads import one_blas_thread

# Too few would leave a cell near its own value, and so a part of the bias.
SWEEPS_TO_TEST, SWEEPS = 4, 20


def obstacle(model: FactoredModel) -> str | None:
    """Say why gaps in the user's equations cannot be corrected for, as the end of a sentence."""
    is_gap = model.is_counted_gap
    incomplete = [j for j in in_regressions(model) if is_gap[j].any()]
    if model.problem.spec.robust != "auto" or not incomplete:
        return None
    if any(regression.outcome_equation.level for regression in model.regressions):
        return "an outcome has one value a cluster"
    if all(model.variables[j].level for j in incomplete):
        return "the gaps are in the clusters' own columns"
    return None


def augmented_tables(tables: SampledTables, redrawn: list[Redrawn]) -> AugmentedTables:
    model, sampled = tables.model, None
    if model.is_named_sampled:
        sampled = tables.sample.parameters[..., model.outcome_slots].mean(axis=(0, 1))
    return AugmentedTables(model, lambda k: tables.nth(k, TABLES)[1], redrawn, sampled)


def joined_tables(tables: JoinedTables, parts: list[AugmentedTables]) -> AugmentedTables:
    """Join the groups' tables. Each group keeps its own odds and its own draws."""
    redrawn = []
    for part, rows in zip(parts, tables.model.problem.group_rows.values(), strict=True):
        for step, cells in part.redrawn:
            variables = (part.model.variables[j] for j in step.columns)
            recoded = list(map(tables.recoded, variables, cells.swapaxes(0, 1)))
            redrawn.append(Redrawn(step._replace(rows=rows[step.rows]), np.stack(recoded, axis=1)))
    return AugmentedTables(
        tables.model, lambda k: tables.joined([part.table(k) for part in parts]), redrawn
    )


@one_blas_thread
def redrawn_if_needed(tables: SampledTables, seed: np.random.SeedSequence) -> list[Redrawn]:
    """Draw the seen cells again, and keep them if the model misses where it fills."""
    model = tables.model
    if model.outcome is None or model.problem.spec.robust != "auto" or obstacle(model):
        return []
    from bayes_missing.factored.gibbs.redraw import redrawn

    rng, steps = np.random.default_rng(seed), gap_steps(model)

    def after(sweeps: int) -> list[Redrawn]:
        found = []
        for step in steps:
            chosen = (tables.nth(k, TABLES) for k in range(TABLES))
            drawn = redrawn(model, step.columns, chosen, sweeps, rng)
            found.append(Redrawn(step, np.array([cells.take(step.rows, 1) for cells in drawn])))
        return found

    if steps and is_needed(augmented_tables(tables, after(SWEEPS_TO_TEST))):
        return after(SWEEPS)
    return []
