"""A family for positive, skewed outcomes such as costs, in plain NumPy."""

import numpy as np
from scipy import special, stats

import bayes_missing as bm


@bm.register
class Gamma(bm.Family):
    key, name, link, ratio = "gamma", "gamma", "log", "mean_ratio"

    def extras(self, response):
        return {"shape": 2.0}  # so `eta` has the log mean, and then the log shape

    def require(self, column, values, levels):
        if levels or (values <= 0).any():
            raise bm.DataError(f"A gamma outcome is above 0, and {column.name!r} is not.")

    def density_and_score(self, response, eta, knots):
        shape, ratio = np.exp(eta[1]), response / np.exp(eta[0])
        kernel = np.log(shape * ratio) - ratio
        density = shape * kernel - special.gammaln(shape) - np.log(response)
        return density, shape * np.array([ratio - 1, kernel + 1 - special.digamma(shape)])

    def distribution(self, eta, knots):
        return stats.gamma(np.exp(eta[1]), scale=np.exp(eta[0] - eta[1]))

    def draw(self, eta, knots, rng):  # quicker than the default, which uses `distribution`
        return rng.gamma(np.exp(eta[1]), np.exp(eta[0] - eta[1]))

    def declare(self, response, eta, knots):
        import pymc as pm

        return pm.logp(pm.Gamma.dist(pm.math.exp(eta[1]), pm.math.exp(eta[1] - eta[0])), response)
