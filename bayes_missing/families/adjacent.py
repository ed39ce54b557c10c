"""Ordered categories, of which each neighbouring pair has the same slopes per unit of score."""

import numpy as np

from bayes_missing.families.multinomial import Multinomial
from bayes_missing.registry import register


@register
class AdjacentCategory(Multinomial):
    key, name, is_outcome = "adjacent", "adjacent-category logit", False

    def slope_contrasts(self, contrasts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.asarray((scores - scores.mean()) / np.abs(np.diff(scores)).mean())[:, None]
