"""Each row's odds of a gap, by a logit on the terms that the gaps are seen to depend on."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

# Of every test here and in the gate, after Bonferroni's correction. It is lenient, since a miss
# leaves a bias and a false alarm only costs width (compare Mickey and Greenland 1989).
LEVEL = 0.2
STRICT_LEVEL = 0.01  # where a false alarm costs more
PRIOR_SD = 2.5  # of the coefficient of a standardised term (Gelman and others 2008)
DECILES = np.arange(1, 10) / 10
MOST_STEPS = 25
FEWEST_THINNED = 10 * MOST_STEPS  # gaps, and values, in a part of the rows: ten for each term


def critical_z(tests: int, level: float = LEVEL) -> float:
    return -NormalDist().inv_cdf(level / (2 * max(tests, 1))) if level else np.inf


class LogitTerms(NamedTuple):
    """Candidates for a logit, as (term, row), each standardised."""

    lines: np.ndarray  # the variables themselves
    folds: np.ndarray  # their distances from their means, for gaps that lie at both ends
    bends: dict[int, np.ndarray]  # of each variable that some logit has taken so far
    counted: np.ndarray | slice  # the rows that set the scales and the deciles

    @classmethod
    def of(cls, variables: np.ndarray, is_counted: np.ndarray | None = None) -> "LogitTerms":
        """Take variables as (row, variable). A row of weight 0 is not counted."""
        counted = slice(None) if is_counted is None or is_counted.all() else is_counted
        lines = _standardised(variables.T, counted).astype(np.float32)  # which halves a search
        return cls(lines, _standardised(np.abs(lines), counted), {}, counted)

    def first(self, count: int) -> "LogitTerms":
        return self._replace(lines=self.lines[:count], folds=self.folds[:count])

    def among(self, is_term: np.ndarray) -> "LogitTerms":
        """Keep some of the first variables. The others become 0, which no logit takes."""
        first, kept = self.first(len(is_term)), is_term[:, None]
        return self._replace(lines=first.lines * kept, folds=first.folds * kept)

    def bends_and_steps(self, k: int) -> np.ndarray:
        if k not in self.bends:
            line = self.lines[k]
            deciles = np.unique(np.quantile(line[self.counted], DECILES)).astype(line.dtype)
            past = line - deciles[:, None]
            self.bends[k] = _standardised(np.vstack([past.clip(0), past > 0]), self.counted)
        return self.bends[k]


def gap_odds(
    terms: LogitTerms, missing: np.ndarray, seen: np.ndarray, every: int = 1
) -> np.ndarray | None:
    """Fit the odds of each row's amounts `missing` to `seen`; None if no term bears on them.

    Terms enter one at a time, by score tests. Once a variable is in, a bend or a step at each of
    its deciles may follow. The fit reads one row in `every`, unless those show no term.
    """
    gaps, totals = missing[::every].copy(), missing[::every] + seen[::every]
    families, entered, chosen = [terms.lines, terms.folds], set(), []
    candidates = [np.ascontiguousarray(family[:, ::every]) for family in families]
    design, coef = np.ones((1, len(gaps))), np.log([missing.sum() / seen.sum()])
    is_enough = every == 1 or min(gaps.sum(), (totals - gaps).sum()) >= FEWEST_THINNED
    while is_enough and len(design) < MOST_STEPS:
        chances = _expit(coef @ design)
        residuals, variances = gaps - totals * chances, totals * chances * (1 - chances)
        sizes = _score_tests(candidates, design, residuals, variances)
        # Each family of candidates is judged by its own number of tests.
        margins = [z.max(initial=0) - critical_z(len(z) * len(sizes)) for z in sizes]
        if max(margins) <= 0:
            break
        family = int(np.argmax(margins))
        best = int(sizes[family].argmax())
        chosen.append(families[family][best])
        design = np.vstack([design, candidates[family][best]])
        coef = _logit(design, np.r_[coef, 0.0], gaps, totals)
        if family < 2 and best not in entered:
            entered.add(best)
            families.append(terms.bends_and_steps(best))
            candidates.append(np.ascontiguousarray(families[-1][:, ::every]))
    if not chosen:
        return gap_odds(terms, missing, seen) if every > 1 else None
    return np.asarray(np.exp((coef[0] + coef[1:] @ np.array(chosen, float)).clip(max=30)))


def truncated(odds: np.ndarray, missing: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Limit the odds to their mean times the root of the number of rows (Ionides 2008)."""
    return np.minimum(odds, missing.sum() / np.sqrt(seen.sum()))


def pseudoinverse(matrix: np.ndarray) -> np.ndarray:
    """Of a small positive semidefinite matrix, in a third of the time of `np.linalg.pinv`."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors / np.where(values > 1e-15 * values[-1], values, np.inf) @ vectors.T)


def _standardised(terms: np.ndarray, counted: np.ndarray | slice) -> np.ndarray:
    """A constant term becomes 0."""
    centred = terms - terms[:, counted].mean(axis=1, keepdims=True)
    some = centred[:, counted]
    sd = np.sqrt(np.vecdot(some, some) / some.shape[1])[:, None]
    return np.ascontiguousarray(centred / np.where(sd > 1e-5, sd, np.inf))


def _expit(index: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-index.clip(-30, 30)))


def _score_tests(
    families: list[np.ndarray], design: np.ndarray, residuals: np.ndarray, variances: np.ndarray
) -> list[np.ndarray]:
    """Give each candidate's |z|, beyond what the terms in the design explain."""
    weighted = design * variances
    inverse, explained = pseudoinverse(weighted @ design.T), design @ residuals
    rows = np.vstack([residuals, weighted], dtype=np.float32)
    sizes = []
    for candidates in families:
        score, shared = np.hsplit((candidates @ rows.T).astype(float), [1])
        on_design = shared @ inverse
        # The first term of the design is 1, so the second of the rows holds the variances.
        left = np.vecdot(candidates * rows[1], candidates) - np.vecdot(on_design, shared)
        z = (score[:, 0] - on_design @ explained) / np.sqrt(left.clip(0) + PRIOR_SD**-2)
        sizes.append(np.abs(z))
    return sizes


def _logit(
    design: np.ndarray, coef: np.ndarray, missing: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Find the posterior mode by Newton's method, from `coef`."""
    precision = np.r_[1e-9, np.full(len(coef) - 1, PRIOR_SD**-2)]
    for _ in range(4 * MOST_STEPS):
        chances = _expit(coef @ design)
        gradient = design @ (missing - totals * chances) - precision * coef
        curvature = (design * (totals * chances * (1 - chances))) @ design.T + np.diag(precision)
        step = np.linalg.solve(curvature, gradient)
        coef = coef + step / max(np.abs(step).max(), 1.0)
        if step @ gradient < 1e-3:
            break
    return coef
