"""What any sampler returns: its draws, judged."""

from dataclasses import dataclass

import numpy as np

from bayes_missing.bayes.diagnostics import Diagnostics, diagnose, monitored
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.problem import Problem


@dataclass(frozen=True)
class Run:
    parameters: Parameters  # (chain, draw, ...)
    statistics: dict[str, np.ndarray]
    diagnostics: Diagnostics
    # (chain, draw, gap), standardised and row by row. Only for a mechanism declared in PyMC.
    gaps: np.ndarray | None = None

    @property
    def is_settled(self) -> bool:
        return self.diagnostics.is_settled


def judged(
    problem: Problem,
    method: str,
    thin: int,
    parameters: Parameters,
    statistics: dict[str, np.ndarray],
    gaps: np.ndarray | None = None,
) -> Run:
    labels, values = monitored(problem, parameters)
    report = diagnose(method, values.shape[:2], thin, labels, ess_and_rhat(values), statistics)
    return Run(parameters, statistics, report, gaps)
