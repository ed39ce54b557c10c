"""A trial's means and effects with their variances, as functions of the deltas.

Deltas are added after imputation, and the ANCOVA is linear. So an estimate is linear in
v = (1, the delta of each arm) and its variance is quadratic, and a grid of deltas costs nothing.
"""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from bayes_missing.arguments import tails
from bayes_missing.bayes.ess_and_rhat import ess_and_rhat
from bayes_missing.inference.pooling import barnard_rubin_df
from bayes_missing.runtime.seeds import Stream
from bayes_missing.trials.ancova import Ancova
from bayes_missing.trials.imputation import Imputer, Totals
from bayes_missing.trials.posterior import Draws
from bayes_missing.trials.reml import Reml

type Variance = Literal["anchored", "frequentist"]


class Analysis(NamedTuple):
    """In the outcome's units. The last two axes of each array are quantity and visit."""

    estimate: np.ndarray  # (v, ...): the posterior mean
    variance: np.ndarray  # (v, v, ...)
    between: np.ndarray  # the part of `variance` that is due to the gaps, under Rubin's rules
    df: np.ndarray  # of the variance, were `between` 0
    ml: np.ndarray  # (v, ...): the conditional-mean estimate
    ml_variance: np.ndarray  # (v, v, ...)
    mcse: np.ndarray  # of `estimate`
    mixing: np.ndarray  # (3, ...): ess_bulk, ess_tail and r_hat of the imputations' estimates

    def columns(
        self, deltas: np.ndarray, prob: float, null: float = 0.0, at: tuple[int, ...] = ()
    ) -> dict[str, np.ndarray]:
        """For deltas of shape (..., arms). `at` picks one quantity and visit."""
        v = np.concatenate([np.ones((*deltas.shape[:-1], 1)), deltas], axis=-1)
        part: Any = (..., *at)
        pairs = v[..., None] * v[..., None, :]
        estimate, ml = (np.tensordot(v, each[part], 1) for each in (self.estimate, self.ml))
        variance, ml_variance = (
            np.tensordot(pairs, each[part], 2) for each in (self.variance, self.ml_variance)
        )
        se, ml_se = np.sqrt(variance), np.sqrt(ml_variance)
        df = barnard_rubin_df(1 - self.between[at] / variance, np.inf, self.df[at])
        margin = stdtrit(df, tails(prob)[1]) * se
        return {
            "estimate": estimate,
            "se": se,
            "lower": estimate - margin,
            "upper": estimate + margin,
            "p": 2 * stdtr(df, -np.abs(estimate - null) / se),
            "ml": ml,
            "ml_se": ml_se,
            "prob_above": stdtr(df, (estimate - null) / se),
        }


