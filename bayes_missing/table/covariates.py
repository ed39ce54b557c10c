"""Complete predictors that the model conditions on, as a standardised design matrix."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.table.choice import numbers
from bayes_missing.table.conversion import factorize, require_distinct_words
from bayes_missing.table.labelled import coding_of, is_continuous
from bayes_missing.table.rank import dependent_set
from bayes_missing.wording import listed, require_columns

MAX_LEVELS = 100


@dataclass(frozen=True)
class DesignMatrix:
    """A term for each numeric column, and for each level but the first of a categorical one."""

    terms: tuple[Hashable, ...]
    owners: tuple[Hashable, ...]  # the column behind each term
    values: np.ndarray  # (rows, terms), standardised
    centre: np.ndarray
    scale: np.ndarray

    def terms_of(self, name: Hashable) -> list[int]:
        return [k for k, owner in enumerate(self.owners) if owner == name]


def no_design(rows: int) -> DesignMatrix:
    return DesignMatrix((), (), np.empty((rows, 0)), np.empty(0), np.empty(0))


def design(
    frame: pd.DataFrame,
    names: Sequence[Hashable],
    role: str,
    way_out: str,
    counted: np.ndarray | slice = slice(None),
) -> DesignMatrix:
    """Encode `names`, standardised over the `counted` rows. `role` and `way_out` word errors."""
    require_columns(frame, names, role)
    terms: list[tuple[Hashable, Hashable, np.ndarray]] = []
    for name in dict.fromkeys(names):
        encoded = _encode(frame, name, role)
        if gaps := int(np.isnan(encoded.to_numpy()).any(axis=1).sum()):
            raise DataError(f"{role} {name!r} is missing in {gaps} rows. {way_out}")
        if encoded.empty or (encoded[counted].min() == encoded[counted].max()).any():
            raise DataError(f"{role} {name!r} has the same value in every row. Leave it out.")
        terms += [(term, name, values.to_numpy()) for term, values in encoded.items()]
    raw = np.column_stack([np.empty((len(frame), 0)), *(values for _, _, values in terms)])
    centre = raw[counted].mean(axis=0)
    scale = raw[counted].std(axis=0, ddof=1) if terms else centre
    result = DesignMatrix(
        tuple(term for term, _, _ in terms),
        tuple(owner for _, owner, _ in terms),
        (raw - centre) / scale,
        centre,
        scale,
    )
    require_independent(result.values[counted], result.terms, role)
    return result


def require_independent(standardised: np.ndarray, terms: Sequence[Hashable], role: str) -> None:
    if dependent := dependent_set(standardised.T, 1e-6):
        *others, last = (terms[k] for k in dependent)
        raise DataError(
            f"{role} {last!r} is an exact linear function of those before it "
            f"({listed(others)}). Leave one of them out."
        )


def _encode(frame: pd.DataFrame, name: Hashable, role: str) -> pd.DataFrame:
    column = frame[name]
    if is_continuous(column):
        return pd.DataFrame({name: numbers(frame, name)})
    if not isinstance(column.dtype, pd.CategoricalDtype) and coding_of(column) == "numbers":
        readable = pd.to_numeric(column, errors="coerce").notna().sum()
        if readable > column.count() / 2:
            return pd.DataFrame({name: numbers(frame, name)})
    positions, seen = factorize(column)
    require_distinct_words(name, seen)
    if column.dtype.kind == "f":  # so that a term is marital[2], and not marital[2.0]
        column = pd.Series(np.array([*seen, None], object)[positions])
    categories = pd.Categorical(column.mask(positions < 0)).remove_unused_categories()
    if len(categories.categories) > MAX_LEVELS:
        raise DataError(
            f"{role} {name!r} has {len(categories.categories)} different values; the limit for "
            f"a categorical one is {MAX_LEVELS}. Is it an identifier?"
        )
    codes = categories.codes
    return pd.DataFrame(
        {
            f"{name}[{level}]": np.where(codes < 0, np.nan, codes == k)
            for k, level in enumerate(categories.categories)
            if k > 0
        }
    )
