"""The log posterior in the sampler's coordinates. A test holds it equal to `declare`'s."""

import numpy as np

from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.linalg import cholesky
from bayes_missing.runtime.jit import compact
from bayes_missing.structural.kernels import CellMap, GroupBlocks, add_observed, implied
from bayes_missing.structural.prior import ZERO_VARIANCE, StructuralPrior
from bayes_missing.structural.sampling.coordinates import constrain, with_prior
from bayes_missing.structural.sampling.responses import Responses, add_completed


@compact
def log_posterior(
    x: np.ndarray,
    prior: StructuralPrior,
    cell_map: CellMap,
    data: GroupBlocks | None,
    nodes: Nodes | None,
    rows: Responses | None,
) -> tuple[float, np.ndarray]:
    """With hidden cells integrated out of `data`, or else given their positions in `rows`."""
    theta = constrain(x, prior)
    loglik, by_theta = 0.0, np.zeros(len(x))
    for g in range(len(cell_map.base)):
        model = implied(theta, cell_map, g)
        if data is not None:
            loglik += add_observed(model, cell_map, data, nodes, g, by_theta)
        if rows is not None:
            loglik += add_completed(model, cell_map, rows, g, by_theta)
        if prior.needs_check:
            for a in range(cell_map.variables):
                model.residual[a, a] += ZERO_VARIANCE
            if not cholesky(model.residual)[-1, -1] > 0:
                return -np.inf, by_theta
    value, gradient = with_prior(x, theta, by_theta, prior)
    return loglik + value, gradient
