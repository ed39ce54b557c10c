"""Whether a run can be trusted, in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_missing.likelihood.parameters import Parameters
from bayes_missing.model.moments import pair_correlations
from bayes_missing.model.problem import Problem
from bayes_missing.wording import quoted

MAX_R_HAT = 1.01
MIN_ESS = 400
METHOD_NAMES = {"augmentation": "data augmentation", "nuts": "NUTS", "pymc": "NUTS in PyMC"}


@dataclass(frozen=True)
class Diagnostics:
    """The worst of each check over all monitored quantities.

    Attributes
    ----------
    method : str
        The sampler that gave the draws: "augmentation", "nuts" or "pymc".
    thin : int
        Steps taken for each draw kept.
    problems : tuple of str
        What failed; empty when `ok`.
    """

    method: str
    chains: int
    draws: int
    thin: int
    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    max_depth_reached: int
    problems: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def is_settled(self) -> bool:
        """Whether the run passed, or has so few draws that no longer one would."""
        return self.ok or self.chains * self.draws < 1.2 * MIN_ESS

    @property
    def ess(self) -> float:
        """The lesser of the bulk and tail effective sample sizes."""
        return min(self.ess_bulk, self.ess_tail)

    @property
    def can_diverge(self) -> bool:
        """Whether the sampler follows a gradient, and so has divergences and a tree depth."""
        return self.method != "augmentation"

    def __repr__(self) -> str:
        name = METHOD_NAMES[self.method]
        thinned = f", thinned by {self.thin}" if self.thin > 1 else ""
        divergences = f", {self.divergences} divergences" if self.can_diverge else ""
        verdict = "Converged" if self.ok else f"NOT CONVERGED. {' '.join(self.problems)} Run"
        return (
            f"{verdict}: {self.chains} chains of {self.draws} draws by {name}{thinned}; R-hat at "
            f"most {self.r_hat:.3f}, effective sample size at least {self.ess:.0f}{divergences}."
        )


def monitored(problem: Problem, draws: Parameters) -> tuple[list[str], np.ndarray]:
    """The name and the draws of every free parameter."""
    names, structure = [quoted(name) for name in problem.columns], problem.structure
    sd = np.sqrt(np.diagonal(draws.cov, axis1=-2, axis2=-1))
    a, b = np.triu_indices(problem.p, 1)
    labels = [f"the correlation of {names[i]} and {names[j]}" for i, j in zip(a, b, strict=True)]
    parts = []

    def add(label: str, values: np.ndarray) -> None:
        labels.extend([label] * values.shape[-1])
        parts.append(values)

    for j, name in enumerate(names):
        add(f"a covariate's effect on {name}", draws.coef[..., j, 1:])
        if cuts := structure.cuts[j]:
            add(f"a threshold of {name}", draws.edges[..., structure.first_cut[j] :][..., :cuts])
        else:
            add(f"the mean of {name}", draws.coef[..., j, :1])
            add(f"the SD of {name}", sd[..., j, None])
    for k, j in enumerate(structure.selected):
        add(f"the selection equation of {names[j]}", draws.selection[..., k, structure.free[k]])
        if structure.slope_sd[k]:
            add(f"the selection slope of {names[j]}", draws.selection[..., k, j, None])
    # Each quantity's draws lie together, as `ess_and_rhat` reads them.
    values = np.moveaxis(np.empty((len(labels), *sd.shape[:-1])), 0, -1)
    pair_correlations(draws.cov, out=values[..., : len(a)])
    np.concatenate(parts, axis=-1, out=values[..., len(a) :])
    return labels, values


def diagnose(
    method: str,
    shape: tuple[int, ...],
    thin: int,
    labels: Sequence[str],
    measures: np.ndarray,
    statistics: Mapping[str, np.ndarray],
) -> Diagnostics:
    """Judge a run by `measures`, the `ess_and_rhat` of the quantities named by `labels`."""
    # A chain that never moved has no measures, and fails.
    bulk, tail = np.nan_to_num(measures[:, :2]).T
    r_hat = np.nan_to_num(measures[:, 2], nan=np.inf, posinf=np.inf)
    divergences, deep = (
        int(np.sum(statistics.get(name, 0))) for name in ("diverging", "maxdepth_reached")
    )
    problems = []
    if r_hat.max() > MAX_R_HAT:
        problems.append(
            f"The chains disagree on {labels[r_hat.argmax()]} (R-hat {r_hat.max():.3f}, "
            f"above {MAX_R_HAT})."
        )
    for part, ess in (("centre", bulk), ("tails", tail)):
        if ess.min() < MIN_ESS:
            problems.append(
                f"Too few effective draws for the {part} of {labels[ess.argmin()]} "
                f"({ess.min():.0f}, below {MIN_ESS})."
            )
    if divergences:
        problems.append(f"{divergences} draws diverged, so part of the posterior may be missed.")
    if deep > 0.01 * shape[0] * shape[1]:
        problems.append(f"{deep} draws stopped at the maximum tree depth.")
    worst = float(r_hat.max()), float(bulk.min()), float(tail.min())
    return Diagnostics(method, shape[0], shape[1], thin, *worst, divergences, deep, tuple(problems))
