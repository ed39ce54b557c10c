"""The distributions of a response given its linear predictors, one in each file."""

from bayes_missing.errors import DataError
from bayes_missing.families.adjacent import AdjacentCategory
from bayes_missing.families.base import NO_KNOTS, Family
from bayes_missing.families.cox import Cox
from bayes_missing.families.cumulative import CumulativeLogit
from bayes_missing.families.logit import Logit
from bayes_missing.families.multinomial import Multinomial
from bayes_missing.families.negbin import NegativeBinomial
from bayes_missing.families.normal import Gaussian
from bayes_missing.families.poisson import Poisson
from bayes_missing.families.probit import Probit
from bayes_missing.families.sinh_arcsinh import SinhArcsinh
from bayes_missing.registry import registered
from bayes_missing.wording import listed

__all__ = [
    "NO_KNOTS",
    "Cox",
    "CumulativeLogit",
    "Family",
    "Multinomial",
    "NegativeBinomial",
    "outcome_family",
]

# Those that the model chooses by itself, for predictors, auxiliaries and selection equations.
NORMAL, LOGIT, POISSON, PROBIT = Gaussian(), Logit(), Poisson(), Probit()
NOMINAL, ORDINAL, SINH_ARCSINH = Multinomial(), AdjacentCategory(), SinhArcsinh()


def outcome_family(key: object) -> Family:
    known = {name: kind for name, kind in registered(Family).items() if kind.is_outcome}
    if not isinstance(key, str) or key not in known:
        raise DataError(
            f"`family` must be one of {listed(sorted(known), 20)}, not {key!r}. For a family of "
            "your own, import the code that defines it and calls bm.register."
        )
    return known[key]()
