"""Data augmentation (Tanner and Wong 1987): draw the hidden cells, then the parameters."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_missing.bayes import nuts
from bayes_missing.bayes.augmentation.censored_groups import (
    CensoredGroups,
    censored_groups,
    update_censored_groups,
)
from bayes_missing.bayes.augmentation.chain import Chain, residual_scatter, standardise_latent
from bayes_missing.bayes.augmentation.coefficients import update_coef, update_selection
from bayes_missing.bayes.augmentation.columnwise import update_columns
from bayes_missing.bayes.augmentation.covariance import (
    add_ridge,
    draw_covariance,
    update_covariance,
    variance_terms,
)
from bayes_missing.bayes.augmentation.thresholds import update_thresholds
from bayes_missing.bayes.augmentation.unseen_pairs import update_unseen_pairs
from bayes_missing.bayes.prior_terms import PriorTerms, prior_terms
from bayes_missing.likelihood.blocks import Blocks
from bayes_missing.likelihood.completion import complete
from bayes_missing.likelihood.linalg import gram, transposed
from bayes_missing.likelihood.parameters import Parameters, regressions
from bayes_missing.likelihood.structure import Structure
from bayes_missing.ml.exploration import Exploration
from bayes_missing.model.problem import Problem
from bayes_missing.model.space import starting_point
from bayes_missing.runtime.jit import kernel
from bayes_missing.runtime.progress import progress
from bayes_missing.runtime.threads import checkpoint, in_parallel

WARM_UP = (20, 40, 60, 30)  # the proposal is tuned after each stage but the last
SPARSE_SHARE = 0.65  # a column seen in fewer of the rows gets a step of its own


class Sparse(NamedTuple):
    """For each mostly missing column, the parts of `Blocks` that leave out the rows without it."""

    columns: np.ndarray
    rows: np.ndarray
    ends: np.ndarray
    scatter: np.ndarray


class Extras(NamedTuple):
    """For the steps that continuous columns under MAR and a conjugate prior do without."""

    categories: np.ndarray  # (p, rows): each row's category in a discrete column, or −1
    unseen_pairs: np.ndarray
    by_column: bool  # whether Σ also moves one column at a time


class Setup(NamedTuple):
    """What every step of every chain reads. The steps of a part that is None are not compiled."""

    prior: PriorTerms
    structure: Structure
    blocks: Blocks
    n: float
    design_root: np.ndarray
    is_conjugate: bool
    sparse: Sparse | None
    extras: Extras | None
    censored_groups: CensoredGroups | None


def obstacle(problem: Problem) -> str | None:
    """Why augmentation cannot sample this problem, if it cannot."""
    structure = problem.structure
    if reason := nuts.obstacle(problem):
        return reason
    if problem.is_weighted:
        return "sampling weights"
    if problem.truncated.any():
        return "a truncated column"
    if structure.slope_sd.any():
        return "a selection slope that is not fixed"
    if (_in_equations(problem) & problem.discrete).any():
        return "selection on a binary or ordinal column"
    return None


def _in_equations(problem: Problem) -> np.ndarray:
    """Which modelled columns some selection equation depends on."""
    found = problem.structure.free[:, : problem.p].any(axis=0)
    found[problem.structure.selected] = True
    return found


def _stands_alone(problem: Problem) -> np.ndarray:
    """Which columns have no thresholds or selection equation that would have to move with them."""
    return ~problem.discrete & ~_in_equations(problem)


class Augmentation:
    """Chains that can be run on, each time for longer."""

    def __init__(
        self,
        problem: Problem,
        exploration: Exploration,
        seeds: list[np.random.SeedSequence],
    ) -> None:
        self.setup = _setup(problem, exploration)
        self.rngs = [np.random.default_rng(seed) for seed in seeds]
        starts = [starting_point(problem, start) for start in exploration.starts]
        self.chains = [
            _dispersed(starts[c % len(starts)], self.setup, rng) for c, rng in enumerate(self.rngs)
        ]

    def sample(self, draws: int, thin: int) -> tuple[Parameters, dict[str, np.ndarray]]:
        """Warm up, then keep every `thin`-th state. Returns the draws and their statistics."""
        shape = (len(self.chains), draws)
        kept, accepted = _storage(self.chains[0], shape), np.zeros(shape)
        stretch = thin * (3 if self.setup.blocks.has_intervals else 1)
        steps = len(self.chains) * (draws * thin + sum(WARM_UP) * stretch)

        def job(c: int) -> None:
            chain, rng = self.chains[c], self.rngs[c]
            residual = (
                (self.setup.n + self.setup.prior.extra_df + 1) * chain.cov_chol @ chain.cov_chol.T
            )
            for stage in WARM_UP:
                proposal_scale = _proposal_scale(residual, chain, self.setup)
                scrap = _storage(chain, (stage,)), np.zeros(stage)
                residual = _run(chain, self.setup, proposal_scale, stretch, *scrap, rng, advance)
            _run(chain, self.setup, proposal_scale, thin, kept.at(c), accepted[c], rng, advance)

        with progress("Sampling by data augmentation", steps) as advance:
            in_parallel(job, range(len(self.chains)))
        return kept, {"acceptance_rate": accepted}


def _setup(problem: Problem, exploration: Exploration) -> Setup:
    blocks, structure = problem.blocks, problem.structure
    design = problem.layout.design
    categories = np.full((problem.p, len(blocks.values) * problem.discrete.any()), -1, np.int32)
    for j in np.flatnonzero(problem.discrete):
        seen = blocks.recorded[blocks.pattern_of_row, j]
        categories[j, seen] = blocks.bins[seen, j] - structure.first_cut[j] + 1
    prior = prior_terms(problem)
    # Every term that is not a function of Ω's diagonal is then the Wishart's own.
    is_wishart = prior.det_power == -(prior.extra_df + problem.p + 1) / 2
    is_wishart = is_wishart and not (prior.rate or prior.power)
    is_conjugate = bool(is_wishart and not problem.discrete.any())
    extras = Extras(
        categories,
        np.ascontiguousarray(exploration.never_together[: 0 if problem.selections else None]),
        bool(not is_wishart and problem.p > 1 and problem.n < 4 * problem.p),
    )
    is_plain = is_conjugate and not problem.selections and not len(extras.unseen_pairs)
    return Setup(
        prior,
        structure,
        blocks,
        float(problem.n),
        np.tril(np.linalg.inv(np.linalg.cholesky(blocks.scatter[design, design]))),
        is_conjugate,
        _sparse(problem, exploration),
        None if is_plain else extras,
        censored_groups(problem, _stands_alone(problem)),
    )


def _sparse(problem: Problem, exploration: Exploration) -> Sparse | None:
    blocks = problem.blocks
    is_sparse = problem.observed_counts < SPARSE_SHARE * problem.n
    is_sparse[[spot.column for spot in exploration.blind_spots]] = True
    columns = np.flatnonzero(is_sparse & _stands_alone(problem))
    if not len(columns):
        return None
    seen = blocks.recorded.T[columns]
    scatter = np.empty((len(columns), *blocks.scatter.shape))
    for k, has in enumerate(seen):
        values = blocks.values[has[blocks.pattern_of_row]]
        scatter[k] = values.T @ values
    ends = np.ascontiguousarray(blocks.ends * seen[..., None])
    return Sparse(columns, seen @ blocks.counts, ends, scatter)


def _dispersed(start: Parameters, setup: Setup, rng: np.random.Generator) -> Chain:
    """A chain that starts a few standard errors from `start`, so that R-hat can speak."""
    (p, q), spread = start.coef.shape, min(2 / np.sqrt(setup.n), 0.3)
    noise = spread * rng.standard_normal((p, p + q))
    lower = np.tril(noise[:, :p], -1) + np.diag(np.exp(noise.diagonal() / 2))
    inverse = np.linalg.cholesky(start.cov) @ lower
    coef = start.coef + inverse @ noise[:, p:]
    chain = Chain(
        coef,
        np.tril(np.linalg.inv(inverse)),
        inverse,
        start.selection.copy(),
        start.edges.copy(),
        setup.blocks.values.copy(),
    )
    discrete = setup.structure.cuts > 0
    coef[discrete, 0] = 0.0
    sd = np.where(discrete, np.linalg.norm(inverse, axis=1), 1.0)
    chain.precision_root[:], inverse[:] = chain.precision_root * sd, inverse / sd[:, None]
    return chain


def _proposal_scale(residual: np.ndarray, chain: Chain, setup: Setup) -> np.ndarray:
    """The proposal's prior scale matrix: the one whose gradient matches the prior's at the mode.

    Given a typical residual scatter S, the mode solves S = (n − 2 det_power − p − 1) Σ + Σ W Σ,
    where the diagonal matrix W is −2 × the slope of each variance's log prior.
    """
    if setup.is_conjugate:
        return np.zeros_like(residual)
    a, k, b = variance_terms(chain, setup.prior, setup.structure).T
    df = setup.n + setup.prior.extra_df
    linear = df - 2 * (setup.prior.det_power + (setup.prior.extra_df + len(residual) + 1) / 2)
    cov = residual / (df + 1)
    for _ in range(8):
        variance = cov.diagonal()
        root = np.sqrt(np.maximum(2 * (a + k / variance - b / variance**2), 1e-3))
        values, vectors = np.linalg.eigh(residual * np.outer(root, root))
        total = np.sqrt(linear**2 + 4 * values.clip(0)) + abs(linear)
        values = 2 * values / total if linear > 0 else total / 2  # the root that keeps its digits
        cov = (vectors * values) @ vectors.T / np.outer(root, root)
    return df * cov - residual


def _storage(chain: Chain, shape: tuple[int, ...]) -> Parameters:
    parts = chain.coef, chain.precision_root, chain.selection, chain.edges
    return Parameters(*(np.empty(shape + part.shape) for part in parts))


def _run(
    chain: Chain,
    setup: Setup,
    proposal_scale: np.ndarray,
    thin: int,
    kept: Parameters,
    accepted: np.ndarray,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> np.ndarray:
    """Fill `kept` in batches short enough for Ctrl-C. Returns the mean residual scatter."""
    residual, done = np.zeros_like(proposal_scale), 0
    batch = 1 + 200_000 // (thin * (setup.blocks.values.size + proposal_scale.size))
    while done < len(accepted):
        checkpoint()
        part, began = slice(done, min(done + batch, len(accepted))), time.perf_counter()
        _steps(chain, setup, proposal_scale, thin, kept.at(part), accepted[part], residual, rng)
        advance((part.stop - done) * thin)
        done, batch = part.stop, batch * (4 if time.perf_counter() - began < 0.05 else 1)
    return residual / (len(accepted) * thin)


@kernel
def _steps(
    chain: Chain,
    setup: Setup,
    proposal_scale: np.ndarray,
    thin: int,
    kept: Parameters,
    accepted: np.ndarray,
    residual_sum: np.ndarray,
    rng: np.random.Generator,
) -> None:
    for draw in range(len(accepted)):
        for _ in range(thin):
            _update_sparse(chain, setup, setup.sparse, rng)
            share = _sweep(chain, setup, setup.extras, proposal_scale, residual_sum, rng)
            accepted[draw] += share / thin
            groups, bins = setup.censored_groups, setup.blocks.bins
            update_censored_groups(chain, groups, bins, setup.prior, rng)
        _add(kept.coef[draw], chain.coef, 0.0)
        _add(kept.cov[draw], gram(transposed(chain.cov_chol)), 0.0)
        _add(kept.selection[draw], chain.selection, 0.0)
        for edge in range(len(chain.edges)):
            kept.edges[draw, edge] = chain.edges[edge]


@kernel
def _sweep(
    chain: Chain,
    setup: Setup,
    extras: Extras | None,
    proposal_scale: np.ndarray,
    residual_sum: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Update everything once. Returns the share of Σ's proposals that were accepted.

    numba drops a branch on None only if it tests an argument, so `extras` is one.
    """
    prior, structure, n, p = setup.prior, setup.structure, setup.n, len(proposal_scale)
    if extras is not None and len(extras.unseen_pairs):
        update_unseen_pairs(chain, extras.unseen_pairs, prior, rng)
    scatter = complete(_precision(chain), chain.edges, setup.blocks, chain.filled, 1, rng)
    residual = residual_scatter(scatter, chain, p)
    add_ridge(residual, chain, prior, rng)
    _add(residual_sum, residual, 1.0)
    if extras is None or setup.is_conjugate:
        share = draw_covariance(chain, residual, n + prior.extra_df, rng)
    else:
        share = update_covariance(chain, residual, n, proposal_scale, prior, structure, rng)
    if extras is not None and extras.by_column:
        update_columns(chain, 0, p, residual, n, prior, structure, rng)
    update_coef(chain, scatter, setup.design_root, prior, structure, rng)
    if extras is not None:
        update_selection(chain, scatter, prior, structure, rng)
        if extras.categories.size:
            _update_categories(chain, extras.categories, prior, structure, rng)
    return share


