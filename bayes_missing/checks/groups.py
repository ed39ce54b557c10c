"""The predictive check of a fit with groups, with their cells put together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_missing.checks.predictive import ModelCheck


def joined_checks(checks: Sequence[ModelCheck]) -> ModelCheck:
    """Join the groups' checks. The table says only whether a column is far from normal in any."""
    shared = [name for name in checks[0].observed if all(name in one.observed for one in checks)]
    observed = {name: np.hstack([one.observed[name] for one in checks]) for name in shared}
    replicated = {name: np.hstack([one.replicated[name] for one in checks]) for name in shared}
    is_far = pd.concat([one.table["far_from_normal"] for one in checks], axis=1).any(axis=1)
    return ModelCheck(is_far.to_frame("far_from_normal"), observed, replicated)
