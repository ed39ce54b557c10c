"""The two levels of a fit with `multilevel=`."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_missing.api.printable import Printable
from bayes_missing.api.regression import Regression, regress
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.model.labels import column_index, square
from bayes_missing.multilevel.quantities import LEVELS, iccs, sds_and_correlations

if TYPE_CHECKING:
    from bayes_missing.present.blocks import Block

type Core = Estimated | Fitted


@dataclass(frozen=True, eq=False, repr=False)
class Level(Printable):
    """The SDs and correlations within clusters, or those between them.

    Of a posterior, each estimate is the median and each standard error the SD. For a binary or
    ordinal column they are those of its latent variable, whose total SD is 1.

    Attributes
    ----------
    name : {"within", "between"}
    """

    _core: Core
    name: str

    @property
    def columns(self) -> list[Hashable]:
        """The columns that vary at this level."""
        level = self._core.blank.part(level=self.name)
        return list(level.names[: level.p])

    def estimates(self, prob: float = 0.95) -> pd.DataFrame:
        """A row per SD and correlation: estimate, se, lower and upper."""
        return self._core.table(sds_and_correlations(self._core.blank, self.name), prob)[COLUMNS]

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.estimates()

    def _by_column(self, part: str, name: str) -> pd.Series:
        values = self._table[part].to_numpy()[: len(self.columns)]
        return pd.Series(values, column_index(self.columns), name=name, copy=True)

    def _by_pair(self, part: str, diagonal: float) -> pd.DataFrame:
        return square(self._table[part].to_numpy()[len(self.columns) :], self.columns, diagonal)

    @property
    def sd(self) -> pd.Series:
        """The SD of each column at this level."""
        return self._by_column("estimate", "sd")

    @property
    def sd_se(self) -> pd.Series:
        """Standard errors of the SDs."""
        return self._by_column("se", "sd_se")

    @property
    def corr(self) -> pd.DataFrame:
        """The correlation matrix at this level."""
        return self._by_pair("estimate", 1.0)

    @property
    def corr_se(self) -> pd.DataFrame:
        """Standard errors of the correlations, on their own scale."""
        return self._by_pair("se", 0.0)

    def regress(self, formula: str, prob: float = 0.95, **options: Any) -> Regression:
        """A regression at this level, with the options of the result's own `regress`."""
        return regress(self._core, formula, prob, level=self.name, **options)

    def printout(self, prob: float = 0.95) -> "Iterable[Block]":
        from bayes_missing.present.printouts.levels import level_printout

        return level_printout(self.name, self.estimates(prob), prob)


def by_level(core: Core, prob: float) -> pd.DataFrame:
    tables = {"both": core.table(iccs(core.blank), prob)[COLUMNS]}
    tables |= {level: Level(core, level).estimates(prob) for level in LEVELS}
    return pd.concat(tables, names=["level", "quantity"])


def level_parameters(core: Core, prob: float) -> pd.DataFrame:
    """Tabulate the rows of `by_level` under names such as "within sd[x]"."""
    tables = [core.tested(iccs(core.blank), prob)]
    for level in LEVELS:
        table = core.tested(sds_and_correlations(core.blank, level), prob)
        tables.append(table.add_prefix(f"{level} ", axis=0))
    return pd.concat(tables)