@kernel
def _update_categories(
    chain: Chain,
    categories: np.ndarray,
    prior: PriorTerms,
    structure: Structure,
    rng: np.random.Generator,
) -> None:
    standardise_latent(chain, structure)
    precision = _precision(chain)
    for j in range(len(categories)):
        cuts = structure.cuts[j]
        if cuts:
            first = structure.first_cut[j] - 1
            ends = chain.edges[first : first + cuts + 2]
            powers = prior.category_power[first : first + cuts + 1]
            update_thresholds(j, ends, powers, chain.filled, categories[j], precision, rng)


@kernel
def _precision(chain: Chain) -> np.ndarray:
    return gram(regressions(chain.precision_root, chain.coef, chain.selection))


@kernel
def _update_sparse(
    chain: Chain, setup: Setup, sparse: Sparse | None, rng: np.random.Generator
) -> None:
    """Update each mostly missing column from the rows that have it, and no others."""
    if sparse is None:
        return
    (p, q), whole = chain.coef.shape, setup.blocks
    for k, j in enumerate(sparse.columns):
        blocks = Blocks(
            whole.values, whole.bins, whole.weights, whole.source, whole.starts, whole.counts,
            whole.hidden, sparse.ends[k], sparse.scatter[k],
        )  # fmt: skip
        scatter = complete(_precision(chain), chain.edges, blocks, chain.filled, 1, rng)
        residual = residual_scatter(scatter, chain, p + q)
        add_ridge(residual, chain, setup.prior, rng)
        update_columns(chain, j, j + 1, residual, sparse.rows[k], setup.prior, setup.structure, rng)


@kernel
def _add(target: np.ndarray, source: np.ndarray, keep: float) -> None:
    """target = source, plus what it held if `keep`. Slice assignment compiles far more slowly."""
    for a in range(target.shape[0]):
        for b in range(target.shape[1]):
            target[a, b] = source[a, b] + target[a, b] if keep else source[a, b]
