"""The textbook analysis of a table without gaps, which deletion and imputation both end in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayes_missing.arguments import tails
from bayes_missing.assumptions import Ordinal
from bayes_missing.errors import DataError
from bayes_missing.inference.maximum_likelihood import estimate
from bayes_missing.inference.pooling import pool
from bayes_missing.ml.exploration import explore
from bayes_missing.model.column_types import scores
from bayes_missing.model.moments import Moments, column_index
from bayes_missing.model.preparation import prepare
from bayes_missing.model.problem import Problem
from bayes_missing.targets.target import Coef, Corr, Mean, Target


class Analysed(NamedTuple):
    """An estimate on the scale where it is near normal: Fisher's z for a correlation."""

    value: float
    variance: float
    df: float


class CompleteData:
    """Analyses versions of a problem's values, with categories as scores, for one target."""

    def __init__(self, problem: Problem, target: Target) -> None:
        self.problem, self.target, terms = problem, target, problem.covariates
        self.covariates = terms.centre + terms.scale * terms.values
        zeros = np.zeros(problem.p + len(terms.terms))
        names, owners = (*problem.columns, *terms.terms), (*problem.columns, *terms.owners)
        self.blank = Moments(names, owners, problem.p, zeros, zeros, np.diag(zeros), zeros, zeros)
        self.positions = target.positions(self.blank)
        # Truncation distorts every column, so the analysis cannot do without its column.
        wanted = {*self.positions, *np.flatnonzero(problem.truncated).tolist()}
        self.columns = sorted(j for j in wanted if j < problem.p)
        self.types = {
            names[j]: replace(kind, levels=tuple(scores(kind).tolist()))
            if isinstance(kind, Ordinal)
            else kind
            for j in self.columns
            if (kind := problem.types.get(names[j]))
        }
        if isinstance(target, Mean) and all(isinstance(k, Ordinal) for k in self.types.values()):
            self.types = {}  # a rate or a mean score is not latent

    def analyse(self, values: np.ndarray) -> Analysed:
        """From the rows of `values` that have all the target's columns."""
        rows = ~np.isnan(values[:, self.columns]).any(axis=1)
        if rows.sum() < len(self.positions) + 2:
            raise DataError("Too few rows are left.")
        return self._latent(values, rows) if self.types else self._normal(values, rows)

    def pooled(self, analyses: list[Analysed]) -> Analysed:
        values, variances, dfs = zip(*analyses, strict=True)
        row = pool(estimates=values, variances=variances, df_complete=dfs[0]).iloc[0]
        return Analysed(row["estimate"], row["se"] ** 2, row["df"])

    def interval(self, found: Analysed, prob: float) -> np.ndarray:
        """The estimate, then the ends of its interval."""
        steps = np.r_[0, stdtrit(found.df, tails(prob))]
        ends = found.value + steps * np.sqrt(found.variance)
        return np.tanh(ends) if isinstance(self.target, Corr) else ends

    def _normal(self, values: np.ndarray, rows: np.ndarray) -> Analysed:
        """Student's t for a mean, Fisher's z for a correlation, least squares for a coefficient."""
        table = np.hstack([values, self.covariates])[rows]
        n, size, used = len(table), len(self.positions), table[:, self.positions]
        if not np.ptp(used, axis=0).all() or np.linalg.matrix_rank(used - used[0]) < size:
            raise DataError("The rows that are left do not vary enough.")
        mean, cov = table.mean(axis=0), np.atleast_2d(np.cov(table.T))
        value = float(self.target.evaluate(replace(self.blank, mean=mean, location=mean, cov=cov)))
        if isinstance(self.target, Corr):
            return Analysed(np.arctanh(value), 1 / (n - size - 1), np.inf)
        place = self.target.place(self.blank) if isinstance(self.target, Coef) else 0
        design = np.column_stack([np.ones(n), used[:, 1:]])
        weights = np.linalg.pinv(design)
        residual = used[:, 0] - design @ (weights @ used[:, 0])
        variance = residual @ residual / (n - size) * (weights[place] ** 2).sum()
        return Analysed(value, variance, n - size)

    def _latent(self, values: np.ndarray, rows: np.ndarray) -> Analysed:
        """Maximum likelihood, so that a latent truth is never set against a Pearson estimate."""
        names = [self.problem.columns[j] for j in self.columns]
        covariates = list({self.blank.owners[k]: k for k in self.positions if k >= self.problem.p})
        frame = pd.DataFrame(values[:, self.columns], columns=column_index(names))
        for name in covariates:
            frame[name] = self.problem.table.frame[name].array
        problem = prepare(frame[rows], names, None, self.types, covariates)
        found = estimate(problem, explore(problem)).describe(self.target, 0.95).iloc[0]
        value, se = found["estimate"], found["se"]
        if not np.isfinite(se):
            raise DataError("The maximum is at the boundary, and has no standard error.")
        if isinstance(self.target, Corr):
            value, se = np.arctanh(value), se / (1 - value**2)
        return Analysed(value, se**2, np.inf)
