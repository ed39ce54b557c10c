"""Find predictors that tell an outcome exactly, so that its probit has no finite coefficients."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.blocks import COUPLED, EXACT
from bayes_missing.model.problem import Problem
from bayes_missing.wording import listed, quoted


class Separation(NamedTuple):
    column: Hashable
    terms: tuple[Hashable, ...]
    is_complete: bool  # if not, some rows at the boundary are seen and others are not

    @property
    def message(self) -> str:
        if self.is_complete:
            return (
                f"{listed(self.terms)} separates the rows where {quoted(self.column)} is seen from "
                "those where it is missing, as a hard cut-off does. That is MAR by design: a "
                "selection equation has no finite coefficients, and its slope means little. The "
                "real risk is extrapolation past the cut-off, so bm.Shift is the analysis to run."
            )
        return (
            f"{listed(self.terms)} separates some rows, in which {quoted(self.column)} is always "
            "seen or never seen. That is MAR by design in those rows, and the coefficient is not "
            "finite. If it is never seen there, bm.Shift is the analysis to run."
        )


def separations(problem: Problem) -> list[Separation]:
    found = []
    for selection, terms in zip(problem.selections, problem.terms, strict=True):
        applies, seen = selection.outcomes(problem.table)
        cells = problem.cells.take(applies)
        known = [
            term
            for term in terms
            if term.position >= problem.p or (cells.status[:, term.position] == EXACT).all()
        ]
        x = cells.values[:, [term.position for term in known]]
        involved, is_complete = _separate(x, seen[applies])
        if len(involved):
            names = tuple(known[k].name for k in involved)
            found.append(Separation(selection.column, names, is_complete))
    return found


def _separate(x: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, bool]:
    margin = np.maximum(x[seen].min(0) - x[~seen].max(0), x[~seen].min(0) - x[seen].max(0))
    if (margin > 0).any():
        return np.flatnonzero(margin > 0), True
    if x.shape[1] < 2:
        return np.flatnonzero(margin == 0), False
    signed = np.column_stack([np.ones(len(x)), x]) * np.where(seen, 1.0, -1.0)[:, None]
    if (direction := _separating_direction(signed)) is None:
        return np.empty(0, int), False
    from scipy.optimize import linprog

    strict = linprog(np.zeros(signed.shape[1]), -signed, -np.ones(len(x)), bounds=(None, None))
    return np.flatnonzero(np.abs(direction[1:]) > 1e-6), bool(strict.success)


def pinned_columns(problem: Problem) -> dict[int, np.ndarray]:
    """Typed columns that covariates push to an end, each with the direction of its free effects."""
    found = {}
    for j, name in enumerate(problem.columns if problem.covariates.terms else ()):
        if name in problem.types:
            x = np.column_stack([np.ones(problem.rows), problem.covariates.values])
            bounded_below, bounded_above = _bounded_sides(problem, j)
            signed = np.unique(np.vstack([x[bounded_below], -x[bounded_above]]), axis=0)
            if (direction := _separating_direction(signed)) is not None:
                margins = signed @ direction
                found[j] = direction / margins[margins > 1e-6].min()
    return found


def _bounded_sides(problem: Problem, j: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in which column j is known to lie above something, and below something."""
    status, bins, edges = (
        problem.cells.status[:, j],
        problem.cells.bins[:, j],
        problem.structure.edges,
    )
    exact, is_interval = status == EXACT, status == COUPLED
    if not is_interval.any():
        return exact, exact
    below, above = (exact | is_interval & np.isfinite(edges[bins + side]) for side in (0, 1))
    return below, above


def _separating_direction(signed: np.ndarray) -> np.ndarray | None:
    """A direction that puts no row on the wrong side, and some on the right one (Konis 2007)."""
    if _logistic_fit_is_finite(signed):
        return None
    from scipy.optimize import linprog

    direction = linprog(-signed.sum(0), -signed, np.zeros(len(signed)), bounds=(-1, 1)).x
    return None if direction is None or (signed @ direction).max() < 1e-6 else direction


def _logistic_fit_is_finite(signed: np.ndarray) -> bool:
    """A quick proof that nothing separates, which spares the linear programme."""
    coef = np.zeros(signed.shape[1])
    for _ in range(12):
        wrong = 0.5 * (1 - np.tanh(signed @ coef / 2))
        step = np.linalg.lstsq((signed.T * (wrong * (1 - wrong))) @ signed, wrong @ signed)[0]
        coef += step
        if np.abs(step).max() < 1e-6:
            return bool(np.abs(coef).max() < 30)
    return False