def analyse(
    imputer: Imputer, used: np.ndarray, draws: Draws, fit: Reml | None, variance: Variance
) -> Analysis:
    """`used` marks the outcomes that were fitted. Under `Dropout` there is no `fit`."""
    subjects, ancova = imputer.subjects, Ancova(imputer.subjects)
    arms = len(subjects.arms)
    # What a delta of 1 in each arm adds to the standardised outcomes.
    moves = (subjects.arm == np.arange(arms)[:, None])[..., None] * imputer.steps / subjects.scale
    by_delta = ancova.quantities(subjects.design.T @ moves)

    totals = imputer.drawn_totals(draws.estimates, draws.seed.generator(Stream.CELLS))
    imputed = ancova.quantities(totals.with_design)
    between = imputed.var(axis=0, ddof=1)
    unequal = ancova.unequal_spread(imputer.outcomes, totals.with_design.mean(axis=0))
    total = _within(ancova, totals, moves, subjects.scale) * unequal
    total[0, 0] += between
    df = np.full(between.shape, float(ancova.df))

    ml, ml_variance = np.full_like(between, np.nan), np.full_like(total, np.nan)
    if fit is not None:
        completed = imputer.conditional_means(fit.whole)
        ml = ancova.quantities(subjects.design.T @ completed)
    if fit is not None and fit.without is not None:
        delta_jackknives = [ancova.jackknife(each) for each in moves]
        mar = replace(imputer, strategies=np.full(subjects.n, "MAR"))
        refitted = mar if variance == "anchored" else imputer
        jackknife = ancova.each_without(refitted.expected_totals(fit.without, leaving_out=True))
        if variance == "anchored":  # the strategy's departures from MAR count as known (Lu 2021)
            jackknife += ancova.jackknife(completed - mar.conditional_means(fit.whole))
        ml_variance = _jackknife_covariance([jackknife, *delta_jackknives])
        if variance == "frequentist":
            mar = replace(mar, outcomes=np.where(used, imputer.outcomes, np.nan))
            mixture = _with_posterior_spread(ancova, imputer, mar, draws, fit, jackknife)
            if fit.whole.cov.shape[1] == 1:  # the posterior has one variance for all arms
                mixture = mixture * np.sqrt(unequal)
            total = _jackknife_covariance([mixture, *delta_jackknives])
            between = np.zeros_like(between)
            df[:] = used.sum(axis=0) - subjects.design.shape[1]

    report = draws.diagnostics
    mixing = ess_and_rhat(imputed.reshape(report.chains, report.draws, -1)).T.reshape(3, *ml.shape)
    origin = np.where(np.arange(len(ml)) < arms, subjects.centre, 0.0)[:, None]
    scale = subjects.scale
    return Analysis(
        estimate=np.stack([origin + scale * imputed.mean(axis=0), *scale * by_delta]),
        variance=scale**2 * total,
        between=scale**2 * between,
        df=df,
        ml=np.stack([origin + scale * ml, *scale * by_delta]),
        ml_variance=scale**2 * ml_variance,
        mcse=scale * np.nan_to_num(imputed.std(axis=0) / np.sqrt(mixing[0])),
        mixing=mixing,
    )


def _within(ancova: Ancova, totals: Totals, moves: np.ndarray, scale: float) -> np.ndarray:
    """The ANCOVA's own variance, averaged over the imputations, as a quadratic form in v."""
    moved = ancova.design.T @ moves
    with_design = np.concatenate([totals.with_design.mean(axis=0)[None], moved])
    products = np.zeros((len(with_design), len(with_design), moves.shape[-1]))
    products[0, 1:] = products[1:, 0] = totals.with_steps.mean(axis=0) / scale
    products[1:, 1:] = np.einsum("ait,bit->abt", moves, moves)
    residual = products - np.einsum("ajt,bjt->abt", with_design, ancova.inverse @ with_design)
    explained = (totals.with_design * (ancova.inverse @ totals.with_design)).sum(axis=1)
    residual[0, 0] = (totals.squares - explained).mean(axis=0)
    return residual[:, :, None] * ancova.unit_variances[:, None] / ancova.df


def _jackknife_covariance(jackknives: list[np.ndarray]) -> np.ndarray:
    values = np.stack(jackknives)
    values -= values.mean(axis=1, keepdims=True)
    return (1 - 1 / values.shape[1]) * np.einsum("aiqt,biqt->abqt", values, values)


def _with_posterior_spread(
    ancova: Ancova, imputer: Imputer, mar: Imputer, draws: Draws, fit: Reml, jackknife: np.ndarray
) -> np.ndarray:
    """A jackknife of the pattern-mixture mean, in which the parameters' part is the posterior's.

    That mean is the model's under MAR plus the average departure from it. It is uncertain through
    the parameters and through who has which pattern. The two are correlated wherever dropout
    depends on the outcomes, and the jackknife supplies both the second and that correlation.
    """
    sets, whole = draws.estimates, fit.whole
    departures = imputer.expected_totals(sets) - mar.expected_totals(sets)
    means = ancova.contrasts @ sets.coef.mT + ancova.quantities(departures)
    departure = imputer.conditional_means(whole) - mar.conditional_means(whole)
    of_patterns = ancova.jackknife(ancova.design @ whole.coef[0].T + departure)
    of_parameters = jackknife - of_patterns
    spread = np.sqrt(_jackknife_covariance([of_parameters])[0, 0])
    return of_patterns + of_parameters * means.std(axis=0, ddof=1) / spread
