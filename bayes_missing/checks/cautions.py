"""The warnings that a result carries: what the data cannot say, and what the answer leans on."""

import numpy as np

from bayes_missing.checks.curvature import curve_warnings
from bayes_missing.checks.monotone import dropout_notes
from bayes_missing.errors import (
    AssumptionWarning,
    ConvergenceWarning,
    DataWarning,
    IdentificationWarning,
)
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.selection import rhos, slopes
from bayes_missing.inference.separation import separations
from bayes_missing.inference.ties import thinly_observed, unidentified
from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.ml.exploration import Exploration
from bayes_missing.ml.maximum import Maximum
from bayes_missing.model.moments import correlation
from bayes_missing.model.normal import Normal
from bayes_missing.model.prior import Evidence
from bayes_missing.model.problem import Problem
from bayes_missing.model.rows import expect_recorded
from bayes_missing.wording import listed, quoted


def for_estimate(result: MaximumLikelihood) -> list[Warning]:
    problem, peak = result.problem, result.maximum
    notes = [*problem.table.notes, *_about_selection(problem, result.exploration)]
    notes += dropout_notes(problem)
    if peak.ties or result.tied:
        notes += unidentified(problem, result.exploration, result.point_estimates())
    notes += thinly_observed(problem, result.exploration)
    notes += _runner_up(problem, peak) + _near_collinear(problem, result.exploration)
    if peak.curvature is None:
        for selection, rho in zip(problem.selections, rhos(problem, peak.parameters), strict=True):
            if abs(rho) > 0.999:
                notes.append(
                    ConvergenceWarning(
                        f"The likelihood is highest at the boundary, rho = {rho:+.0f}, for "
                        f"{quoted(selection.column)}: as if a sharp cut-off on the value itself "
                        "decided what is seen. The estimates are those at that limit and have no "
                        "standard errors. This usually means that the column is not normal."
                    )
                )
    if problem.truncated.any():
        notes += _mostly_unseen(problem, peak.parameters)
    return notes + curve_warnings(problem, peak.parameters)


def for_posterior(result: Posterior) -> list[Warning]:
    problem, exploration = result.problem, result.exploration
    notes = [*problem.table.notes, *_about_selection(problem, exploration, result.run.parameters)]
    notes += dropout_notes(problem)
    if exploration.failure and not problem.discrete.any():
        notes.append(IdentificationWarning(str(exploration.failure)))
    if result.population.tied:
        notes += unidentified(problem, exploration, result.point_estimates())
    notes += thinly_observed(problem, exploration)
    if exploration.maximum and problem.is_plain:
        notes += _runner_up(problem, exploration.maximum)
    notes += _near_collinear(problem, exploration)
    notes += problem.spec.prior.cautions(_evidence(result))
    notes += curve_warnings(problem, result.typical, result.companion)
    if problem.truncated.any():
        notes += _mostly_unseen(problem, result.run.parameters)
    return notes + about_convergence(result)


def about_convergence(result: Posterior) -> list[Warning]:
    report = result.diagnostics
    advice = "Do not report these numbers. Ask for more draws, as in bm.Sampler(draws=4000)"
    text = (
        f"The sampler did not converge. {' '.join(report.problems)} {advice}, or model fewer "
        "columns."
    )
    return [] if report.ok else [ConvergenceWarning(text)]


def _evidence(result: Posterior) -> Evidence:
    problem, sums, draws = result.problem, result.exploration.sums, result.run.parameters.flat()
    return Evidence(
        problem.columns,
        problem.n,
        problem.prior_scales,
        draws.coef,
        draws.cov,
        sums.rows,
        sums.corr,
    )


