"""`Alpha`."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.moments import Moments
from bayes_missing.model.scale import Composite
from bayes_missing.registry import Flag, register
from bayes_missing.targets.composites import discrete_items, require_answers
from bayes_missing.targets.target import Target
from bayes_missing.wording import listed, quoted


@register
@dataclass(frozen=True, repr=False)
class Alpha(Target):
    """Cronbach's alpha of one of the fit's `scales`, from the covariances of the answers."""

    name: Hashable

    key = "alpha"
    flags = (Flag("alpha", "SCALE", "Cronbach's alpha of a --scale."),)
    default_threshold = None

    @property
    def label(self) -> str:
        return f"alpha of {self.name}{self.scope}"

    def _composite(self, moments: Moments) -> Composite:
        if not isinstance(self.name, Hashable) or self.name not in moments.composites:
            known = f"The scales are {listed(moments.composites)}." if moments.composites else ""
            way_out = known or 'Declare it in the fit, as in scales={"name": bm.Scale([...])}.'
            raise DataError(f"There is no scale {quoted(self.name)}. {way_out}")
        return moments.composites[self.name]

    def positions(self, moments: Moments) -> list[int]:
        return [moments.position(item) for item in self._composite(moments).items]

    def indicators(self, moments: Moments) -> tuple[Hashable, ...]:
        return discrete_items(moments, [self.name])

    def evaluate(self, moments: Moments) -> np.ndarray:
        require_answers(moments, [self.name])
        items, weights = self.positions(moments), self._composite(moments).weights
        cov = moments.cov[..., items, :][..., items] * np.outer(weights, weights)
        share = np.trace(cov, axis1=-2, axis2=-1) / cov.sum(axis=(-2, -1))
        return np.asarray(len(items) / (len(items) - 1) * (1 - share))

    def scale(self, moments: Moments) -> str:
        return "log_complement"
