"""The incomplete columns of a chain, from the fewest gaps to the most, with the odds of a gap.

The odds read only earlier columns whose own gaps tell nothing of the step's, so that weighting by
them leaves a right model right.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_missing.correction.odds import STRICT_LEVEL, LogitTerms, critical_z, gap_odds, truncated
from bayes_missing.correction.weighting import lost_with
from bayes_missing.factored import trees
from bayes_missing.factored.building import ROWS_PER_TERM
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parts import Variable
from bayes_missing.inference.corrected import design_terms


class GapStep(NamedTuple):
    """Some columns that have the very same gaps, and the rows that could have lost them."""

    columns: list[int]  # with any later ones that go when they do, as in dropout
    rows: np.ndarray
    lost: np.ndarray  # for each of those, how many rows it stands for if it has the gap, or 0
    odds: np.ndarray  # how many of those it stands for if it has none, or 0
    terms: np.ndarray  # (term, row), in whose totals the two are made to agree

    @property
    def extrapolates(self) -> bool:
        """Whether the rows that have the columns stand for under half of those that lack them."""
        return bool(2 * self.odds.sum() < self.lost.sum())


def in_regressions(model: FactoredModel) -> set[int]:
    """Find the columns that the user's equations read."""
    used: set[int] = set()
    for equation in (regression.outcome_equation for regression in model.regressions):
        used |= {j for f in equation.features for j in trees.positions_in(model.features[f].tree)}
        used.add(equation.response)
    for j, added in enumerate(model.added, model.first_added):
        if j in used and added.tree is not None:
            used.update(trees.positions_in(added.tree))
        if j in used and added.mean_of is not None:
            used.add(added.mean_of)
    return {j for j in used if j < len(model.variables)}


def gap_steps(model: FactoredModel) -> list[GapStep]:
    """List those that bear on the user's equations. A cluster's own columns have none."""
    is_counted, is_gap = model.problem.is_counted, model.is_counted_gap
    by_gaps: dict[bytes, list[Variable]] = {}
    for variable in sorted(model.variables, key=lambda v: (is_gap[v.position].sum(), str(v.name))):
        by_gaps.setdefault(is_gap[variable.position].tobytes(), []).append(variable)
    blocks, used = list(by_gaps.values()), in_regressions(model)
    gaps = is_gap[[block[0].position for block in blocks]]
    columns = [[v.position for v in block if not v.level] for block in blocks]
    together = lost_with(gaps.T[is_counted])
    for k, earlier in reversed(together.items()):
        columns[earlier] += columns[k] * bool(columns[earlier])

    lines = [(line, False) for line in design_terms(model.problem).T]
    ends = []
    for block in blocks:
        ends.append(len(lines))
        lines += [(line, v.position in used) for v in block for line in _lines(model, v)]
    terms = LogitTerms.of(np.array([line for line, _ in lines]).T, is_counted)
    is_read = np.array([is_read for _, is_read in lines])
    weights, steps = np.ones(gaps.shape), []
    for k, end in enumerate(ends):
        stayed, so_far = is_counted, 1.0
        if k in together and columns[together[k]]:  # Robins, Rotnitzky and Zhao (1995)
            stayed, so_far = is_counted & ~gaps[together[k]], weights[together[k]]
        missing, seen = 1.0 * (gaps[k] & stayed), 1.0 * (~gaps[k] & stayed)
        weights[k] = so_far
        if used.isdisjoint(columns[k]) or not (missing.any() and seen.any()):
            continue
        is_term, rows = np.ones(end, bool), seen > 0
        later = np.array([line for j in columns[k] for line in _lines(model, model.variables[j])])
        for b in range(k):
            if _is_tied(gaps[b], later, terms.first(ends[b]), rows):
                is_term[ends[b] : ends[b + 1]] = False
        fitted = gap_odds(terms.among(is_term), missing, seen)
        odds = np.full(len(seen), missing.sum() / seen.sum()) if fitted is None else fitted
        kept = truncated(so_far * odds, so_far * missing, seen)
        weights[k] += kept
        read = terms.lines[:end][is_read[:end] & is_term]
        balanced = _balanced(read, np.log(kept), int(seen.sum()))
        parts = (so_far * missing)[stayed], (kept * seen)[stayed], balanced.compress(stayed, 1)
        steps.append(GapStep(columns[k], np.flatnonzero(stayed), *parts))
    return steps


def _is_tied(is_gap: np.ndarray, later: np.ndarray, earlier: LogitTerms, rows: np.ndarray) -> bool:
    """Test whether a column's gaps follow some later values in those rows, given earlier terms."""
    if is_gap[rows].all() or not is_gap[rows].any():
        return False
    odds = gap_odds(earlier, 1.0 * (is_gap & rows), 1.0 * (~is_gap & rows))
    chances = [] if odds is None else [odds / (1 + odds)]
    design = np.vstack([np.ones(len(rows)), earlier.lines, *chances]).T[rows]
    left = np.vstack([is_gap, later]).T[rows]
    left -= design @ np.linalg.lstsq(design, left)[0]
    products = left[:, 1:] * left[:, :1]
    z = np.abs(products.sum(axis=0)) / (np.linalg.norm(products, axis=0) + 1e-9)
    return bool(z.max() > critical_z(len(z), STRICT_LEVEL))


def _lines(model: FactoredModel, variable: Variable) -> Iterator[np.ndarray]:
    """Give its values or categories, with the mean in each gap."""
    values = model.values[variable.position]
    is_seen = ~np.isnan(values) & model.problem.is_counted
    codes = variable.contrasted if variable.is_unordered else ()
    for line in [values == code for code in codes] or [values]:
        yield np.where(np.isnan(values), line[is_seen].mean(), line)


def _balanced(lines: np.ndarray, log_odds: np.ndarray, seen: int) -> np.ndarray:
    """Give 1 and the log odds, then as the rows allow the lines and their products with those."""
    terms = np.ones((1, len(log_odds)))
    log_odds = np.round(log_odds - log_odds.mean(), 9)
    more = [log_odds[None], lines, lines * log_odds] if log_odds.any() else [lines]
    for block in more:
        if ROWS_PER_TERM * (len(terms) + len(block)) > seen:
            break
        terms = np.vstack([terms, block])
    return terms
