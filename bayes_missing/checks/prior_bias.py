"""Detect when the LKJ prior drags strong correlations towards 0, or SDs upwards.

LKJ expects many columns to share a little each. Its pull on data that share more, or less, grows
with the number of columns, and fades only with the number of rows.
"""

import numpy as np

from bayes_missing.errors import AssumptionWarning
from bayes_missing.inference.posterior import Posterior
from bayes_missing.model.moments import correlation, fisher_z
from bayes_missing.wording import listed

# A pull of this many posterior SDs cuts the coverage of a 95% interval to about 88%.
MAX_PULL = 0.75
DRAWS = 800


def shrinkage(result: Posterior) -> np.ndarray:
    """How far the prior moves each clear correlation towards 0, in posterior SDs of Fisher's z.

    Jeffreys' prior leaves correlations where the likelihood has them. LKJ(η) is that prior times
    |R|^c, with c = η + (p − 1) / 2, so to first order it moves any f by c Cov(f, log|R|). The
    draws give that covariance for every column type and mechanism, missing information included.
    """
    p, sums = result.problem.p, result.exploration.sums
    a, b = np.triu_indices(p, 1)
    corr = correlation(result.run.parameters.flat().cov[result.spaced(DRAWS)])
    log_det, fisher = np.linalg.slogdet(corr)[1], fisher_z(corr[:, a, b])
    centre, sd = fisher.mean(axis=0), fisher.std(axis=0)
    # Pulling noise towards 0 does no harm. But the hardest pull makes a real correlation look
    # like noise, so the pair's own rows may vouch for it too.
    own = np.abs(fisher_z(sums.corr[a, b])) * np.sqrt((sums.rows[a, b] - 3).clip(0))
    clear = (np.abs(centre) > np.where(own > 3, 2, 3) * sd) & (sd > 0)
    covariance = (log_det - log_det.mean()) @ fisher / len(log_det)
    return -(result.prior.eta + (p - 1) / 2) * (covariance * np.sign(centre))[clear] / sd[clear]


def is_shrunk(found: np.ndarray) -> bool:
    return len(found) > 1 and bool(found.mean() > MAX_PULL)


def shrinkage_warning(result: Posterior) -> list[Warning]:
    if not is_shrunk(found := shrinkage(result)):
        return []
    return [
        AssumptionWarning(
            f"With {result.problem.p} columns and {result.problem.n} rows, the LKJ prior pulls "
            f"the {len(found)} clear correlations towards 0, by about {found.mean():.1f} "
            "posterior SDs on average. Their intervals will miss the truth more often than they "
            "say, and so may those of the SDs, means and coefficients that depend on them. Model "
            "fewer columns at a time, or report FIML."
        )
    ]


def inflation(result: Posterior) -> np.ndarray:
    """How far the prior raises each column's log SD, in posterior SDs. A latent column has 0.

    To first order the rise is Var(log σ) (p − (2η + p − 1) Σr²), summed over the column's
    correlations: each one that is really 0 still adds its posterior noise to the variance.
    """
    p, cov = result.problem.p, result.run.parameters.flat().cov
    sd = np.log(np.diagonal(cov, axis1=1, axis2=2)).std(axis=0) / 2
    shared = (correlation(cov[result.spaced(DRAWS // 4)]) ** 2).sum(axis=2).mean(axis=0) - 1
    return sd * (p - (2 * result.prior.eta + p - 1) * shared)


def inflation_warning(result: Posterior) -> list[Warning]:
    problem, found = result.problem, inflation(result)
    if len(raised := np.flatnonzero(found > MAX_PULL)) < 2:
        return []
    return [
        AssumptionWarning(
            f"With {problem.p} columns and {problem.n} rows, the LKJ prior pulls up the SDs of "
            f"{listed(problem.columns[j] for j in raised)}, which correlate little with the rest, "
            f"by about {found[raised].mean():.1f} posterior SDs. The intervals of these SDs will "
            "miss the truth more often than they say. Take them from FIML, or model fewer columns "
            "at a time."
        )
    ]
