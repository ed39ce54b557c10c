"""A chain's steps: NUTS (Hoffman and Gelman 2014) with multinomial choice (Betancourt 2017).

nutpie cannot serve here, since a Gibbs sweep over the latent responses changes the density between
one step and the next. Momenta are standard normal, and `metric` takes them to velocities.
"""

from typing import NamedTuple

import numpy as np

from bayes_missing.likelihood.ghk import Nodes
from bayes_missing.likelihood.vectors import add_multiple, copy_into, dot
from bayes_missing.runtime.jit import compact, kernel
from bayes_missing.structural.kernels import CellMap, GroupBlocks, implied
from bayes_missing.structural.prior import StructuralPrior
from bayes_missing.structural.sampling.coordinates import constrain
from bayes_missing.structural.sampling.density import log_posterior
from bayes_missing.structural.sampling.responses import Responses, draw_responses

MOST_DEPTH = 9
DIVERGENT = 1000.0  # an error in the energy, as in Stan

# The columns of a record, named as in `nutpie_runs.STATISTICS`.
DIVERGING, MAXDEPTH_REACHED, DEPTH, N_STEPS, ENERGY, LOGP, STEP_SIZE, ACCEPTANCE = range(8)


class Tuning(NamedTuple):
    metric: np.ndarray  # its rows are the velocities of the momenta
    step_size: float
    target: float  # the acceptance rate that the step size is tuned to, or 0 to keep it


@kernel
def _kick(momentum: np.ndarray, step: float, metric: np.ndarray, gradient: np.ndarray) -> None:
    for a in range(len(momentum)):
        momentum[a] += step * dot(metric[a], gradient)


@kernel
def _is_u_turn(momenta: np.ndarray, sums: np.ndarray, first: int, last: int) -> bool:
    """Of the leaves from `first` to `last`. `sums[i]` adds up the momenta before leaf i."""
    for end in (first, last):
        if dot(momenta[end], sums[last + 1]) <= dot(momenta[end], sums[first]):
            return True
    return False


@kernel
def _has_turned(momenta: np.ndarray, sums: np.ndarray, last: int) -> bool:
    """Whether a subtree that ends at leaf `last` makes a U-turn.

    As in Stan, so is each half tested with the nearest leaf of the other. A path that has gone all
    the way round would otherwise pass.
    """
    size = 2
    while (last + 1) % size == 0:
        first, middle = last + 1 - size, last + 1 - size // 2
        for start, stop in ((first, last), (first, middle), (middle - 1, last)):
            if _is_u_turn(momenta, sums, start, stop):
                return True
        size *= 2
    return False


@kernel
def _opposes(some: np.ndarray, rest: np.ndarray, first: np.ndarray, last: np.ndarray) -> bool:
    """Whether a path whose momenta add up to `some` + `rest` makes a U-turn at either end."""
    return min(dot(some, first) + dot(rest, first), dot(some, last) + dot(rest, last)) <= 0


@compact
def advance(
    x: np.ndarray,
    draws: np.ndarray,
    records: np.ndarray,
    tuning: Tuning,
    prior: StructuralPrior,
    cell_map: CellMap,
    data: GroupBlocks | None,
    nodes: Nodes | None,
    rows: Responses | None,
    rng: np.random.Generator,
) -> float:
    """Move x by a step for each row of `draws` and `records`. Returns the tuned step size."""
    size, metric, log_step = len(x), tuning.metric, np.log(tuning.step_size)
    momenta, sums = np.zeros((2**MOST_DEPTH, size)), np.zeros((2**MOST_DEPTH + 1, size))
    end_x, end_momentum, end_gradient = (
        np.zeros((2, size)),
        np.zeros((2, size)),
        np.zeros((2, size)),
    )
    total, candidate, joint = np.zeros(size), np.zeros(size), np.zeros(size)
    settled = 0.0
    for i in range(len(draws)):
        if rows is not None:
            for g in range(len(cell_map.base)):
                draw_responses(implied(constrain(x, prior), cell_map, g), rows, g, rng)
        value, gradient = log_posterior(x, prior, cell_map, data, nodes, rows)
        for a in range(size):
            total[a] = rng.standard_normal()
        for side in range(2):
            copy_into(end_x[side], x)
            copy_into(end_momentum[side], total)
            copy_into(end_gradient[side], gradient)
        step_size = np.exp(log_step) * (0.8 + 0.4 * rng.random())  # so that no orbit repeats
        record, energy = records[i], dot(total, total) / 2 - value
        record[LOGP], record[ENERGY], record[STEP_SIZE] = value, energy, step_size
        weight, is_over = 1.0, False

        while not is_over and record[DEPTH] < MOST_DEPTH:
            side = int(rng.random() < 0.5)
            step, here, momentum = (2 * side - 1) * step_size, end_x[side], end_momentum[side]
            new_weight, candidate_value, leaves = 0.0, value, 1 << int(record[DEPTH])
            copy_into(joint, momentum)
            for leaf in range(leaves):
                _kick(momentum, step / 2, metric, end_gradient[side])
                for a in range(size):
                    add_multiple(here, step * momentum[a], metric[a])
                value, gradient = log_posterior(here, prior, cell_map, data, nodes, rows)
                copy_into(end_gradient[side], gradient)
                _kick(momentum, step / 2, metric, gradient)
                error = dot(momentum, momentum) / 2 - value - energy
                record[N_STEPS] += 1
                if not error < DIVERGENT:
                    record[DIVERGING] = value != -np.inf  # the edge of the prior is no divergence
                    is_over = True
                    break
                leaf_weight = np.exp(min(-error, 600.0))
                record[ACCEPTANCE] += min(leaf_weight, 1.0)
                new_weight += leaf_weight
                if rng.random() * new_weight <= leaf_weight:
                    copy_into(candidate, here)
                    candidate_value = value
                for a in range(size):
                    momenta[leaf, a], sums[leaf + 1, a] = momentum[a], sums[leaf, a] + momentum[a]
                if _has_turned(momenta, sums, leaf):
                    is_over = True
                    break
            if not is_over:
                if rng.random() * weight < new_weight:
                    copy_into(x, candidate)
                    record[LOGP] = candidate_value
                weight += new_weight
                record[DEPTH] += 1
                far, new = end_momentum[1 - side], sums[leaves]
                is_over = _opposes(total, new, far, momentum)
                is_over |= _opposes(total, momenta[0], far, momenta[0])
                is_over |= _opposes(new, joint, joint, momentum)
                add_multiple(total, 1.0, new)

        record[MAXDEPTH_REACHED] = not is_over
        record[ACCEPTANCE] /= record[N_STEPS]
        copy_into(draws[i], x)
        if tuning.target > 0:  # Robbins–Monro, with the average of its second half
            log_step += 2 * (record[ACCEPTANCE] - tuning.target) / np.sqrt(i + 4.0)
        if 2 * i + 1 >= len(draws):
            settled += log_step
    return float(np.exp(settled / ((len(draws) + 1) // 2)))
