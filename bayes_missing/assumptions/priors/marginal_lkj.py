"""`MarginalLKJ`: the default prior, that of Huang and Wand (2013).

With ν = 2η, m = ν + p − 1 and A² = rows / (ν (p + ν)),

    1 / a_j ~ Gamma(1/2, rate 1 / A²),    Ω = Σ⁻¹ ~ Wishart(m, diag(a) / 2ν).

Integrating out a gives both forms below. A latent column's scale is divided out, which is the
same as letting its A grow without bound.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayes_missing.arguments import require_positive
from bayes_missing.model.prior import ETA, MEAN_SCALE, CovariancePrior, CovarianceTerms, Scales
from bayes_missing.registry import Flag, register


@register
@dataclass(frozen=True)
class MarginalLKJ(CovariancePrior):
    """The default prior: each correlation is LKJ(`eta`), however many columns there are.

    It applies to columns standardised by their observed mean and SD, or for a censored one by
    its own Tobit fit.

    Parameters
    ----------
    eta : float
        1 makes each correlation uniform from −1 to 1; more shrinks it to 0.
    mean_scale : float
        Means, and coefficients of the orthogonalised covariates, are Normal(0, `mean_scale`).
    rows : float
        The prior on the SDs, a half-t, is worth at most about this many rows.
    """

    eta: float = 1.0
    mean_scale: float = 10.0
    rows: float = 3.0

    key = "marginal"
    varied = {"eta": (0.5, 4), "rows": (1 / 3, 3), "mean_scale": (0.1, 10)}
    flags = (ETA, MEAN_SCALE, Flag("prior_rows", "X", "What the prior is worth. Default: 3."))

    def __post_init__(self) -> None:
        require_positive(self, "eta", "mean_scale", "rows")

    def _df(self, p: int) -> float:
        return 2.0 * self.eta + p - 1

    def declare(self, scales: Scales) -> Any:
        """Ω has LKJ(η) correlations, and each Ω_jj^(−1/2) is an independent half-t(m)."""
        import pymc as pm
        import pytensor.tensor as pt

        p, df = scales.p, self._df(scales.p)
        residual_sd = pt.ones(p)
        if len(scaled := np.flatnonzero(~scales.is_latent)):
            width = scales.scale[scaled] * np.sqrt(self.rows / (df * (df + 1)))
            drawn = pm.HalfStudentT("residual_sd", nu=df, sigma=width, dims=scales.dimension)
            residual_sd = residual_sd[scaled].set(drawn)
        partial = pm.LKJCorr("partial", n=p, eta=self.eta) if p > 1 else pt.ones((1, 1))
        # Taken in reverse order, the factor of Ω's correlations is the inverse of Σ's.
        precision_root = partial[::-1, ::-1].T / residual_sd
        cov_chol = pt.linalg.solve_triangular(precision_root, pt.eye(p), lower=True)
        sd = pt.sqrt((cov_chol**2).sum(axis=1))
        if len(scaled):
            pm.Deterministic("sigma", sd[scaled], dims=scales.dimension)
        chol = pm.Deterministic("chol", cov_chol / sd[:, None])
        return pt.where(scales.is_latent, 1.0, sd)[:, None] * chol

    def terms(self, scales: Scales) -> CovarianceTerms:
        df = self._df(scales.p)
        return CovarianceTerms(
            det_power=-(df + scales.p + 1) / 2,
            rate=0.0,
            power=0.0,
            shape=np.where(scales.is_latent, df / 2, (df + 1) / 2),
            offset=np.where(scales.is_latent, 0.0, (df + 1) / (self.rows * scales.scale**2)),
            extra_df=df,
            eta=float(self.eta),
        )

    def residual_inflation(self, rows: Any, predictors: Any) -> Any:
        """The posterior divides the residual squares by n + k, where least squares has n − k."""
        predictors = np.minimum(predictors, rows / 2)  # past that, the prior has taken over
        return (rows + predictors) / (rows - predictors)

    def describe_covariance(self, p: int) -> str:
        sds = f"half-t SDs worth at most {self.rows:g} rows (Huang and Wand 2013)"
        return f"LKJ({self.eta:g}) for each correlation and {sds}" if p > 1 else sds

    def describe_correlation(self, p: int) -> str:
        sd = (2 * self.eta + 1) ** -0.5
        return f"an LKJ({self.eta:g}) prior, which centres each correlation on 0 with SD {sd:.2f}"

    @classmethod
    def from_cli(cls, **numbers: float) -> Self:
        return cls(**{name.removeprefix("prior_"): value for name, value in numbers.items()})
