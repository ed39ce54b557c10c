"""The clusters of a model: those of its random effects, of `multilevel` or of a sampling design."""

from itertools import pairwise

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.factored.parts import Clustering, Variable
from bayes_missing.model.design_terms import stratum_of_row
from bayes_missing.model.problem import Problem
from bayes_missing.table.row_labels import categories, key_name
from bayes_missing.wording import counted, quoted, require_columns

FEWEST_CLUSTERS = 3
MOST_STRATA_AS_TERMS = 100
# For the strata to have a term each, every column needs so many observed values:
FEWEST_IN_STRATUM, FEWEST_PER_STRATUM = 2, 10  # in each, and on average


def clusterings_of(problem: Problem) -> list[Clustering]:
    """List them from the smallest clusters to the largest."""
    spec, design = problem.spec, problem.design
    if spec.random_groupings:
        terms = (term for outcome in spec.outcomes for term in outcome.random_terms)
        groupings = dict.fromkeys(term.grouping for term in terms)
        return _nested([_named(problem, *grouping) for grouping in groupings])
    if spec.multilevel is not None:
        return [Clustering(key_name(spec.multilevel), problem.clusters.of_row)]
    if design is None:
        return []
    found = []
    if design.cluster is not None:
        found.append(Clustering("cluster", np.unique(design.unit_of_row, return_inverse=True)[1]))
    if not has_stratum_terms(problem):
        found.append(Clustering("stratum", stratum_of_row(design)))
    return [level for level in found if FEWEST_CLUSTERS <= level.count < problem.rows]


def has_stratum_terms(problem: Problem) -> bool:
    """Prefer terms to random intercepts, which shrink the strata that lose most values most.

    That biases a mean where the gaps follow the strata (calibration/imputed_surveys.py).
    """
    assert problem.design is not None
    strata = Clustering("stratum", stratum_of_row(problem.design))
    is_counted = problem.is_counted
    is_seen = ~np.isnan(problem.table.values.T) & is_counted
    seen = np.array([strata.sums(column) for column in is_seen])[:, strata.sums(is_counted) > 0]
    is_filled = seen.min() >= FEWEST_IN_STRATUM and seen.mean(axis=1).min() >= FEWEST_PER_STRATUM
    count = seen.shape[1]
    return count < FEWEST_CLUSTERS or bool(is_filled and count <= MOST_STRATA_AS_TERMS)


def _named(problem: Problem, name: str, columns: tuple[str, ...]) -> Clustering:
    frame = problem.table.frame
    known = {str(column).strip(): column for column in frame}
    require_columns(known, columns, "The grouping column")
    codes = categories(frame, [known[column] for column in columns], "grouping").codes
    found = Clustering(name, codes.astype(np.int64))
    if found.count < FEWEST_CLUSTERS:
        raise DataError(
            f"{quoted(name)} has {counted(found.count, 'cluster')}, and a variance between "
            f"clusters needs at least {FEWEST_CLUSTERS}. Give it a term of its own, as in "
            f"C({name}), in the place of its random effects."
        )
    if found.count == problem.rows:
        raise DataError(
            f"Every cluster of {quoted(name)} has one row, so nothing tells variation within "
            "clusters from variation between them. Leave out its random effects."
        )
    return found


def _nested(clusterings: list[Clustering]) -> list[Clustering]:
    ordered = sorted(clusterings, key=lambda level: -level.count)
    for inner, outer in pairwise(ordered):
        names = f"{quoted(inner.name)} and {quoted(outer.name)}"
        if not inner.is_constant(outer.of_row.astype(float)):
            raise DataError(
                f"The clusters of {names} are crossed, and random effects must be nested. If each "
                f"{outer.name} numbers its own clusters, write (1 | {outer.name}/{inner.name}). "
                f"Otherwise give one of them a term of its own, as in C({outer.name})."
            )
        if inner.count == outer.count:
            raise DataError(f"{names} name the same clusters. Leave one of them out.")
    return ordered


def level_of(values: np.ndarray, clusterings: list[Clustering]) -> int:
    """Find the largest clusters in which the observed values are constant."""
    return next(
        (k for k, c in enumerate(clusterings) if not c.is_constant(values)), len(clusterings)
    )


def is_repeated(values: np.ndarray, clustering: Clustering) -> bool:
    """Say whether some cluster records a variable twice."""
    return bool(clustering.sums(~np.isnan(values)).max() > 1)


def with_levels(
    problem: Problem, variables: list[Variable], clusterings: list[Clustering]
) -> list[Variable]:
    """Mark the columns that have one value a cluster."""
    found = []
    for variable in variables:
        values = problem.table.values[:, variable.position]
        level = level_of(values, clusterings)
        # A survey that asks one person in each household says nothing of the others.
        if level and problem.design and not is_repeated(values, clusterings[0]):
            level = 0
        found.append(variable._replace(level=level))
    return found
