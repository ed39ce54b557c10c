"""A binary outcome as a multivariate probit over the visits: its sampler, and its gaps.

A subject's latent values z are normal with means B x and correlations R, and the outcome is 1
where z is above 0. The sampler is the data augmentation of Chib and Greenberg (1998).
`pymc_discrete` declares the same model.
"""

import math

import numpy as np

from bayes_missing.bayes.settings import Sampler
from bayes_missing.likelihood.linalg import cholesky, gram, invert_lower, product, transposed
from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.likelihood.variates import exponential, normal
from bayes_missing.runtime.jit import inlined, kernel
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import checkpoint, in_parallel
from bayes_missing.trials.estimates import Estimates
from bayes_missing.trials.link_prior import coefficient_sds
from bayes_missing.trials.strategies import Course
from bayes_missing.trials.subjects import Subjects, after_last

WARM_UP = 100
SWEEPS = 10  # for each draw, before any thinning
DRAWS_AT_ONCE = 50
STRIDE = 2.4  # a random walk's best step, in SDs of its target
PARTICLES = 32


def _signs(outcomes: np.ndarray) -> np.ndarray:
    """The side of 0 on which each latent value lies, or 0 where the outcome is missing."""
    return np.nan_to_num(2 * outcomes - 1)


def sample(
    subjects: Subjects,
    outcomes: np.ndarray,
    sampler: Sampler,
    thin: int,
    seed: np.random.SeedSequence,
) -> Estimates:
    signs, ends, ties = _signs(outcomes), after_last(~np.isnan(outcomes)), subjects.ties
    design, prior = subjects.design, coefficient_sds(subjects) ** -2
    data = signs, ends, design, ties.positions, prior
    total = WARM_UP + sampler.draws

    def chain(stream: np.random.SeedSequence) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(stream)
        # Dispersed starts, so that R-hat can speak.
        coef = 0.3 * rng.standard_normal(ties.free)[ties.positions]
        shared = rng.uniform(0.1, 0.8)
        corr = shared + (1 - shared) * np.eye(ties.visits)
        latent = signs * rng.uniform(0.5, 1.0, signs.shape)
        coefs, corrs = np.empty((total, *coef.shape)), np.empty((total, *corr.shape))
        for first in range(0, total, DRAWS_AT_ONCE):
            kept = slice(first, first + DRAWS_AT_ONCE)
            _advance(coef, corr, latent, *data, SWEEPS * thin, coefs[kept], corrs[kept], rng)
            checkpoint()
        return coefs[WARM_UP:], corrs[WARM_UP:]

    with progress("Sampling by data augmentation"):
        coefs, corrs = zip(*in_parallel(chain, seed.spawn(sampler.chains)), strict=True)
    return Estimates(np.concatenate(coefs), np.concatenate(corrs)[:, None])


