"""The predictive check of a fit with groups, with their cells put together."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayes_missing.checks.predictive import ModelCheck, check_model
from bayes_missing.groups.posterior import GroupedPosterior


def check_groups(result: GroupedPosterior) -> ModelCheck:
    """Its table says only whether a column is far from normal in any group."""
    checks = list(map(check_model, result.parts))

    def together(field: str) -> dict[Hashable, np.ndarray]:
        cells = [getattr(each, field) for each in checks]
        return {name: np.concatenate([own[name] for own in cells], axis=-1) for name in cells[0]}

    is_far = np.any([each.table["far_from_normal"] for each in checks], axis=0)
    table = pd.DataFrame({"far_from_normal": is_far}, checks[0].table.index)
    return ModelCheck(table, together("observed"), together("replicated"), together("imputed"))
