"""What a set of parameters says of each row of the table."""

import numpy as np

from bayes_missing.likelihood.blocks import group
from bayes_missing.likelihood.e_step import e_step_rows
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem, recorded_cells


def expect_recorded(problem: Problem, parameters: Parameters) -> np.ndarray:
    """The recorded rows, standardised and in order, with their MAR predictions in the gaps."""
    cells = recorded_cells(problem.table.values, problem.centre, problem.scale, problem.covariates)
    blocks = group(cells, collapse=False)
    return e_step_rows(*parameters.precision(), blocks)[0][np.argsort(blocks.source)]
