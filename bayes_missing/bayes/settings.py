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
    method : {"auto", "augmentation", "nuts"}
        "auto" tries data augmentation, which is fast, and hands over to NUTS where it fails.
    """

    draws: int = 1000
    chains: int = 4
    method: Literal["auto", "augmentation", "nuts"] = "auto"

    def __post_init__(self) -> None:
        require_count("draws", self.draws, 4)
        require_count("chains", self.chains, 1)
        if self.method not in ("auto", "augmentation", "nuts"):
            raise DataError(
                f'`method` must be "auto", "augmentation" or "nuts", not {self.method!r}.'
            )
