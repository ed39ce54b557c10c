"""`fiml`: full-information maximum likelihood."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_missing.api.regression import Regression, regress
from bayes_missing.api.result import Result
from bayes_missing.assumptions import ColumnType, Mechanism
from bayes_missing.checks import cautions
from bayes_missing.errors import announce
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood, estimate
from bayes_missing.inference.summaries import describe_estimates, is_determined
from bayes_missing.ml.exploration import explore
from bayes_missing.model.mechanisms import as_mechanisms, require_values
from bayes_missing.model.moments import column_index
from bayes_missing.model.preparation import prepare
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.table.table import Data
from bayes_missing.targets.target import Target, require_target

if TYPE_CHECKING:
    from bayes_missing.present.blocks import Block


class FIML(Result[MaximumLikelihood]):
    """A maximum-likelihood fit, as `fiml` returns it.

    Variances have the divisor n. A number that the data do not determine is NaN.

    Attributes
    ----------
    warnings : tuple of Warning
    """

    @property
    def mean(self) -> pd.Series:
        """The mean of each column."""
        return self._by_column("estimate", 0, "mean")

    @property
    def mean_se(self) -> pd.Series:
        """Standard errors of the means, from the observed information."""
        return self._by_column("se", 0, "mean_se")

    @property
    def sd(self) -> pd.Series:
        """The SD of each column."""
        return self._by_column("estimate", 1, "sd")

    @property
    def sd_se(self) -> pd.Series:
        """Standard errors of the SDs."""
        return self._by_column("se", 1, "sd_se")

    @property
    def corr(self) -> pd.DataFrame:
        """The correlation matrix."""
        return self._by_pair("estimate", 1.0)

    @property
    def corr_se(self) -> pd.DataFrame:
        """Standard errors of the correlations, on their own scale."""
        return self._by_pair("se", 0.0)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance matrix; for a binary or ordinal column, that of its latent variable."""
        p, names = len(self.columns), column_index(self.columns)
        ties = self._core.at_ties(lambda moments: moments.cov[:, :p, :p].reshape(-1, p * p))
        variance = ties[0, :: p + 1]
        known = is_determined(ties, np.sqrt(np.outer(variance, variance).ravel() / self.n))
        return pd.DataFrame(np.where(known, ties[0], np.nan).reshape(p, p), names, names)

    @property
    def loglik(self) -> float:
        """The observed-data log-likelihood in the data's units, given any covariates."""
        return self._core.maximum.loglik + self._core.problem.log_jacobian

    @property
    def converged(self) -> bool:
        """Whether the maximum is an interior one. Where there is none at all, `fiml` raises."""
        return self._core.maximum.curvature is not None

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per mean, SD and correlation: estimate, se, lower, upper, fmi, identified, type.

        Intervals are symmetric in Fisher's z for correlations and in the log for SDs. `fmi` is the
        fraction of missing information.
        """
        return self._core.headline(prob).assign(type=self._type_labels())

    def estimate(self, target: Target, prob: float = 0.95) -> pd.Series:
        """The estimate of a target, with its delta-method standard error and interval."""
        table = self._core.describe(require_target(target), prob).drop(columns="identified")
        return table.iloc[0].rename(target.label)

    def printout(self, prob: float = 0.95) -> "Iterable[Block]":
        from bayes_missing.present.printouts.estimates import fiml_printout

        return fiml_printout(self, prob)

    def regress(self, formula: str, prob: float = 0.95) -> Regression:
        """A linear regression such as ``"y ~ x + z"``, with the other columns as auxiliaries."""
        return regress(
            formula,
            self._core.moments,
            lambda function, offsets, scales: describe_estimates(
                *self._core.measure(function), prob, scales, offsets
            ),
        )


@one_blas_thread
def fiml(
    data: Data,
    columns: Sequence[Hashable] | None = None,
    *,
    mechanism: Mechanism | Sequence[Mechanism] | None = None,
    types: Mapping[Hashable, ColumnType] | None = None,
    covariates: Sequence[Hashable] | None = None,
) -> FIML:
    """Estimate means, SDs and correlations by full-information maximum likelihood.

    Parameters
    ----------
    data, columns, mechanism, types, covariates
        As in `fit`, except that a slope or delta takes no prior.

    Returns
    -------
    FIML

    Raises
    ------
    DataError
        If the input cannot be analysed, or the likelihood has no maximum.
    """
    require_values(as_mechanisms(mechanism))
    problem = prepare(data, columns, mechanism, types, covariates)
    with progress("Maximising the likelihood"):
        core = estimate(problem, explore(problem))
    result = FIML(core, tuple(cautions.for_estimate(core)))
    announce(result.warnings)
    return result
