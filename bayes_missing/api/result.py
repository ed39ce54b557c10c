"""What the results of FIML and of the posterior have in common."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, overload

import numpy as np
import pandas as pd

from bayes_missing.api.descriptives import descriptives
from bayes_missing.api.levels import Level, by_level, level_parameters
from bayes_missing.api.printable import Printable
from bayes_missing.api.regression import Regression, regress
from bayes_missing.api.structural import StructuralMethods
from bayes_missing.assumptions import MAR
from bayes_missing.checks import gaps
from bayes_missing.engines.choice import engine_for
from bayes_missing.engines.engine import Engine
from bayes_missing.errors import DataError, NotInModelError
from bayes_missing.groups.split import of_group
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.model.column_type import ColumnType, type_of
from bayes_missing.model.labels import column_index, square
from bayes_missing.model.mechanism import Mechanism
from bayes_missing.model.scale import Scale
from bayes_missing.model.spec import Robust, Spec
from bayes_missing.multilevel.quantities import LEVELS, iccs
from bayes_missing.table.clusters import Clusters
from bayes_missing.table.sampling_design import SamplingDesign
from bayes_missing.targets import Coef
from bayes_missing.targets.coef import regression_in
from bayes_missing.targets.quantities import of_parameters, sections
from bayes_missing.targets.target import Target, require_target


@dataclass(frozen=True, eq=False, repr=False)
class Result[Core: (Estimated, Fitted)](StructuralMethods, Printable):
    _core: Core
    warnings: tuple[Warning, ...]

    @property
    def _engine(self) -> Engine:
        return engine_for(self.spec)

    @property
    def spec(self) -> Spec:
        """The whole model. ``bm.fit(other_data, **fit.spec.arguments())`` fits it again."""
        return self._core.problem.spec

    @property
    def columns(self) -> list[Hashable]:
        """The modelled columns."""
        return list(self._core.problem.columns)

    @property
    def numeric_columns(self) -> list[Hashable]:
        """Those that have a mean, an SD and correlations, which is all but the nominal ones."""
        blank = self._core.blank
        return list(blank.names[: blank.p])

    @property
    def n(self) -> int:
        """The number of rows that inform the fit."""
        return self._core.problem.n

    @property
    def n_rows(self) -> int:
        """The number of rows, those with nothing observed included."""
        return self._core.problem.rows

    @property
    def n_observed(self) -> pd.Series:
        """The number of observed values in each modelled column."""
        counts = self._core.problem.recorded_counts
        return pd.Series(counts, column_index(self.columns), name="n_observed")

    @property
    def data(self) -> pd.DataFrame:
        """The table that was fitted. Data that were read in pieces are not kept."""
        return self._core.problem.table.frame.copy(deep=False)

    @property
    def mechanism(self) -> tuple[Mechanism, ...]:
        """The assumed mechanisms, with their defaults filled in."""
        return self._core.problem.mechanisms or (MAR(),)

    @property
    def types(self) -> dict[Hashable, ColumnType]:
        """The type of each column that is not plain continuous."""
        return dict(self._core.problem.types)

    @property
    def readings(self) -> dict[Hashable, ColumnType]:
        """The `types` as the estimates read them: a discrete one here is a latent variable."""
        return dict(self._core.blank.types)

    @property
    def robust(self) -> Robust:
        """How the intervals allow for the data's shape: "auto", True or False."""
        return self.spec.robust

    @cached_property
    def _correction(self) -> pd.DataFrame:
        return self._engine.correction(self._core)

    @property
    def correction(self) -> pd.DataFrame:
        """What `robust="auto"` does about a model that misfits the rows like those with gaps.

        It has a row per mean, SD and correlation or, with an `outcome`, per coefficient. `model`
        is the model's own estimate, `corrected` is the one that `bm.fit` reports, and `in_se` is
        the move in standard errors. FIML reports `model`.
        """
        return self._correction.copy()

    @property
    def source(self) -> Path | None:
        """The file that the data came from, if `data` was a path."""
        return self._core.problem.table.source

    @property
    def has_rows(self) -> bool:
        """False if the data were read in pieces, of which only statistics are kept."""
        return self._core.problem.table.has_rows

    @property
    def covariates(self) -> list[Hashable]:
        """The columns conditioned on. Means, SDs and correlations are marginal over them."""
        return list(dict.fromkeys(self._core.problem.covariates.owners))

    @property
    def scales(self) -> dict[Hashable, Scale]:
        """Each scale, with its range filled in."""
        return dict(self.spec.scales)

    @property
    def design(self) -> SamplingDesign | None:
        """The sampling design, with its degrees of freedom `df`; None without one."""
        return self._core.problem.design

    @cached_property
    def _groups(self) -> dict[Hashable, Self]:
        labelled = zip(self._core.problem.group_rows, self._core.by_group, strict=True)
        return {label: type(self)(part, of_group(label, self.warnings)) for label, part in labelled}

    @property
    def groups(self) -> dict[Hashable, Self]:
        """With `group=`, each group's own result, by its level. Otherwise empty."""
        return dict(self._groups)

    def by_group(self, prob: float = 0.95) -> pd.DataFrame:
        """The groups' `estimates` in one table, with a row for each quantity and group.

        With `multilevel=` it also has each level's, and with `outcome=` the coefficients.
        """
        if not self._groups:
            raise NotInModelError("This result has no groups. Fit with `group=`.")
        table = self._stacked(lambda result: result._of_one_group(prob).rename_axis("quantity"))  # noqa: SLF001
        order = pd.factorize(table.index.get_level_values("quantity"))[0]
        return table.swaplevel().iloc[np.argsort(order, kind="stable")]

    def _of_one_group(self, prob: float) -> pd.DataFrame:
        if self._core.blank.parameters or self._core.blank.levels:
            return self.parameters(prob)[COLUMNS]
        return self.estimates(prob)

    def _stacked(self, table: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        tables = {label: table(result) for label, result in self._groups.items()}
        return pd.concat(tables, names=["group"])

    @property
    def _clusters(self) -> Clusters:
        if self.spec.multilevel is None:
            raise NotInModelError("This result has one level. Fit with `multilevel=`.")
        return self._core.problem.clusters

    @cached_property
    def _levels(self) -> dict[str, Level]:
        self._clusters  # noqa: B018  # it refuses a result of one level
        return {name: Level(self._core, name) for name in LEVELS}

    @property
    def within(self) -> Level:
        """With `multilevel=`, how the rows of a cluster differ from each other."""
        return self._levels["within"]

    @property
    def between(self) -> Level:
        """With `multilevel=`, how the clusters differ, free of their means' sampling error."""
        return self._levels["between"]

    @property
    def n_clusters(self) -> int:
        """With `multilevel=`, the number of clusters that inform the fit."""
        return self._clusters.n

    @property
    def cluster_columns(self) -> list[Hashable]:
        """With `multilevel=`, the columns that never vary within a cluster."""
        return self._clusters.own_columns

    @property
    def icc(self) -> pd.Series:
        """With `multilevel=`, the share of each column's variance that lies between clusters."""
        names, inner = self.numeric_columns, self.within.columns
        values = np.ones(len(names))
        estimates = self._core.table(iccs(self._core.blank), 0.95)["estimate"]
        values[[names.index(name) for name in inner]] = estimates
        return pd.Series(values, column_index(names), name="icc")

    def by_level(self, prob: float = 0.95) -> pd.DataFrame:
        """With `multilevel=`, a row for each ICC, and for each level's SDs and correlations."""
        self._clusters  # noqa: B018  # it refuses a result of one level
        return by_level(self._core, prob)

    def parameters(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each named parameter: estimate, se, df, lower, upper and p.

        They are the model's own, such as an outcome's coefficients, or else each mean, SD and
        correlation. `Param` makes a target of one. With groups, the rows are (group, term). `p` is
        two-sided, for a value of 0, and NaN for what cannot be 0. A `model` adds `standardized`.
        """
        core = self._core
        if self.spec.model:
            return self._structural_parameters(prob)
        if core.by_group:
            return self._stacked(lambda result: result.parameters(prob))
        if core.blank.parameters:
            table = core.tested(of_parameters(core.blank, list(core.blank.parameters)), prob)
        else:
            table = core.tested(core.defaults, prob)
            if core.blank.levels:
                table = pd.concat([table, level_parameters(core, prob)])
        return table.rename_axis("term")

    @overload
    def estimate(self, target: Target, prob: float = ...) -> pd.Series: ...
    @overload
    def estimate(self, target: Sequence[Target], prob: float = ...) -> pd.DataFrame: ...
    def estimate(
        self, target: Target | Sequence[Target], prob: float = 0.95
    ) -> pd.Series | pd.DataFrame:
        """Estimate a target, or a list of them in a row each.

        A posterior gives its mean, sd, median, lower and upper. FIML gives its estimate, se, lower
        and upper, by the delta method.
        """
        if not isinstance(target, list | tuple):
            return self._labelled_estimate(require_target(target), prob)
        if not target:
            raise DataError("The list of targets is empty.")
        return pd.DataFrame([self._labelled_estimate(require_target(one), prob) for one in target])

    def _labelled_estimate(self, target: Target, prob: float) -> pd.Series:
        answer = self._estimate(target, prob)
        if self.spec.factored_part and regression_in(target):
            return answer  # in an outcome model's formula, a term's name gives its category
        return answer.rename(f"{answer.name}{target.coding(self.types)}")

    @abstractmethod
    def _estimate(self, target: Target, prob: float) -> pd.Series: ...

    @property
    def bounds(self) -> pd.DataFrame:
        """The worst cases for the mean of each binary or ordinal column, whatever the mechanism."""
        return gaps.rate_bounds(self._core.problem)

    @cached_property
    def _shifts(self) -> np.ndarray:
        return self._engine.selection_shifts(self._core)

    @property
    def selection(self) -> pd.DataFrame:
        """A row per selected column: its `slope`, Heckman's `rho`, and their uncertainty.

        `shift` is what the slope means: how far the missing values lie on average from their
        MAR prediction, in the column's units. It takes a second fit, under MAR, on first use.
        """
        return self.selection_summary()

    @property
    def selection_terms(self) -> pd.DataFrame:
        """A row per selected column and term, per unit of the term.

        `estimate` is a or g of `Selection`'s equation. `gamma` is the coefficient in Heckman's
        form, where the selected column itself is integrated out.
        """
        return self.selection_terms_summary()

    def selection_summary(self, prob: float = 0.95, *, shift: bool = True) -> pd.DataFrame:
        """`selection` with intervals of any probability. Without `shift`, nothing is refitted."""
        if self._groups:
            return self._stacked(lambda result: result.selection_summary(prob, shift=shift))
        table = self._engine.selection_slopes(self._core, prob)
        return table.assign(shift=self._shifts) if shift else table

    def selection_terms_summary(self, prob: float = 0.95) -> pd.DataFrame:
        """`selection_terms` with intervals of any probability."""
        if self._groups:
            return self._stacked(lambda result: result.selection_terms_summary(prob))
        return self._engine.selection_terms(self._core, prob)

    def estimates(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per mean, SD and correlation, under the same names for FIML and the posterior.

        The columns are estimate, se, lower, upper, identified and type. Of a posterior,
        `estimate` is the median and `se` the SD.
        """
        table = self._core.table(self._core.defaults, prob)[[*COLUMNS, "identified"]]
        return table.assign(type=self._type_labels())

    def is_latent(self, target: Target) -> bool:
        """Whether a target involves a binary or ordinal column, and so its latent variable."""
        if any(isinstance(term, Coef) for term in target.terms) and self.spec.factored_part:
            return False
        moments = self._core.blank
        latent = {name for name, kind in moments.types.items() if kind.is_discrete}
        latent -= set(target.indicators_in(moments))
        return any(moments.names[k] in latent for k in target.positions_in(moments))

    def __getstate__(self) -> object:
        # A shift reads scanned data again on first use, and a copy has no access to them.
        if self._core.problem.shifts and not self.has_rows:
            self._finish_reading()
        return super().__getstate__()

    def _finish_reading(self) -> None:
        self.estimates()

    def regress(
        self,
        formula: str | None = None,
        prob: float = 0.95,
        *,
        standardize: bool = False,
        group: Hashable | None = None,
        level: str | None = None,
    ) -> Regression:
        """A regression such as ``"y ~ x + z"``, with the other columns as auxiliaries.

        It is linear, or a probit for a binary or ordinal outcome. A predictor with two categories
        enters as 0 and 1. Of a posterior, `estimate` is the median and `se` the SD.

        A fit with an `outcome` gives that regression, beside the complete cases', and needs no
        formula. One with a nominal column is sampled again, with the formula as its outcome.

        With `standardize`, each slope is in SDs of the outcome per SD of its term, and there is no
        intercept. The intervals allow for the uncertainty of those SDs.

        As in a target, `group` takes one group of a fit with `group=`, and `level`, "within" or
        "between", one level of a fit with `multilevel=`.
        """
        self._core.blank.part(group, level)  # refuses what the fit does not have
        if group is not None:
            return self.groups[group].regress(formula, prob, standardize=standardize, level=level)
        if formula is None and self.spec.outcome is None:
            raise DataError('This fit has no `outcome`, so give a formula, such as "y ~ x + z".')
        return self._regress(formula, prob, standardize, level)

    def _regress(
        self, formula: str | None, prob: float, standardize: bool, level: str | None
    ) -> Regression:
        assert formula is not None
        return regress(self._core, formula, prob, standardize=standardize, level=level)

    def descriptives(self, columns: Sequence[Hashable] | None = None) -> pd.DataFrame:
        """The table of means, SDs and correlations for a paper, with each scale's alpha.

        By default it has the scales, and the modelled columns that are not their items.
        """
        return descriptives(self._core, columns)

    def _by_column(self, values: np.ndarray, section: str, name: str) -> pd.Series:
        """From `values` of the default quantities, those of the "means" or the "sds"."""
        names = self.numeric_columns
        at = getattr(sections(len(names)), section)
        return pd.Series(values[at], column_index(names), name=name, copy=True)

    def _by_pair(self, values: np.ndarray, diagonal: float) -> pd.DataFrame:
        names = self.numeric_columns
        return square(values[sections(len(names)).pairs], names, diagonal)

    def _type_labels(self) -> list[str]:
        """For the rows of a summary: each column's type, and each correlation's kind."""
        names, types, readings = self.numeric_columns, self.types, self.readings
        kinds = [type_of(types, name).key for name in names]
        latent = [type_of(readings, name).is_discrete for name in names]
        pairs = [
            "latent" if first or second else "pearson"
            for k, first in enumerate(latent)
            for second in latent[k + 1 :]
        ]
        return kinds * 2 + pairs
