"""A prior: the columns are unrelated."""

from dataclasses import dataclass

import bayes_missing as bm


@bm.register
@dataclass(frozen=True)
class Independent(bm.CovariancePrior):
    key = "independent"

    def declare(self, scales):
        import pymc as pm
        import pytensor.tensor as pt

        return pt.diag(pm.HalfNormal("sigma", 2.5, dims="continuous"))
