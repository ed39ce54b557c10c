"""`Imputations`: completed tables, and what can be asked of them."""

import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_missing.api.printable import Printable
from bayes_missing.arguments import as_names
from bayes_missing.errors import announce
from bayes_missing.imputation import imputer
from bayes_missing.imputation.options import ImputationOptions
from bayes_missing.present.imputations.results import Account
from bayes_missing.runtime.seeds import settle_seed
from bayes_missing.wording import require_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_missing.present.blocks import Block


class Imputations(Printable, list[pd.DataFrame]):
    """A list of completed tables, as `impute` returns it.

    Attributes
    ----------
    summary : DataFrame
        A row per imputed column. `cells` counts its filled cells in all the tables, `matched`
        those that drew on a donor, `far` those whose donor was unlike them, and `moved` those
        that were brought back to the limits `least` and `greatest`. `type` is the column's.
    original : DataFrame
        The table with its gaps, and each scale's score wherever its items were all observed.
    columns : list
        The modelled columns.
    seed : int
    warnings : tuple of Warning
    """

    def __init__(self, account: Account) -> None:
        super().__init__(account.imputed.frames)
        self._account = account
        self.summary = account.imputed.summary
        self.original = account.imputed.original
        self.columns = list(account.problem.columns)
        self.seed = account.seed
        self.warnings = account.imputed.warnings

    @property
    def methods(self) -> str:
        """A paragraph for a paper, on how these imputations were made."""
        from bayes_missing.present.imputations.methods import methods_paragraph

        return methods_paragraph(self._account)

    def describe(
        self, columns: Sequence[Hashable] | None = None, *, by: Hashable | None = None
    ) -> pd.DataFrame:
        """A paper's Table 1: mean (SD) or n (%) of each column, averaged over the imputations.

        Parameters
        ----------
        columns : list, optional
            By default those of the model, with each scale in place of its items.
        by : name, optional
            A column whose levels each get a column of the table, beside everyone's.
        """
        from bayes_missing.present.imputations.description import description

        if columns is None:
            spec = self._account.problem.spec
            items = {item for scale in spec.scales.values() for item in scale.items}
            used = {*spec.columns, *spec.covariates, *spec.scales} - items - {by}
            columns = [name for name in self[0] if name in used or name not in self.original]
        return description(self._account, as_names(columns), by)

    def plot(self, columns: Sequence[Hashable] | None = None) -> "Figure":
        """Draw each incomplete column's observed values against its imputed ones."""
        from bayes_missing.present.imputations.plots import plot_imputations

        modelled = self._account.problem.columns
        names = modelled if columns is None else list(dict.fromkeys(as_names(columns)))
        require_columns(modelled, names, "Modelled column")
        return plot_imputations(self._account, names)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the tables under the original, as one file that other programs can pool.

        A .sav has the layout of SPSS, and a .dta that of Stata's ``mi import flong``, each with the
        input's labels. A .csv or .parquet has the columns `.imp` and `.id` of ``mice::as.mids``.
        """
        from bayes_missing.files.statistical_writing import require_stackable
        from bayes_missing.imputation.saving import Stack

        problem, target = self._account.problem, Path(path).expanduser()
        require_stackable(self.original, target)
        stack = Stack(self.original, self, problem.columns, self._account.origin)
        stack.save(target, problem.table.source)
        return target

    def printout(self) -> "Iterable[Block]":
        from bayes_missing.present.imputations.printout import imputations_printout

        return imputations_printout(self._account, self.warnings)


def impute(core: Any, m: int, seed: int | None, **options: Any) -> Imputations:
    """`Fit.impute` for any posterior. It issues its warnings."""
    seed = core.seed if seed is None else settle_seed(seed)
    settings = ImputationOptions(**options)
    imputed = imputer.impute(core, m, seed, settings)
    announce(imputed.warnings)
    return Imputations(Account(imputed, core.problem, settings, seed))
