"""Where the sampling weight stands in a chain of regressions, and in what form."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_missing import families
from bayes_missing.factored.features import Features
from bayes_missing.factored.ordering import Formulas
from bayes_missing.factored.shapes import FEWEST_ROWS
from bayes_missing.model.problem import Problem

WEIGHT_SCORE = "the weight's normal score"
# The SD of noise on scores that are a response. They can be an exact function of the outcome, and
# the gaps would then be drawn to fit a few residuals. `calibration/combinations.py` measures it.
SCORE_NOISE = 0.1


def weight_scores(problem: Problem) -> np.ndarray | None:
    """Give the weights' normal scores, unless they take only one or two values.

    Whatever curve takes a column to the chance of being sampled, the scores straighten it.
    """
    weights = pd.Series(problem.row_weights).where(problem.is_counted)
    if weights.nunique() <= 2:
        return None
    return np.nan_to_num(ndtri((weights.rank() - 0.5) / weights.count()))


def weight_follows_outcome(features: Features, formulas: Formulas) -> bool:
    """Say whether the weight explains most of what an outcome's incomplete predictors leave.

    So it does where the outcome set the chance of being sampled. As a regressor, the weight would
    then hide the outcome, from whose regression the predictors' gaps take their shape.
    """
    problem = features.problem
    if (scores := weight_scores(problem)) is None:
        return False
    for outcome, formula in formulas.items():
        if outcome.distribution != families.NORMAL or formula.outcome not in problem.columns:
            continue
        names = [formula.outcome, *formula.predictors]
        values = features.values[[features.by_name(name).position for name in names]]
        rows = ~np.isnan(values).any(axis=0) & problem.is_counted
        if np.isnan(values[1:]).any() and rows.sum() >= len(names) + FEWEST_ROWS:
            design = np.c_[np.ones(problem.rows), values[1:].T][rows]
            pair = np.c_[values[0], scores][rows]
            left, weight_left = (pair - design @ np.linalg.lstsq(design, pair)[0]).T
            if 2 * (left @ weight_left) ** 2 > (left @ left) * (weight_left @ weight_left):
                return True
    return False
