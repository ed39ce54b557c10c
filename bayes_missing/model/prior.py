"""What a prior must say, and the arrays in which the compiled samplers read it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayes_missing.registry import Flag, Kind

SELECTION_SCALE = 2.5  # the prior SD of a selection equation's intercept and coefficients
# A bias of this many posterior SDs cuts the coverage of a 95% interval to about 88%.
MAX_BIAS = 0.75

ETA = Flag("eta", "X", "LKJ prior on correlations. Default: 1.")
MEAN_SCALE = Flag("mean_scale", "X", "Prior SD of standardised means. Default: 10.")


class Scales(NamedTuple):
    """What a prior may know of the table. All of it is on the standardised scale."""

    is_latent: np.ndarray  # (p,): whether a column is discrete, and so has an SD of 1
    centre: np.ndarray  # (p,): a rough mean of each population; 0 unless the records mislead
    scale: np.ndarray  # (p,): a rough SD; 1 likewise
    design_corr: np.ndarray  # of the design's terms: 1, the covariates, then the instruments
    counts: Sequence[np.ndarray]  # for each column, the rows in each category, if it has any
    dimension: str = "continuous"  # in a PyMC model, that of the columns that are not latent

    @property
    def p(self) -> int:
        return len(self.is_latent)


class CovarianceTerms(NamedTuple):
    """The priors on Σ that the compiled samplers know. With Ω = Σ⁻¹, their log density is

    det_power log|Σ| − Σ_j (rate Σ_jj + power log Σ_jj) − Σ_j shape_j log(Ω_jj + offset_j).
    """

    det_power: float
    rate: float
    power: float
    shape: np.ndarray
    offset: np.ndarray
    extra_df: float  # what a Wishart proposal for Ω adds to the number of rows
    eta: float  # Beta(eta, eta) proposes a correlation within its bounds


class OtherTerms(NamedTuple):
    """The priors of everything but Σ.

    Column j's mean and effects are normal about (centre_j, 0, ...), with precision
    weight_j × design_precision. A selection equation's terms of the design have precision
    design_precision / SELECTION_SCALE², and its others 1 / SELECTION_SCALE².
    """

    centre: np.ndarray
    weight: np.ndarray
    design_precision: np.ndarray
    concentration: Sequence[np.ndarray]  # for each column, the Dirichlet of its categories


class Evidence(NamedTuple):
    """A fit, as a prior needs it to judge its own pull."""

    columns: Sequence[Hashable]
    n: int
    scales: Scales
    coef: np.ndarray  # (draw, p, 1 + covariate terms), standardised
    cov: np.ndarray  # (draw, p, p), standardised
    pair_rows: np.ndarray  # (p, p): the rows that have both columns
    pair_corr: np.ndarray  # and their correlation in those rows


class CovariancePrior(Kind):
    """The base of priors. A subclass overrides `declare` and `describe_covariance`."""

    family: ClassVar[str] = "prior"
    keeps_unused_levels: ClassVar[bool] = False  # of an ordinal column, as categories of the model
    varied: ClassVar[Mapping[str, Sequence[float]]] = {}  # fields, and factors to try them at
    mean_scale: float = 10.0

    def declare(self, scales: Scales) -> Any:
        """Add its variables to the PyMC model in context, and return the Cholesky factor of Σ.

        Σ is on the standardised scale, with a variance of 1 wherever ``scales.is_latent``.
        The model's dimension ``scales.dimension`` runs over the other columns.
        """
        raise NotImplementedError

    def terms(self, scales: Scales) -> CovarianceTerms | None:
        """The same prior for the compiled samplers. With None, PyMC samples it."""
        return None

    def other_terms(self, scales: Scales) -> OtherTerms:
        """Priors on means, effects and categories that stay quiet whatever the table.

        Effects are independent on an orthogonalised design, and a column's categories share
        one row of prior weight. A binary column is uniform, and so is a category with no rows,
        whose thresholds would otherwise meet.
        """
        concentration = [
            np.where((counts > 0) & (len(counts) > 2), 1 / max(len(counts), 1), 1.0)
            for counts in scales.counts
        ]
        weight = 1 / (self.mean_scale * scales.scale) ** 2
        return OtherTerms(scales.centre, weight, scales.design_corr, concentration)

    def residual_inflation(self, rows: Any, predictors: Any) -> Any:
        """By what factor the posterior understates a regression's residual variance."""
        return np.ones(np.broadcast(rows, predictors).shape)

    def alternatives(self) -> list[Self]:
        """The priors that `prior_sensitivity` tries by default."""
        return [
            replace(self, **{name: getattr(self, name) * factor})  # type: ignore[type-var]
            for name, factors in self.varied.items()
            for factor in factors
        ]

    def cautions(self, evidence: Evidence) -> list[Warning]:
        """Warnings about its pull on a fit."""
        return []

    def describe_covariance(self, p: int) -> str:
        """The prior on correlations and SDs in a few words."""
        return type(self).__name__

    def describe_correlation(self, p: int) -> str:
        """What it expects of one correlation, after "under"."""
        return "the prior"

    def describe_others(self) -> tuple[str, str]:
        """The priors of covariates' effects, and of categories."""
        return (
            f"Normal(0, {self.mean_scale:g}) for the coefficients of the orthogonalised covariates",
            "Dirichlet for the probabilities of categories (uniform for two, and otherwise worth "
            "one row in all)",
        )

    @classmethod
    def from_cli(cls, **numbers: float) -> Self:
        """From the numbers given to its flags, by name."""
        return cls(**numbers)
