"""Simulated pupils within schools, with their true moments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

WITHIN_CORR = 0.5  # of x and y
BETWEEN_CORR = np.array([[1, -0.3, 0.2], [-0.3, 1, 0.4], [0.2, 0.4, 1]])  # of x, y and z


@dataclass(frozen=True)
class Schools:
    """x and y belong to pupils, and z to schools. Each has mean 0 and variance 1."""

    clusters: int = 60
    icc: float = 0.25
    size: float = 10  # on average

    @property
    def within(self):
        return (1 - self.icc) * np.array([[1, WITHIN_CORR], [WITHIN_CORR, 1]])

    @property
    def between(self):
        sd = np.sqrt([self.icc, self.icc, 1])
        return BETWEEN_CORR * np.outer(sd, sd)

    def complete(self, rng, noise=None):
        """`noise` draws variables of variance 1 in a given shape. By default they are normal."""
        noise = noise or rng.standard_normal
        school = np.repeat(np.arange(self.clusters), 1 + rng.poisson(self.size - 1, self.clusters))
        values = (noise((self.clusters, 3)) @ np.linalg.cholesky(self.between).T)[school]
        values[:, :2] += noise((len(school), 2)) @ np.linalg.cholesky(self.within).T
        return pd.DataFrame(values, columns=["x", "y", "z"]).assign(school=school)

    def draw(self, rng, noise=None):
        return with_gaps(rng, self.complete(rng, noise))


def with_gaps(rng, table):
    """About 30% of y is missing, more often where x is high, and z for 15% of the schools."""
    lacks_y = rng.random(len(table)) < 1 / (1 + np.exp(1 - table["x"]))
    lacks_z = (rng.random(table["school"].max() + 1) < 0.15)[table["school"]]
    return table.assign(y=table["y"].mask(lacks_y), z=table["z"].mask(lacks_z))
