"""The example trial's roles, and simulated trials with a known effect."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

ANTIDEPRESSANT = {
    "subject": "PATIENT",
    "visit": "VISIT",
    "outcome": "CHANGE",
    "arm": "THERAPY",
    "reference": "PLACEBO",
    "covariates": ["BASVAL"],
}
SIMULATED = {
    "subject": "id",
    "visit": "week",
    "outcome": "y",
    "arm": "arm",
    "reference": "arm 0",
    "covariates": ["baseline"],
}


def simulated_trial(
    rng, per_arm, visits=4, effects=(0.0,), *, stay=1.3, on_last=-0.4, on_current=0.0, gaps=0.0
):
    """The observed rows. Each arm's effect grows evenly to its entry of `effects`.

    From the second visit, a subject stays with probability
    Φ(stay + on_last × the previous outcome + on_current × this one).
    """
    arm = np.repeat(np.arange(len(effects) + 1), per_arm)
    time, n = np.arange(1, visits + 1) / visits, len(arm)
    sd = 0.7 + 0.4 * time
    cov = (0.3 + 0.7 * 0.3 ** np.abs(time - time[:, None])) * np.outer(sd, sd)
    baseline = rng.standard_normal(n)
    y = rng.multivariate_normal(-0.5 * time, cov, n) + 0.5 * baseline[:, None]
    y += np.array([0.0, *effects])[arm, None] * time
    stays = rng.random((n, visits - 1)) < ndtr(stay + on_last * y[:, :-1] + on_current * y[:, 1:])
    seen = np.cumprod(np.column_stack([np.ones(n), stays]), axis=1).astype(bool)
    seen[:, 1:-1] &= rng.random(seen[:, 1:-1].shape) >= gaps
    who, when = np.nonzero(seen)
    columns = {"id": who, "week": when + 1, "y": y[seen], "baseline": baseline[who]}
    return pd.DataFrame(columns).assign(arm=[f"arm {k}" for k in arm[who]])
