"""The means and correlations that a figure shows, each with its label."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import pandas as pd

from bayes_missing.assumptions import Binary, Ordinal
from bayes_missing.present.plots.canvas import literal
from bayes_missing.targets.target import Corr, Mean

if TYPE_CHECKING:
    from bayes_missing.api.fit import Fit


def is_latent(fit: "Fit", *names: Hashable) -> bool:
    return any(isinstance(fit.types.get(name), Ordinal) for name in names)


def means(fit: "Fit", names: Sequence[Hashable], table: pd.DataFrame) -> pd.DataFrame:
    """Of a `table` with a row per column, those of `names`, with a `target` and a `label`."""
    words = {Binary: "Rate", Ordinal: "Mean score"}
    labels = [
        f"{words.get(type(fit.types.get(name)), 'Mean')} of {literal(name, 24)}"  # type: ignore[arg-type]
        for name in names
    ]
    rows = table.iloc[[fit.columns.index(name) for name in names]].reset_index(drop=True)
    return rows.assign(target=pd.Series(map(Mean, names)), label=labels)


def pairs(fit: "Fit", names: Sequence[Hashable], table: pd.DataFrame) -> pd.DataFrame:
    """The same, of a `table` with a row per pair."""
    every, wanted = list(combinations(fit.columns, 2)), set(names)
    chosen = {k: pair for k, pair in enumerate(every) if wanted.issuperset(pair)}
    labels = [
        f"{literal(a, 24)} and {literal(b, 24)}{' (latent)' * is_latent(fit, a, b)}"
        for a, b in chosen.values()
    ]
    rows = table.iloc[list(chosen)].reset_index(drop=True)
    return rows.assign(target=pd.Series(Corr(*pair) for pair in chosen.values()), label=labels)


def flagged(table: pd.DataFrame) -> pd.Series:
    """The labels, marked where the data do not determine the number."""
    return table["label"].mask(table["median"].isna(), table["label"] + " (not identified)")


def covariate_note(fit: "Fit") -> str:
    return "Estimates are marginal, not given the covariates." * bool(fit.covariates)
