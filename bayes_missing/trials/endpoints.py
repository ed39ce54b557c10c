"""The kinds of outcome that a trial can have, and the words for their results."""

from typing import Literal, NamedTuple

from bayes_missing.errors import DataError
from bayes_missing.wording import listed, quoted

type FamilyName = Literal["normal", "logit", "negbin"]


class Endpoint(NamedTuple):
    level: str  # what `means` holds
    effect: str  # what `effects` holds
    ratio: str | None  # what `ratios` holds
    delta_scale: str | None  # what a delta is added to, if not to the outcome itself

    @property
    def is_discrete(self) -> bool:
        return self.delta_scale is not None

    @property
    def effect_is_ratio(self) -> bool:
        return self.effect == self.ratio


ENDPOINTS = {
    "normal": Endpoint("mean", "difference", None, None),
    "logit": Endpoint("risk", "risk difference", "odds ratio", "log odds"),
    "negbin": Endpoint("rate", "rate ratio", "rate ratio", "log rate"),
}


def require_family(family: object) -> None:
    if not (family is None or (isinstance(family, str) and family in ENDPOINTS)):
        raise DataError(f"A trial's `family` is one of {listed(ENDPOINTS)}, not {quoted(family)}.")
