"""The quantities of one level, and the intraclass correlations."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.moments import Moments
from bayes_missing.model.population import blank_moments
from bayes_missing.model.problem import Problem
from bayes_missing.targets import Coef, Indirect
from bayes_missing.targets.icc import intraclass_correlations
from bayes_missing.targets.quantities import Quantities, default_quantities, sections
from bayes_missing.targets.target import Target, require_target
from bayes_missing.wording import quoted

LEVELS = ("within", "between")


def at_level(problem: Problem, quantities: Quantities, level: str) -> Quantities:
    """Quantities that were set up on one level's moments, as functions of the whole."""
    whole = blank_moments(problem)
    places = np.array(whole.places(whole.part(level=level).names))
    function = partial(_on_level, quantities.function, level)
    return replace(quantities, function=function, columns=places[quantities.columns])


def _on_level(function: Callable[[Moments], np.ndarray], level: str, whole: Moments) -> np.ndarray:
    return function(whole.levels[level])


def sds_and_correlations(problem: Problem, level: str) -> Quantities:
    part = blank_moments(problem).part(level=level)
    every, kept = default_quantities(part), slice(sections(part.p).sds.start, None)
    own = Quantities(
        every.labels[kept],
        lambda moments: every.function(moments)[..., kept],
        every.offsets[kept],
        every.scales[kept],
        every.columns[kept],
    )
    return at_level(problem, own, level)


def iccs(problem: Problem) -> Quantities:
    """Of the columns that vary within clusters."""
    inner = problem.clusters.inner
    return Quantities(
        labels=[f"icc[{problem.columns[j]}]" for j in inner],
        function=intraclass_correlations,
        offsets=np.zeros(len(inner)),
        scales=np.full(len(inner), "logit"),
        columns=inner[:, None],
    )


def require_defined(problem: Problem, target: Target) -> None:
    for term in require_target(target).terms:
        if isinstance(term, Coef | Indirect) and "between" in (term.level, target.level):
            outcome = term.positions(blank_moments(problem).levels["between"])[0]
            require_between_outcome(problem, problem.columns[outcome])


def require_between_outcome(problem: Problem, name: Hashable) -> None:
    """A probit is in residual SDs, which between clusters are not those of anyone's answers."""
    if name in problem.table.levels and name not in problem.clusters.own_columns:
        raise DataError(
            f"{quoted(name)} has categories that vary within clusters, so a regression of it with "
            'level="between" would have no natural unit. Use a correlation between clusters, or '
            "leave it out of `types` to regress its cluster means."
        )


def own_clusters(problem: Problem, columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """For each quantity, the fewest clusters in which one of its columns is observed."""
    return (problem.clusters.counts > 0).sum(axis=0)[columns].min(axis=1)
