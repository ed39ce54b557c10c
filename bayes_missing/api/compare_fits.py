"""`compare_fits`: the same quantities under several assumptions."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bayes_missing.api.fiml import FIML
from bayes_missing.api.fit import Fit
from bayes_missing.api.printable import Printable
from bayes_missing.errors import DataError
from bayes_missing.model.moments import headline_labels
from bayes_missing.targets.target import Corr, Mean, Target, require_target

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_missing.present.blocks import Block


COLUMNS = ["median", "sd", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class FitComparison(Printable):
    """Several fits side by side, as `compare_fits` returns them.

    Attributes
    ----------
    table : DataFrame
        A row per quantity and fit: median, sd, lower and upper (for a FIML fit, the estimate and
        its standard error), and the `type` of the column or correlation in that fit.
    prob : float
    warnings : tuple of Warning
        Those of every fit, each led by the fit's name.
    """

    table: pd.DataFrame
    prob: float
    warnings: tuple[Warning, ...]

    def printout(self) -> "Iterable[Block]":
        from bayes_missing.present.printouts.fits import fits_printout

        return fits_printout(self)

    def plot(self) -> "Figure":
        """A forest plot of the table."""
        from bayes_missing.present.plots import plot_fits

        return plot_fits(self)


def compare_fits(
    fits: Mapping[Hashable, Fit | FIML],
    target: Target | Sequence[Target] | None = None,
    *,
    prob: float = 0.95,
) -> FitComparison:
    """Put several fits in one table, such as ``{"MAR": a, "selection": b}``.

    Parameters
    ----------
    fits : dict
        Results of `fit` or `fiml`, by name.
    target : Mean, Corr, Coef or a list of them, optional
        By default every mean and correlation of the columns that all the fits model.
    prob : float

    Returns
    -------
    FitComparison
    """
    named = fits.items() if isinstance(fits, Mapping) else ()
    if not named or not all(isinstance(each, Fit | FIML) for _, each in named):
        raise DataError('compare_fits takes fits by name, such as {"MAR": a, "shift": b}.')
    first = next(iter(fits.values()))
    shared = [name for name in first.columns if all(name in each.columns for _, each in named)]
    if not shared:
        raise DataError("These fits have no modelled column in common.")
    if target is None:
        labels = [label for k, label in enumerate(headline_labels(shared)) if k // len(shared) != 1]
        tables = [_headline(each, shared, prob).set_axis(labels) for _, each in named]
    else:
        targets = list(map(require_target, target if isinstance(target, Sequence) else [target]))
        tables = [_targets(each, targets, prob) for _, each in named]
    table = pd.concat(tables, keys=list(fits), names=["fit", "quantity"]).swaplevel()
    table = table.iloc[pd.RangeIndex(len(table)).to_numpy().reshape(len(fits), -1).T.ravel()]
    notes = [type(note)(f"{name}: {note}") for name, each in named for note in each.warnings]
    return FitComparison(table, prob, tuple(notes))


def _uniform(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns={"estimate": "median", "se": "sd"})[[*COLUMNS, "type"]]


def _headline(fit: Fit | FIML, shared: list[Hashable], prob: float) -> pd.DataFrame:
    p, places = len(fit.columns), [fit.columns.index(name) for name in shared]
    pairs = [sorted((a, b)) for k, a in enumerate(places) for b in places[k + 1 :]]
    rows = places + [2 * p + a * p - a * (a + 1) // 2 + b - a - 1 for a, b in pairs]
    return _uniform(fit.estimates(prob)).iloc[rows]


def _targets(fit: Fit | FIML, targets: list[Target], prob: float) -> pd.DataFrame:
    kinds = []
    for target in targets:
        latent = fit.is_latent(target)
        plain = "pearson" if isinstance(target, Corr) else "continuous"
        kinds.append(
            ("rate or score" if isinstance(target, Mean) else "latent") if latent else plain
        )
    return _uniform(pd.DataFrame([fit.estimate(each, prob) for each in targets]).assign(type=kinds))
