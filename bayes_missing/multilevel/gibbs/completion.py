"""Given the parameters, draw the intercepts, the missing cells and the latent values."""

import math
from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.truncated_normal import draw_between
from bayes_missing.multilevel.gibbs.state import Data, State
from bayes_missing.runtime.jit import inlined, kernel


class Evidence(NamedTuple):
    """The observed cells of cluster c have the log-likelihood h'b − b'Ab / 2 in its intercepts."""

    precision: np.ndarray  # A
    linear: np.ndarray  # h
    gains: np.ndarray  # for each pattern, the output of `_eliminate`


@inlined
def _eliminate(precision: np.ndarray, hidden: np.ndarray, gains: np.ndarray) -> None:
    """Integrate the hidden variables out of `precision`, one by one.

    Row m of `gains` gets the regression of m on those that remain, with its SD on the diagonal.
    """
    size = len(precision)
    for m in range(len(hidden)):
        if hidden[m]:
            variance = 1 / precision[m, m]
            for b in range(size):
                gains[m, b] = -precision[m, b] * variance
            for a in range(size):
                factor = precision[a, m]
                if factor != 0:
                    for b in range(size):
                        precision[a, b] += factor * gains[m, b]
            for a in range(size):
                precision[a, m] = precision[m, a] = 0.0
            gains[m, m] = math.sqrt(variance)


@inlined
def _draw_hidden(
    x: np.ndarray, hidden: np.ndarray, gains: np.ndarray, rng: np.random.Generator
) -> None:
    for m in range(len(hidden) - 1, -1, -1):
        if hidden[m]:
            x[m] = rng.standard_normal()
            total = 0.0
            for b in range(len(x)):
                total += gains[m, b] * x[b]
            x[m] = total


@kernel
def gather_evidence(state: State, data: Data) -> Evidence:
    clusters, q = len(state.intercepts), len(data.inner)
    found = Evidence(
        np.zeros((clusters, q, q)), np.zeros((clusters, q)), np.zeros((len(data.hidden), q, q))
    )
    _add_evidence(found, state, data, np.zeros((q, q)), np.zeros(q))
    return found


@inlined
def _add_evidence(
    found: Evidence, state: State, data: Data, precision: np.ndarray, total: np.ndarray
) -> None:
    """`precision` and `total` are room to work in."""
    q, values = len(total), state.values
    for g in range(len(data.hidden)):
        for a in range(q):
            for b in range(q):
                precision[a, b] = state.within_precision[a, b]
        _eliminate(precision, data.hidden[g], found.gains[g])
        count, last = 0, data.starts[g + 1] - 1
        for row in range(data.starts[g], last + 1):
            count += 1
            for a in range(q):
                total[a] += values[row, a]
            c = data.cluster[row]
            if row == last or data.cluster[row + 1] != c:
                for a in range(q):
                    for b in range(q):
                        found.precision[c, a, b] += count * precision[a, b]
                        found.linear[c, b] += total[a] * precision[a, b]
                    total[a] = 0.0
                count = 0


@kernel
def draw_intercepts(state: State, data: Data, evidence: Evidence, rng: np.random.Generator) -> None:
    """With the missing cells integrated out, so that small clusters mix as well as large ones."""
    p, inner = len(state.mean), data.inner
    # A last variable, always 1, carries the linear term.
    prior, joint = np.zeros((p + 1, p + 1)), np.zeros((p + 1, p + 1))
    gains, x = np.zeros((p, p + 1)), np.ones(p + 1)
    for a in range(p):
        for b in range(p):
            prior[a, b] = state.between_precision[a, b]
            prior[a, p] -= prior[a, b] * state.mean[b]
    for c in range(len(state.intercepts)):
        for a in range(p):
            x[a] = state.intercepts[c, a]
            for b in range(p + 1):
                joint[a, b] = prior[a, b]
        for a in range(len(inner)):
            joint[inner[a], p] -= evidence.linear[c, a]
            for b in range(len(inner)):
                joint[inner[a], inner[b]] += evidence.precision[c, a, b]
        _eliminate(joint, data.is_free[c], gains)
        _draw_hidden(x, data.is_free[c], gains, rng)
        for a in range(p):
            state.intercepts[c, a] = x[a]


@inlined
def draw_residuals(state: State, data: Data, evidence: Evidence, rng: np.random.Generator) -> None:
    for g in range(len(data.hidden)):
        hidden, gains = data.hidden[g], evidence.gains[g]
        for row in range(data.starts[g], data.starts[g + 1]):
            x, c = state.residuals[row], data.cluster[row]
            for a in range(len(x)):
                x[a] = state.values[row, a] - state.intercepts[c, data.inner[a]]
            _draw_hidden(x, hidden, gains, rng)


@kernel
def draw_latent(
    k: int,
    values: np.ndarray,
    residuals: np.ndarray,
    precision: np.ndarray,
    ends: np.ndarray,
    codes: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Redraw column k of one level within its categories. Returns each cell's conditional mean."""
    sd, means = precision[k, k] ** -0.5, np.zeros(len(codes))
    for row, code in enumerate(codes):
        if code >= 0:
            pull = 0.0
            for b in range(len(precision)):
                pull += precision[k, b] * residuals[row, b]
            mean = means[row] = values[row, k] - pull * sd**2
            drawn = draw_between((ends[code] - mean) / sd, (ends[code + 1] - mean) / sd, rng)
            residuals[row, k] += mean + sd * drawn - values[row, k]
            values[row, k] = mean + sd * drawn
    return means


@kernel
def deviations(state: State) -> np.ndarray:
    """u of each cluster."""
    found = state.intercepts.copy()
    for c in range(len(found)):
        for a in range(len(state.mean)):
            found[c, a] -= state.mean[a]
    return found


@kernel
def ends_of(j: int, state: State, data: Data) -> np.ndarray:
    return state.edges[data.first_edge[j] : data.first_edge[j] + data.cuts[j] + 2]


@kernel
def complete(state: State, data: Data, sweeps: int, rng: np.random.Generator) -> None:
    """One sweep is an exact draw if no column is discrete."""
    for _ in range(sweeps):
        evidence = gather_evidence(state, data)
        draw_intercepts(state, data, evidence, rng)
        draw_residuals(state, data, evidence, rng)
        for a, j in enumerate(data.inner):
            if data.cuts[j]:
                ends, codes = ends_of(j, state, data), data.row_codes[a]
                draw_latent(
                    a, state.values, state.residuals, state.within_precision, ends, codes, rng
                )
        for j in range(len(state.mean)):
            if data.cuts[j]:
                ends, codes = ends_of(j, state, data), data.cluster_codes[j]
                precision = state.between_precision
                draw_latent(j, state.intercepts, deviations(state), precision, ends, codes, rng)
