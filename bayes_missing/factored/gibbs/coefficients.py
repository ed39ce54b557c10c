"""Draw one equation's parameters given the completed rows."""

import math

import numpy as np

from bayes_missing.bayes.augmentation.overrelaxation import overrelaxed
from bayes_missing.factored.gibbs.arrays import Equations, State, knots_of
from bayes_missing.factored.gibbs.cells import OVERRELAXATION
from bayes_missing.factored.gibbs.dispatch import density_and_score
from bayes_missing.likelihood.linalg import cholesky, invert_lower
from bayes_missing.likelihood.variates import exponential, gamma, normal
from bayes_missing.likelihood.vectors import add_multiple, dot, fill
from bayes_missing.runtime.jit import kernel

SHORT_STEP_CHANCE = 0.15  # of a much shorter step, which leaves a tail that the full one overshoots


@kernel
def cross_products(equations: Equations, state: State) -> np.ndarray:
    gram = equations.complete_gram.copy()
    for a in range(len(gram)):
        left = state.features[a, : equations.incomplete_rows]
        for b in range(a + 1):
            gram[a, b] += dot(left, state.features[b])
            gram[b, a] = gram[a, b]
    return gram


@kernel
def update_normal(
    e: int, gram: np.ndarray, equations: Equations, state: State, rng: np.random.Generator
) -> None:
    """Both draws are exact. The half-Cauchy prior of the SD is a gamma mixture of gammas."""
    own, y = _features(e, equations), equations.response_feature[e]
    size, coef = len(own), state.coef[equations.first_output[e]]
    prior, weight = equations.prior_precision[equations.first_entry[e] :], 1 / state.sigma[e] ** 2
    precision, pull = np.empty((size, size)), np.empty(size)
    for a in range(size):
        pull[a] = weight * gram[own[a], y]
        for b in range(size):
            precision[a, b] = weight * gram[own[a], own[b]] + prior[a * size + b]
            pull[a] -= precision[a, b] * coef[own[b]]
    whitener = invert_lower(cholesky(precision))
    for a in range(size):
        distance = -dot(whitener[a], pull)
        move = overrelaxed(distance, 0.0, normal(rng), OVERRELAXATION) - distance
        for b in range(a + 1):
            coef[own[b]] += move * whitener[a, b]

    squares = gram[y, y]
    for a in own:
        squares += coef[a] * (dot(gram[a], coef) - 2 * gram[a, y])
    rate = exponential(rng) / (1 + weight) + squares / 2
    state.sigma[e] = math.sqrt(rate / gamma((state.values.shape[1] + 1) / 2, rng))
    eta = state.eta[equations.first_output[e], : equations.incomplete_rows]
    _predict(eta, coef, own, state.features)


@kernel
def update_general(e: int, equations: Equations, state: State, rng: np.random.Generator) -> bool:
    """A Metropolis-Hastings step about a Newton step, which is exact for a normal posterior.

    In whitened coordinates it moves by s g + √(s (2 − s)) ε, with g the gradient and s the share
    of the step (Cotter, Roberts, Stuart and White 2013). Returns whether it was accepted.
    """
    own, first, last = (
        _features(e, equations),
        equations.first_output[e],
        equations.first_output[e + 1],
    )
    coef, eta = state.coef[first:last], state.eta[first:last]
    size, root = len(own) * len(coef), state.root[equations.first_entry[e] :]
    share = state.step[e] * (0.2 if rng.random() < SHORT_STEP_CHANCE else 1.0)
    variance = share * (2 - share)

    height, gradient = _log_posterior(e, coef, eta, equations, state)
    move, moved = np.empty(size), coef.copy()
    for a in range(size):
        noise = normal(rng)
        height -= 0.5 * noise * noise
        move[a] = share * gradient[a] + math.sqrt(variance) * noise
    for a in range(size):
        moved[a // len(own), own[a % len(own)]] += dot(move, root[a * size :])
    moved_eta = np.empty(eta.shape)
    for k in range(len(coef)):
        _predict(moved_eta[k], moved[k], own, state.features)
    moved_height, gradient = _log_posterior(e, moved, moved_eta, equations, state)
    for a in range(size):
        moved_height -= 0.5 * (move[a] + share * gradient[a]) ** 2 / variance
    if not exponential(rng) > height - moved_height:
        return False
    for k in range(len(coef)):
        for f in own:
            coef[k, f] = moved[k, f]
        for i in range(eta.shape[1]):
            eta[k, i] = moved_eta[k, i]
    return True


@kernel
def _log_posterior(
    e: int, coef: np.ndarray, eta: np.ndarray, equations: Equations, state: State
) -> tuple[float, np.ndarray]:
    """With its gradient in whitened coordinates."""
    own, entry = _features(e, equations), equations.first_entry[e]
    response, knots = state.values[equations.response[e]], knots_of(e, equations)
    density, score = density_and_score(equations.family[e], e, response, eta, knots, state.callback)
    size, height = len(own) * len(coef), 0.0
    for each in density:
        height += each
    flat, gradient = np.empty(size), np.zeros(size)
    for a in range(size):
        flat[a] = coef[a // len(own), own[a % len(own)]]
    pull = np.empty(size)
    for a in range(size):
        pull[a] = dot(flat, equations.prior_precision[entry + a * size :])
    square, weight, rate = dot(flat, pull), equations.taper[e, 0], equations.taper[e, 1]
    height -= 0.5 * square + weight * math.log1p(rate * square)
    strength = 1 + 2 * weight * rate / (1 + rate * square)
    for a in range(size):
        slope = dot(score[a // len(own)], state.features[own[a % len(own)]]) - strength * pull[a]
        for b in range(size):
            gradient[b] += slope * state.root[entry + a * size + b]
    return height, gradient


@kernel
def _features(e: int, equations: Equations) -> np.ndarray:
    return equations.features[equations.first_feature[e] : equations.first_feature[e + 1]]


@kernel
def _predict(eta: np.ndarray, coef: np.ndarray, own: np.ndarray, features: np.ndarray) -> None:
    fill(eta, 0.0)
    for f in own:
        add_multiple(eta, coef[f], features[f])
