"""Sampler settings, which are kept apart from the assumptions."""

from dataclasses import dataclass
from typing import Literal

from bayes_missing.arguments import require_count
from bayes_missing.errors import DataError


@dataclass(frozen=True)
class Sampler:
    """How to sample. The posterior is the same under every setting.

    Parameters
    ----------
    draws : int
        Draws kept from each chain. If they mix poorly, chains run longer and are thinned to this.
    chains : int
    method : {"auto", "augmentation", "nuts", "pymc"}
        "auto" tries data augmentation, which is fast, and hands over to NUTS where it fails.
        Both are compiled. "pymc" samples the model of `build_model`, as "auto" does for a model
        that they do not support.
    """

    draws: int = 1000
    chains: int = 4
    method: Literal["auto", "augmentation", "nuts", "pymc"] = "auto"

    def __post_init__(self) -> None:
        require_count("draws", self.draws, 4)
        require_count("chains", self.chains, 1)
        if self.method not in ("auto", "augmentation", "nuts", "pymc"):
            raise DataError(
                f'`method` must be "auto", "augmentation", "nuts" or "pymc", not {self.method!r}.'
            )


def settle_sampler(sampler: Sampler | None) -> Sampler:
    if not isinstance(sampler, Sampler | None):
        raise DataError(f"`sampler` must be a bm.Sampler(...), not {sampler!r}.")
    return sampler or Sampler()
