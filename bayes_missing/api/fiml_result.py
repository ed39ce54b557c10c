"""`FIML`: a maximum-likelihood fit, and its tables."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_missing.api.result import Result
from bayes_missing.arguments import as_positions
from bayes_missing.errors import DataError
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.summaries import is_determined
from bayes_missing.model.labels import column_index
from bayes_missing.targets.quantities import covariances
from bayes_missing.targets.target import Target

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_missing.present.blocks import Block


class FIML(Result[Estimated]):
    """A maximum-likelihood fit, as `fiml` returns it.

    Variances have the divisor n. A number that the data do not determine is NaN.

    Attributes
    ----------
    warnings : tuple of Warning
    """

    @property
    def _errors(self) -> np.ndarray:
        return self._core.table(self._core.defaults, 0.95)["se"].to_numpy()

    @property
    def mean(self) -> pd.Series:
        """The mean of each column."""
        return self._by_column(self._core.point_estimates(), "means", "mean")

    @property
    def mean_se(self) -> pd.Series:
        """Standard errors of the means."""
        return self._by_column(self._errors, "means", "mean_se")

    @property
    def sd(self) -> pd.Series:
        """The SD of each column."""
        return self._by_column(self._core.point_estimates(), "sds", "sd")

    @property
    def sd_se(self) -> pd.Series:
        """Standard errors of the SDs."""
        return self._by_column(self._errors, "sds", "sd_se")

    @property
    def corr(self) -> pd.DataFrame:
        """The correlation matrix."""
        return self._by_pair(self._core.point_estimates(), 1.0)

    @property
    def corr_se(self) -> pd.DataFrame:
        """Standard errors of the correlations, on their own scale."""
        return self._by_pair(self._errors, 0.0)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance matrix; for a binary or ordinal column, that of its latent variable."""
        p, names = len(self.columns), column_index(self.columns)
        ties = self._core.at_ties(covariances(p))
        variance = ties[0, :: p + 1]
        known = is_determined(ties, np.sqrt(np.outer(variance, variance).ravel() / self.n))
        return pd.DataFrame(np.where(known, ties[0], np.nan).reshape(p, p), names, names)

    @property
    def widening(self) -> pd.Series:
        """For each mean, SD and correlation: its interval's width over the model's own."""
        labels = column_index(self._core.defaults.labels)
        return pd.Series(self._core.default_ratios, labels, copy=True, name="widening")

    @property
    def loglik(self) -> float:
        """The observed-data log-likelihood in the data's units, given any covariates."""
        return self._core.loglik

    @property
    def converged(self) -> bool:
        """False if the maximum is on a boundary, as when a between variance is 0.

        Where there is no maximum at all, `fiml` raises.
        """
        return self._core.is_interior

    def summary(self, prob: float = 0.95, *, rows: Sequence[int] | None = None) -> pd.DataFrame:
        """A row per mean, SD and correlation: estimate, se, lower, upper, fmi, identified, type.

        Intervals are symmetric in Fisher's z for correlations and in the log for SDs. `fmi` is the
        fraction of missing information. `rows` picks some by position, which with over 50 columns
        is far quicker than all.
        """
        types = pd.Series(self._type_labels())
        kept = np.array(as_positions(rows, len(types)), int)
        return self._core.summary_of(kept, prob).assign(type=types.array[kept])

    def _estimate(self, target: Target, prob: float) -> pd.Series:
        return self._core.summarise(target, prob)

    def plot(self, kind: str = "paths") -> "Figure":
        """With `model=`, draw its path diagram, and return the figure."""
        from bayes_missing.present.structural.diagram import plot_paths

        if kind != "paths":
            raise DataError(f'FIML has only the plot "paths". For {kind!r}, use bm.fit.')
        return plot_paths(self)

    def printout(self, prob: float = 0.95) -> "Iterable[Block]":
        from bayes_missing.present.printouts.estimates import fiml_printout

        return fiml_printout(self, prob)