def _runner_up(problem: Problem, peak: Maximum) -> list[Warning]:
    if peak.runner_up is None or peak.runner_up[1] > 2 or peak.is_flat:
        return []
    other, drop = peak.runner_up
    if problem.structure.slope_sd.any():
        what, values = (
            "rho",
            np.array([rhos(problem, parameters) for parameters in (peak.parameters, other)]),
        )
        best, second = values[:, np.ptp(values, axis=0).argmax()].tolist()
    else:
        values = correlation(np.array([peak.parameters.cov, other.cov]))
        a, b = np.unravel_index(np.triu(np.ptp(values, axis=0)).argmax(), other.cov.shape)
        what = f"the correlation of {listed([problem.columns[a], problem.columns[b]])}"
        best, second = values[:, a, b].tolist()
    return [
        IdentificationWarning(
            f"The likelihood has a second peak only {drop:.2g} log units below the highest, where "
            f"{what} is {second:+.3f} in place of {best:+.3f}. FIML's standard "
            "errors ignore it."
        )
    ]


def _near_collinear(problem: Problem, exploration: Exploration) -> list[Warning]:
    values, vectors = np.linalg.eigh(correlation(exploration.guess.cov))
    if values[0] > 1e-4:
        return []
    names = listed(problem.columns[j] for j in np.flatnonzero(np.abs(vectors[:, 0]) > 0.02))
    return [
        DataWarning(
            f"{names} are almost exactly dependent (smallest eigenvalue {values[0]:.1e}), as a "
            "rounded total is. Their correlations stand; a regression on all of them would not."
        )
    ]


def _about_selection(
    problem: Problem, exploration: Exploration, draws: Parameters | None = None
) -> list[Warning]:
    notes: list[Warning] = [
        AssumptionWarning(separation.message) for separation in separations(problem)
    ]
    for k, selection in enumerate(problem.selections):
        learnt = selection.slope == "free"
        if isinstance(prior := selection.slope, Normal) and draws is not None:
            found = (slopes(problem, draws)[..., k] - prior.mean) / prior.sd
            learnt = abs(found.mean()) > 0.25 or found.std() < 0.85
        if learnt and not selection.instruments:
            notes.append(
                _rests_on_normality(problem, exploration, int(problem.structure.selected[k]))
            )
    return notes


def _rests_on_normality(problem: Problem, exploration: Exploration, j: int) -> Warning:
    name = quoted(problem.columns[j])
    if problem.discrete[j]:
        return AssumptionWarning(
            f"The slope of {name} is learnt without an instrument, so it rests on its latent "
            "variable being normal, which categories cannot show. This is no test of MAR; sweep "
            "the slope with bm.sensitivity instead."
        )
    seen, row = ~np.isnan(problem.table.counted_values[:, j]), exploration.guess.precision()[0][j]
    residuals = expect_recorded(problem, exploration.guess)[seen] @ row
    skew = np.mean((residuals - residuals.mean()) ** 3) / residuals.std() ** 3
    return AssumptionWarning(
        f"The slope of {name} is learnt without an instrument, so it rests "
        "on the column being normal: any skew is read as selection. Its observed residuals have "
        f"skewness {skew:.2f} (SE {np.sqrt(6 / seen.sum()):.2f}), and the data cannot "
        "say which of the two that is. This is no test of MAR; sweep the slope with "
        "bm.sensitivity instead."
    )


def _mostly_unseen(problem: Problem, sets: Parameters) -> list[Warning]:
    """Warn where the rows may be only a tail, from which mean and SD cannot be told apart."""
    notes: list[Warning] = []
    for j in np.flatnonzero(problem.truncated):
        lower, upper = problem.structure.edges[problem.structure.first_cut[j] :][:2]
        mean, sd = sets.coef[..., j, 0], np.sqrt(sets.cov[..., j, j])
        outside = np.maximum(lower - mean, mean - upper) / sd
        too_wide = sd / (upper - lower)
        if np.quantile(outside, 0.9) > 1.5 or np.quantile(too_wide, 0.9) > 0.75:
            notes.append(
                IdentificationWarning(
                    f"The truncation of {quoted(problem.columns[j])} may leave only a tail or a "
                    "thin slice of the population, which says little of its mean and SD. The "
                    "posterior then comes mostly from the prior and from normality, and FIML is "
                    "unstable: compare priors with fit.prior_sensitivity."
                )
            )
    return notes
