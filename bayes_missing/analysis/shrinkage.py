"""Detect when the LKJ prior drags strong correlations towards 0.

LKJ expects many columns to be weakly correlated. Its pull on a factor that they share grows with
the number of columns and the factor's strength, and fades only with the number of rows.
"""

import numpy as np

from bayes_missing.analysis.moments import correlation
from bayes_missing.analysis.posterior import Posterior
from bayes_missing.errors import AssumptionWarning
from bayes_missing.ml.em import evaluate

# A pull of this many posterior SDs cuts the coverage of a 95% interval to about 90%.
MAX_PULL = 0.65


def shrinkage_warning(result: Posterior) -> list[Warning]:
    problem = result.problem
    if problem.p < 3 or problem.n > 100 * problem.p**2:
        return []
    draws = correlation(result.run.parameters.flat().cov[result.spaced(400)])
    a, b = np.triu_indices(problem.p, 1)
    typical = result.typical
    state = evaluate(problem.recorded, np.hstack([typical.coef, typical.cov]))
    if state is None or not problem.is_plain:
        return []
    unshrunk = np.arctanh(correlation(state.updated()[:, -problem.p :])[a, b].clip(-0.999, 0.999))
    fisher = np.arctanh(draws[:, a, b])
    centre, sd = fisher.mean(axis=0), fisher.std(axis=0)
    strong = np.abs(centre) > 3 * sd
    pull = ((unshrunk - centre) * np.sign(centre) / sd)[strong]
    if not len(pull) or pull.mean() < MAX_PULL:
        return []
    return [
        AssumptionWarning(
            f"With {problem.p} columns and {problem.n} rows, the LKJ prior pulls the "
            f"{len(pull)} strong correlations towards 0 by {pull.mean():.1f} posterior SDs on "
            "average, so their intervals are likely to lie too near 0. Model fewer columns at a "
            "time, or report FIML for them."
        )
    ]
