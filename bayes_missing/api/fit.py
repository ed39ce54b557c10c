"""`fit`: the posterior of the means, SDs and correlations."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_missing.api.patterns import Patterns, describe_gaps
from bayes_missing.api.regression import Regression, regress
from bayes_missing.api.result import Result
from bayes_missing.arguments import as_names
from bayes_missing.assumptions import ColumnType, Mechanism, Prior
from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.bayes.settings import Sampler
from bayes_missing.checks import cautions, predictive
from bayes_missing.checks.cloud import cloud
from bayes_missing.checks.replicates import predictive_groups
from bayes_missing.classical import comparison
from bayes_missing.errors import announce
from bayes_missing.inference import imputation
from bayes_missing.inference.inference_data import DRAWS, inference_data
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood, estimate_or_reason
from bayes_missing.inference.posterior import Posterior, posterior, settle_sampler, settle_seed
from bayes_missing.ml.exploration import explore
from bayes_missing.model.mechanisms import as_mechanisms, require_values
from bayes_missing.model.moments import headline
from bayes_missing.model.preparation import prepare
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import one_blas_thread
from bayes_missing.table.table import Data
from bayes_missing.targets.target import Target, require_target
from bayes_missing.wording import require_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from bayes_missing.api.sensitivity import Sensitivity
    from bayes_missing.present.blocks import Block


class Fit(Result[Posterior]):
    """A posterior sample, as `fit` returns it.

    Where the data do not determine a number, its mean and median are NaN; its draws and its
    interval, which then reflect the prior, stay.

    Attributes
    ----------
    warnings : tuple of Warning
    """

    @property
    def prior(self) -> Prior:
        """The prior."""
        return self._core.prior

    @property
    def sampler(self) -> Sampler:
        """The sampler settings asked for."""
        return self._core.sampler

    @property
    def seed(self) -> int:
        """The seed that repeats this fit; a fresh one if none was given."""
        return self._core.seed

    @property
    def diagnostics(self) -> Diagnostics:
        """Whether the sampler converged (`.ok`), and what failed in plain words."""
        return self._core.run.diagnostics

    @cached_property
    def idata(self) -> "DataTree":
        """The draws for ArviZ: `mean`, `sd` (feature) and `corr` (feature, other)."""
        return inference_data(self._core)

    @property
    def mean(self) -> pd.Series:
        """The posterior median of each column's mean."""
        return self._by_column("median", 0, "mean")

    @property
    def sd(self) -> pd.Series:
        """The posterior median of each column's SD."""
        return self._by_column("median", 1, "sd")

    @property
    def corr(self) -> pd.DataFrame:
        """The posterior median of each correlation."""
        return self._by_pair("median", 1.0)

    @cached_property
    def _ess_and_rhat(self) -> np.ndarray:
        return ess_and_rhat(headline(self._core.moments))

    @cached_property
    def _ml(self) -> MaximumLikelihood | str:
        return estimate_or_reason(self._core.problem, self._core.exploration)

    @cached_property
    def _check(self) -> predictive.ModelCheck:
        with progress("Checking the model"):
            return predictive.check_model(self._core)

    def _finish_reading(self) -> None:
        self.compare("mean")  # FIML's shift too

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per mean, SD and correlation.

        The columns are mean, sd, median, lower, upper, ess_bulk, ess_tail, r_hat, identified
        and type.
        """
        table = self._core.headline(prob)
        identified = table.pop("identified")
        table[["ess_bulk", "ess_tail", "r_hat"]] = self._ess_and_rhat
        return table.assign(identified=identified, type=self._type_labels())

    def compare(
        self, kind: str = "corr", *, also: Sequence[str] | str = (), prob: float = 0.95
    ) -> pd.DataFrame:
        """Listwise deletion, pairwise deletion, FIML and the posterior, side by side.

        Parameters
        ----------
        kind : {"corr", "mean"}
            A row per pair, or per column.
        also : "all" or list
            Further methods: "multiple_imputation", "mean_imputation", "thorndike" and
            "pearson_lawley". The last two take the complete columns as those that selected.
        prob : float

        Returns
        -------
        DataFrame
            n_pairs, listwise, pairwise, fiml, fiml_se, median, lower, upper, fmi, and a `note`
            that says why a number is absent or why the methods differ.
        """
        return comparison.compare(self._core, self._ml, kind, also, prob)

    def draws(self, target: Target) -> np.ndarray:
        """The posterior draws of a target, as (chain, draw)."""
        moments = self._core.moments
        return require_target(target).evaluate(moments) + target.offset(moments)

    def estimate(self, target: Target, prob: float = 0.95) -> pd.Series:
        """The posterior mean, sd, median and interval of a target."""
        return self._core.describe_target(require_target(target), prob)

    def regress(self, formula: str, prob: float = 0.95) -> Regression:
        """A linear regression such as ``"y ~ x + z"``, with the other columns as auxiliaries.

        `estimate` is the posterior median and `se` the posterior SD.
        """
        names = {"median": "estimate", "sd": "se"}
        return regress(
            formula,
            self._core.moments,
            lambda function, offsets, _: self._core.describe(function, prob, offsets).rename(
                columns=names
            ),
        )

    def missing(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per missing cell: row, column, mean, sd, lower and upper, under the mechanism."""
        return imputation.describe_missing(self._core, prob)

    def impute(self, m: int = 20, seed: int | None = None) -> list[pd.DataFrame]:
        """`m` copies of the input with the gaps of the modelled columns filled.

        Every row, column, index label and observed value is unchanged. An integer column with
        gaps becomes a float one. By default the seed is the fit's.
        """
        return imputation.impute(self._core, m, self.seed if seed is None else settle_seed(seed))

    def check(self) -> pd.DataFrame:
        """A row per column: observed against imputed values, and whether it is far from normal.

        `skew` and `kurtosis` (excess) are those of the observed cells' residuals given the rest
        of the row, each with a two-sided posterior predictive p-value.
        """
        return self._check.table.copy()

    def prior_sensitivity(
        self, target: Target, priors: Sequence[Prior] | None = None, prob: float = 0.95
    ) -> pd.DataFrame:
        """Refit under other priors: a row per prior, this fit's first.

        By default `eta`, `sd_scale` and `mean_scale` each go down and up. `change` is the move of
        the median in this fit's posterior SDs.
        """
        core, own = self._core, self.prior
        if priors is None:
            factors = {"eta": (0.5, 4), "sd_scale": (0.4, 4), "mean_scale": (0.1, 10)}
            priors = [
                replace(own, **{name: getattr(own, name) * factor})
                for name in factors
                for factor in factors[name]
            ]
        rows: list[dict[Any, Any]] = []
        with progress("Fitting under other priors", len(priors) + 1) as advance:
            for prior in (own, *priors):
                other = core
                if rows:
                    other = posterior(
                        core.problem, core.exploration, prior, core.sampler, core.seed
                    )
                found = other.describe_target(require_target(target), prob)
                rows.append(
                    {**vars(other.prior), **found.to_dict(), "ok": other.run.diagnostics.ok}
                )
                advance()
        table = pd.DataFrame(rows)
        table.insert(8, "change", (table["median"] - table["median"][0]) / table["sd"][0])
        return table

    def log_likelihood(self) -> "DataTree":
        """Add each row's observed-data log-likelihood to `idata` and return it, for `az.loo`.

        After `posterior_predictive`, which needs that group for itself, it returns a copy.
        """
        import xarray as xr

        idata = self.idata
        if "log_likelihood" in idata.children:
            if "row" in idata["log_likelihood"].dims:
                return idata
            idata = idata.copy()
        rows, values = predictive.pointwise_loglik(self._core)
        coords = {name: idata["posterior"][name].values for name in DRAWS} | {"row": rows}
        idata["log_likelihood"] = xr.Dataset({"y": ((*DRAWS, "row"), values)}, coords)
        return idata

    def posterior_predictive(self, columns: Sequence[Hashable] | None = None) -> "DataTree":
        """Add what `az.plot_ppc_dist` and `az.loo_pit` need to `idata`, and return it.

        The groups `observed_data`, `posterior_predictive` and `log_likelihood` each get a variable
        per column, or per one of `columns`. It holds that column's observed cells, their
        replicates given the rest of the row, and their log density given it.
        """
        names = self.columns if columns is None else list(dict.fromkeys(as_names(columns)))
        require_columns(self.columns, names, "Modelled column")
        for name, values in predictive_groups(self._core, names).items():
            self.idata[name] = values
        return self.idata

    def patterns(self) -> Patterns:
        """The gaps in the modelled columns, as `patterns` describes them."""
        return describe_gaps(self._core.problem, self._core.exploration)

    def printout(self, prob: float = 0.95) -> "Iterable[Block]":
        from bayes_missing.present.printouts.estimates import fit_printout

        return fit_printout(self, prob)

    def plot(self, kind: str = "compare", columns: Sequence[Hashable] | None = None) -> "Figure":
        """Draw the fit, and return the figure.

        Parameters
        ----------
        kind : str
            "compare": each posterior correlation beside FIML and the deletion methods; "mean": the
            same for the means; "matrix": the correlation matrix with its uncertainty; "forest";
            "trace"; "ppc": the predictive check; "imputed": observed against imputed values;
            "scatter": two columns with imputed points, and the ellipses before and after selection.
        columns : list, optional
            The columns to show.
        """
        from bayes_missing.present.plots import plot_fit

        return plot_fit(self, kind, columns, lambda: self._check, partial(cloud, self._core))

    def report(
        self, path: str | os.PathLike[str], sensitivity: "Sensitivity | Sequence[Sensitivity]" = ()
    ) -> Path:
        """Write one self-contained HTML page, with no rows of the data, and return its path."""
        from bayes_missing.present.report import write_report

        return write_report(self, path, sensitivity, self.source)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the fit, with its data, to one netCDF file that `load` and ArviZ both open."""
        from bayes_missing.api.load import save

        return save(self, path)


@one_blas_thread
def fit(
    data: Data,
    columns: Sequence[Hashable] | None = None,
    *,
    prior: Prior | None = None,
    mechanism: Mechanism | Sequence[Mechanism] | None = None,
    types: Mapping[Hashable, ColumnType] | None = None,
    covariates: Sequence[Hashable] | None = None,
    sampler: Sampler | None = None,
    seed: int | None = None,
    log_likelihood: bool = False,
) -> Fit:
    """Sample the posterior of the means, SDs and correlations of a table with gaps.

    Parameters
    ----------
    data : DataFrame or path
    columns : list, optional
        The columns to model. By default the numeric ones.
    prior : Prior, optional
    mechanism : MAR, Selection, Shift or a list of them, optional
        Why values are missing. By default at random.
    types : dict, optional
        `Binary`, `Ordinal`, `Censored` or `Truncated`, for columns that are not plain continuous.
    covariates : list, optional
        Complete columns, numeric or categorical, to condition on without assuming them normal.
    sampler : Sampler, optional
    seed : int, optional
        Fixes every random number.
    log_likelihood : bool
        Whether to put each row's log-likelihood in `idata`, for `az.loo`.

    Returns
    -------
    Fit

    Raises
    ------
    DataError
        If the input cannot be analysed.
    """
    require_values(as_mechanisms(mechanism))
    problem = prepare(data, columns, mechanism, types, covariates)
    if log_likelihood:
        predictive.pointwise_rows(problem, settle_sampler(sampler))  # refuses before sampling
    with progress("Exploring the likelihood"):
        explored = explore(problem)
    core = posterior(problem, explored, prior, sampler, seed)
    result = Fit(core, tuple(cautions.for_posterior(core)))
    announce(result.warnings)
    if log_likelihood:
        result.log_likelihood()
    return result