@kernel
def _advance(
    coef: np.ndarray,
    corr: np.ndarray,
    latent: np.ndarray,
    signs: np.ndarray,
    ends: np.ndarray,
    design: np.ndarray,
    positions: np.ndarray,
    prior: np.ndarray,
    sweeps: int,
    coefs: np.ndarray,
    corrs: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Moves `coef`, `corr` and `latent` in place, and fills `coefs` and `corrs` with draws."""
    by_term, design_products = transposed(design), gram(design)
    for k in range(len(coefs)):
        for _ in range(sweeps):
            root = invert_lower(cholesky(corr))
            precision = gram(root)
            residuals = _draw_latent(
                latent, product(design, transposed(coef)), root, signs, ends, rng
            )
            _draw_correlations(corr, precision, gram(residuals), len(design), rng)
            scores = product(product(by_term, latent), precision)
            _draw_coefficients(coef, precision, design_products, scores, positions, prior, rng)
        for t in range(len(corr)):
            for j in range(coef.shape[1]):
                coefs[k, t, j] = coef[t, j]
            for s in range(len(corr)):
                corrs[k, t, s] = corr[t, s]


@inlined
def _on_side(mean: float, sd: float, sign: float, rng: np.random.Generator) -> float:
    """A normal draw on the side of 0 that `sign` gives."""
    if sign == 0:
        return mean + sd * normal(rng)
    return mean + sign * sd * draw_between(-sign * mean / sd, math.inf, rng)


@kernel
def _draw_latent(
    latent: np.ndarray,
    means: np.ndarray,
    root: np.ndarray,
    signs: np.ndarray,
    ends: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each value given the others, and the residuals. `root` turns those into innovations.

    The visits after a subject's last are integrated out, and then drawn in turn.
    """
    visits = len(root)
    residuals, innovations = np.empty(latent.shape), np.empty(visits)
    sds = np.zeros((visits + 1, visits))  # of each value given the others before an end
    for j in range(visits):
        information = 0.0
        for a in range(j, visits):
            information += root[a, j] ** 2
            sds[a + 1, j] = 1 / math.sqrt(information)
    for i in range(len(latent)):
        end = ends[i]
        for a in range(end):
            residuals[i, a] = latent[i, a] - means[i, a]
            total = 0.0
            for j in range(a + 1):
                total += root[a, j] * residuals[i, j]
            innovations[a] = total
        for j in range(end):
            pull = 0.0
            for a in range(j, end):
                pull += root[a, j] * innovations[a]
            sd = sds[end, j]
            change = _on_side(latent[i, j] - pull * sd * sd, sd, signs[i, j], rng) - latent[i, j]
            latent[i, j] += change
            residuals[i, j] += change
            for a in range(j, end):
                innovations[a] += root[a, j] * change
        for a in range(end, visits):
            total = normal(rng)
            for j in range(a):
                total -= root[a, j] * residuals[i, j]
            residuals[i, a] = total / root[a, a]
            latent[i, a] = means[i, a] + residuals[i, a]
    return residuals


@kernel
def _draw_correlations(
    corr: np.ndarray, precision: np.ndarray, scatter: np.ndarray, n: int, rng: np.random.Generator
) -> None:
    """A Metropolis step for each correlation. Its inverse Ω follows by Woodbury's identity.

    The prior, `MarginalLKJ()` for latent columns, is |R|^−(p+1) Π Ω_jj^−(p+1)/2 for p visits.
    """
    visits = len(corr)
    left, right = np.empty(visits), np.empty(visits)
    for a in range(visits):
        for b in range(a):
            aa, ab, bb = precision[a, a], precision[a, b], precision[b, b]
            information = (n + 2 * visits) * (aa * bb + ab * ab) / STRIDE**2
            step = normal(rng) / math.sqrt(information)
            det_ratio = (1 + step * ab) ** 2 - step * step * aa * bb
            if det_ratio <= 0:
                continue
            # Ω loses Ω_a left' + Ω_b right'.
            cross, square = step * (1 + step * ab) / det_ratio, step * step / det_ratio
            for j in range(visits):
                left[j] = cross * precision[b, j] - square * bb * precision[a, j]
                right[j] = cross * precision[a, j] - square * aa * precision[b, j]
            log_odds = -(0.5 * n + visits + 1) * math.log(det_ratio)
            for j in range(visits):
                lost = precision[a, j] * left[j] + precision[b, j] * right[j]
                log_odds -= 0.5 * (visits + 1) * math.log1p(-lost / precision[j, j])
                for k in range(visits):
                    lost = precision[a, j] * left[k] + precision[b, j] * right[k]
                    log_odds += 0.5 * lost * scatter[j, k]
            # The step's size depends on Ω, so the way back has another density.
            new_aa, new_bb = aa - aa * left[a] - ab * right[a], bb - ab * left[b] - bb * right[b]
            new_ab = ab - aa * left[b] - ab * right[b]
            back = (n + 2 * visits) * (new_aa * new_bb + new_ab * new_ab) / STRIDE**2
            log_odds += 0.5 * (math.log(back / information) - step * step * (back - information))
            if log_odds > -exponential(rng):
                corr[a, b] = corr[b, a] = corr[a, b] + step
                row_a, row_b = precision[a].copy(), precision[b].copy()
                for j in range(visits):
                    for k in range(visits):
                        precision[j, k] -= row_a[j] * left[k] + row_b[j] * right[k]


@kernel
def _draw_coefficients(
    coef: np.ndarray,
    precision: np.ndarray,
    design_products: np.ndarray,
    scores: np.ndarray,
    positions: np.ndarray,
    prior: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Their normal posterior, whose precision is Ω ⊗ X'X. `scores` is X'z Ω."""
    (visits, terms), free = coef.shape, len(prior)
    information, drawn = np.zeros((free, free)), np.zeros(free)
    for t in range(visits):
        for j in range(terms):
            drawn[positions[t, j]] += scores[j, t]
            for s in range(visits):
                for k in range(terms):
                    weight = precision[t, s] * design_products[j, k]
                    information[positions[t, j], positions[s, k]] += weight
    for j in range(free):
        information[j, j] += prior[j]
    lower = cholesky(information)
    for j in range(free):
        for k in range(j):
            drawn[j] -= lower[j, k] * drawn[k]
        drawn[j] /= lower[j, j]
    for j in range(free - 1, -1, -1):
        drawn[j] += normal(rng)
        for k in range(j + 1, free):
            drawn[j] -= lower[k, j] * drawn[k]
        drawn[j] /= lower[j, j]
    for t in range(visits):
        for j in range(terms):
            coef[t, j] = drawn[positions[t, j]]


def draw_gaps(
    subjects: Subjects, members: np.ndarray, course: Course, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each set and cell: the log odds of a 1 given the subject's outcomes, and a uniform.

    The cell is 1 where its uniform lies below its chance. The uniforms of a subject go together
    as the model says, so a delta in the log odds moves each cell's chance exactly.
    """
    outcomes = subjects.outcomes[members]
    means = subjects.design[members] @ course.coef.mT
    chances, is_one = np.full(means.shape, 0.5), np.zeros(means.shape, bool)
    patterns, pattern_of = np.unique(np.isnan(outcomes), axis=0, return_inverse=True)
    for p, is_missing in enumerate(patterns):
        order, rows = np.argsort(is_missing, kind="stable"), np.flatnonzero(pattern_of == p)
        cells = slice(None), rows[:, None], order
        factors = np.linalg.cholesky(course.cov[:, order[:, None], order])
        given = _signs(outcomes[rows][:, ~is_missing])
        ordered, factors, given = map(np.ascontiguousarray, (means[cells], factors, given))
        chances[cells], is_one[cells] = _given_outcomes(ordered, factors, given, rng)
    chances = chances.clip(1e-12, 1 - 1e-12)
    within = rng.random(chances.shape)
    uniforms = np.where(is_one, within * chances, chances + within * (1 - chances))
    return np.log(chances) - np.log1p(-chances), uniforms


@inlined
def _cdf(x: float) -> float:
    return 0.5 * math.erfc(-x * math.sqrt(0.5))


@kernel
def _given_outcomes(
    means: np.ndarray, factors: np.ndarray, signs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of a 1 in each later cell, and one draw of them, given the first cells' `signs`.

    The latent values behind those come from the importance sampler of Geweke, Hajivassiliou and
    Keane. They must be drawn anew, since a strategy changes their distribution.
    """
    (sets, rows, visits), known = means.shape, signs.shape[1]
    chances, is_one = np.zeros(means.shape), np.zeros(means.shape, np.bool_)
    innovations, chosen, sds = np.empty(visits), np.empty(visits), np.empty(visits)
    for s in range(sets):
        factor = factors[s]
        for t in range(known, visits):
            variance = 0.0
            for j in range(known, t + 1):
                variance += factor[t, j] ** 2
            sds[t] = math.sqrt(variance)
        for i in range(rows):
            total = 0.0
            for _ in range(PARTICLES if known else 1):
                weight = 1.0
                for t in range(visits):
                    mean = means[s, i, t]
                    for j in range(min(t, known)):
                        mean += factor[t, j] * innovations[j]
                    if t < known:
                        margin = signs[i, t] * mean / factor[t, t]
                        weight = max(weight * _cdf(margin), 1e-300) if t else 1.0
                        innovations[t] = signs[i, t] * draw_between(-margin, math.inf, rng)
                    else:
                        chances[s, i, t] += weight * _cdf(mean / sds[t])
                total += weight
                if rng.random() * total <= weight:
                    for j in range(known):
                        chosen[j] = innovations[j]
            for t in range(known, visits):
                chosen[t], value = normal(rng), means[s, i, t]
                for j in range(t + 1):
                    value += factor[t, j] * chosen[j]
                chances[s, i, t] /= total
                is_one[s, i, t] = value > 0
    return chances, is_one


def outcomes_at(log_odds: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    return uniforms < 0.5 + 0.5 * np.tanh(0.5 * log_odds)
