"""`Prior`: the textbook model, with LKJ on the whole correlation matrix.

With SDs σ of density f, the density of Σ is |Σ|^(η − 1) Π f(σ_j) σ_j^(2 − p − 2η).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_missing.arguments import require_positive
from bayes_missing.assumptions.priors.lkj_bias import (
    inflation_warning,
    other_warnings,
    shrinkage_warning,
)
from bayes_missing.model.prior import (
    ETA,
    MEAN_SCALE,
    CovariancePrior,
    CovarianceTerms,
    Evidence,
    OtherTerms,
    Scales,
)
from bayes_missing.registry import Flag, register


@register
@dataclass(frozen=True)
class Prior(CovariancePrior):
    """The textbook LKJ prior, on columns standardised by their observed mean and SD.

    It grows more opinionated with every column, and a fit warns where that matters.

    Parameters
    ----------
    eta : float
        Correlations are LKJ(`eta`). 1 is uniform over correlation matrices; more shrinks to 0.
    mean_scale : float
        Means, and coefficients of covariates, are Normal(0, `mean_scale`).
    sd_scale : float
        SDs are HalfNormal(`sd_scale`).
    """

    eta: float = 1.0
    mean_scale: float = 10.0
    sd_scale: float = 2.5

    key = "lkj"
    keeps_unused_levels = True
    varied = {"eta": (0.5, 4), "sd_scale": (0.4, 4), "mean_scale": (0.1, 10)}
    flags = (
        ETA,
        MEAN_SCALE,
        Flag("sd_scale", "X", "Prior scale of standardised SDs; implies lkj. Default: 2.5."),
    )

    def __post_init__(self) -> None:
        require_positive(self, "eta", "mean_scale", "sd_scale")

    def declare(self, scales: Scales) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        sd = pt.ones(scales.p)
        if len(scaled := np.flatnonzero(~scales.is_latent)):
            sd = sd[scaled].set(pm.HalfNormal("sigma", self.sd_scale, dims=scales.dimension))
        chol = pm.LKJCorr("chol", n=scales.p, eta=self.eta) if scales.p > 1 else np.ones((1, 1))
        return sd[:, None] * chol

    def terms(self, scales: Scales) -> CovarianceTerms:
        return CovarianceTerms(
            det_power=self.eta - 1.0,
            rate=0.5 / self.sd_scale**2,
            power=scales.p / 2 + self.eta - 1,
            shape=np.zeros(scales.p),
            offset=np.zeros(scales.p),
            extra_df=-1.0,
            eta=float(self.eta),
        )

    def other_terms(self, scales: Scales) -> OtherTerms:
        """Independent normal coefficients, and uniform category probabilities."""
        return OtherTerms(
            np.zeros(scales.p),
            np.full(scales.p, 1 / self.mean_scale**2),
            np.eye(len(scales.design_corr)),
            [np.ones(len(counts)) for counts in scales.counts],
        )

    def cautions(self, evidence: Evidence) -> list[Warning]:
        return [
            *shrinkage_warning(evidence, self.eta),
            *inflation_warning(evidence, self.eta),
            *other_warnings(evidence, self.mean_scale, self.sd_scale),
        ]

    def describe_covariance(self, p: int) -> str:
        sds = f"HalfNormal({self.sd_scale:g}) SDs"
        return f"LKJ({self.eta:g}) for the correlation matrix and {sds}" if p > 1 else sds

    def describe_correlation(self, p: int) -> str:
        sd = (2 * self.eta + p - 1) ** -0.5
        return f"an LKJ({self.eta:g}) prior, which centres each correlation on 0 with SD {sd:.2f}"

    def describe_others(self) -> tuple[str, str]:
        return (
            f"Normal(0, {self.mean_scale:g}) for the covariates' coefficients",
            "uniform (Dirichlet) for the probabilities of categories",
        )
