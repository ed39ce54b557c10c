"""The distance from the stored answers that lavaan, norm and mice gave or confirmed."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import bayes_missing as bm
from testing.datasets import EXPECTED, load

TOLERANCE = 1e-4


def run(seed: int) -> pd.DataFrame:
    """Nothing here is random."""
    found = pd.DataFrame([_fiml(name) for name in EXPECTED], list(EXPECTED))
    found.loc["nhanes", "Rubin's rules, relative (mice)"] = _pooling(EXPECTED["nhanes"]["pool"])
    largest = found.max()
    table = {
        "sets": found.count(),
        "largest difference": largest.map("{:.0e}".format),
        "on": found.idxmax(),
        "verdict": np.where(largest < TOLERANCE, "agrees", "FAILED"),
    }
    return pd.DataFrame(table).reset_index(names="answer")


def _fiml(name: str) -> dict[str, float]:
    ml, stored = bm.fiml(load(name), robust=False), EXPECTED[name]["fiml"]
    sd, pairs = np.sqrt(np.diag(stored["cov"])), np.triu_indices(len(ml.columns), 1)
    errors = np.r_[ml.mean_se, ml.corr_se.to_numpy()[pairs]]
    stored_errors = np.r_[stored["mean_se"], np.array(stored["corr_se"])[pairs]]
    return {
        "Means and SDs, in SDs (lavaan, norm)": _largest(
            [(ml.mean - stored["mean"]) / sd, ml.sd / sd - 1]
        ),
        "Correlations (lavaan, norm)": _largest(ml.corr.to_numpy() - stored["corr"]),
        "Standard errors, relative (lavaan)": _largest(errors / stored_errors - 1),
        "Log-likelihood (lavaan)": abs(ml.loglik - stored["loglik"]),
    }


def _pooling(stored: dict) -> float:
    given = stored["inputs"]
    pooled = bm.pool(
        estimates=given["estimates"], variances=given["variances"], df_complete=given["dfcom"]
    ).rename(columns={"lower": "ci_lower", "upper": "ci_upper"})
    return _largest([pooled[name] / stored["outputs"][name] - 1 for name in pooled])


def _largest(differences: ArrayLike) -> float:
    return float(np.nan_to_num(np.abs(differences), nan=np.inf).max())
