"""A paper's first table: means and shares by group, averaged over the imputations."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.files.labels import variable_labels
from bayes_missing.present.imputations.results import Account
from bayes_missing.present.numbers import DASH, format_percent
from bayes_missing.wording import counted, quoted, require_columns

MOST_GROUPS = 20
MOST_CATEGORIES = 100


def description(
    account: Account, columns: Sequence[Hashable], by: Hashable | None = None
) -> pd.DataFrame:
    frames, original = account.imputed.frames, account.imputed.original
    require_columns(frames[0], [*columns, *([] if by is None else [by])])
    groups = {"All": np.ones((len(frames), len(original)), bool)}
    if by is not None:
        for level in _categories(account, by, MOST_GROUPS, is_grouping=True) or ():
            groups[f"{by}: {account.label(by, level)}"] = _is_level(frames, by, level)
    weights, labels = account.problem.row_weights, variable_labels(account.problem.table.frame)
    rows = [("N", "", *(f"{members.sum(axis=1).mean():,.0f}" for members in groups.values()), "")]
    for name in columns:
        title, has_value = labels.get(name, str(name)), _has_value(frames, name)
        was_gap = original[name].isna().to_numpy() if name in original else np.False_
        imputed = _count_and_share(has_value & was_gap, has_value, np.ones(len(weights)))
        among = [members & has_value for members in groups.values()]
        if (levels := _categories(account, name, MOST_CATEGORIES)) is None:
            values = np.array([frame[name].to_numpy(float, na_value=0.0) for frame in frames])
            decimals = _decimals(values[has_value])
            cells = (_mean_and_sd(values, members * weights, decimals) for members in among)
            rows.append((title, "mean (SD)", *cells, imputed if name in original else ""))
        for k, level in enumerate(levels or ()):
            is_level = _is_level(frames, name, level)
            cells = (_count_and_share(is_level & members, members, weights) for members in among)
            rows.append((title, account.label(name, level), *cells, "" if k else imputed))
    table = pd.DataFrame(rows, columns=["variable", "level", *groups, "Imputed"])
    table = table.set_index(["variable", "level"])
    notes = [f"Mean (SD) or n (%), averaged over {counted(len(frames), 'imputation')}."]
    if account.problem.is_weighted:
        notes.append("Means, SDs and the categories' percentages are weighted; counts are not.")
    table.attrs["notes"] = tuple(notes)
    return table


def _categories(
    account: Account, name: Hashable, most: int, *, is_grouping: bool = False
) -> list[Hashable] | None:
    levels = account.categories(name)
    if levels is None and is_grouping:
        levels = sorted(
            {value for frame in account.imputed.frames for value in frame[name].dropna()}
        )
    if levels and len(levels) > most:
        raise DataError(
            f"{quoted(name)} has {len(levels):,} different values, over the limit of {most} for "
            "the table's groups or categories. Leave it out, or merge its values."
        )
    return levels


def _is_level(frames: Sequence[pd.DataFrame], name: Hashable, level: Hashable) -> np.ndarray:
    return np.array([frame[name].isin([level]) for frame in frames])


def _has_value(frames: Sequence[pd.DataFrame], name: Hashable) -> np.ndarray:
    return np.array([frame[name].notna() for frame in frames])


def _count_and_share(chosen: np.ndarray, among: np.ndarray, weights: np.ndarray) -> str:
    if not (total := (among @ weights).sum()):
        return DASH
    return f"{chosen.sum(axis=1).mean():,.0f} ({format_percent((chosen @ weights).sum() / total)})"


def _decimals(values: np.ndarray) -> int:
    """Enough for three digits of the SD."""
    sd = values.std() if len(values) else 0.0
    return max(2 - int(np.floor(np.log10(sd))), 0) if sd else 0


def _mean_and_sd(values: np.ndarray, weights: np.ndarray, decimals: int) -> str:
    """Each is (imputation, row). The variances are pooled, as the means are."""
    counts = np.count_nonzero(weights, axis=1)
    if not (is_enough := counts > 1).any():
        return DASH
    values, weights, counts = values[is_enough], weights[is_enough], counts[is_enough]
    means = np.average(values, axis=1, weights=weights)
    variances = np.average((values - means[:, None]) ** 2, axis=1, weights=weights)
    sd = np.sqrt((variances * counts / (counts - 1)).mean())
    return f"{means.mean():z,.{decimals}f} ({sd:,.{decimals}f})"
