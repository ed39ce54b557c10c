"""The formula of a linear regression, in which every term is a modelled column."""

from collections.abc import Hashable
from functools import lru_cache

from bayes_missing.errors import DataError
from bayes_missing.table.formula import TermError, split_formula
from bayes_missing.wording import require_modelled

_ONLY_LINEAR = (
    "A joint normal model gives only linear regressions with an intercept, and its imputations "
    "would bias an interaction or a transform. Fit that regression itself"
)


def parse(
    formula: str, names: tuple[Hashable, ...], scales: tuple[Hashable, ...] = ()
) -> tuple[Hashable, tuple[Hashable, ...]]:
    """The outcome and the predictors. "." stands for every other name but `scales`."""
    if not isinstance(formula, str) or "~" not in formula:
        raise DataError(f'A formula looks like "y ~ x + z"; got {formula!r}.')
    return _parse(formula, names, scales)


@lru_cache(maxsize=256)
def _parse(
    formula: str, names: tuple[Hashable, ...], scales: tuple[Hashable, ...]
) -> tuple[Hashable, tuple[Hashable, ...]]:
    try:
        sides = split_formula(formula, names, dot=[name for name in names if name not in scales])
    except TermError as error:
        raise DataError(f"{error} {_ONLY_LINEAR}, as the `outcome` of bm.fit.") from None
    if not sides.has_intercept:
        raise DataError(
            f"Only a regression with an intercept is given. Take 0 or -1 out of {formula!r}."
        )
    known = {str(name).strip(): name for name in names}
    columns = []
    for term in ((sides.left,), *sides.terms):
        if len(term) > 1 or not term[0].is_name:
            raise DataError(
                f"The term {':'.join(factor.text for factor in term)!r} is not a column. "
                f"{_ONLY_LINEAR}: bm.fit(data, outcome=bm.Outcome({formula!r})).regress()."
            )
        require_modelled(known, term[0].text)
        columns.append(known[term[0].text])
    outcome, *predictors = columns
    if outcome in predictors:
        raise DataError(f"{outcome!r} is on both sides of {formula!r}.")
    return outcome, tuple(predictors)
