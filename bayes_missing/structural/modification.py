"""Modification indices: the score test of freeing each parameter that a model constrains."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.structural.maximum import StructuralMaximum
from bayes_missing.structural.model import StructuralModel
from bayes_missing.structural.parameter_table import Entry, VariableRoles, free_predictors
from bayes_missing.structural.preparation import syntax_of
from bayes_missing.structural.scoring import slopes
from bayes_missing.structural.syntax import Link, Operator

MOST_COLUMNS = 60
REDUNDANT = 1e-7  # the share of its information that a parameter keeps beside the others


def modification_indices(model: StructuralModel, peak: StructuralMaximum) -> pd.DataFrame:
    """group, term, mi and epc, the largest first. As in lavaan, the information is the expected."""
    if not model.problem.is_plain or model.p > MOST_COLUMNS:
        raise DataError(
            f"Modification indices need at most {MOST_COLUMNS} continuous columns, and no "
            "Selection. Look at `residual_corr`, and test a change with bm.compare_models."
        )
    size, tables = model.size, []
    information = sum(_information(model, peak.theta, g) for g in range(len(model.parts)))
    inverse = np.linalg.pinv(information, rtol=1e-11, hermitian=True)
    for g in range(len(model.parts)):
        entries = tuple(_candidates(model, g))
        wider, theta = replace(model, released=entries), np.r_[peak.theta, np.zeros(len(entries))]
        joint = _information(wider, theta, g)
        alone, across = joint.diagonal()[size:], joint[size:, :size]
        left = alone - ((across @ inverse) * across).sum(axis=1)
        left[left <= REDUNDANT * alone.clip(1e-6)] = np.nan
        score = wider.log_likelihood(theta)[1][size:]
        table = {"group": g, "term": [str(entry.link) for entry in entries], "mi": score**2 / left}
        tables.append(
            pd.DataFrame(table | {"epc": score / left * list(map(model.unit_of, entries))})
        )
    return pd.concat(tables).dropna().sort_values("mi", ascending=False, kind="stable")


def _candidates(model: StructuralModel, g: int) -> Iterator[Entry]:
    """The table's fixed and tied entries, and the loadings, covariances and paths that it lacks."""
    table, syntax = model.table, syntax_of(model.problem.spec)
    for row in np.flatnonzero(table.is_reported & ~table.is_unconstrained):
        if table.entries[row].group == g:
            yield table.entries[row]
    roles = VariableRoles.of(syntax)
    items = [name for name in syntax.observed if name in roles.indicators]
    explained = [name for name in syntax.observed if name not in free_predictors(syntax, roles)]
    in_equations = dict.fromkeys(roles.outcomes + roles.predictors)
    absent = [Link(a, Operator.LOADING, b) for a, b in product(roles.factors, items)]
    for together in (explained, roles.factors):
        absent += [Link(a, Operator.COVARIANCE, b) for a, b in combinations(together, 2)]
    absent += [Link(a, Operator.REGRESSION, b) for a, b in permutations(in_equations, 2)]
    yield from (Entry(link, g) for link in absent if table.row(link, g) is None)


def _information(model: StructuralModel, theta: np.ndarray, g: int) -> np.ndarray:
    """What one group's rows are expected to tell of θ, given their patterns of gaps."""
    (point, change), blocks, p = slopes(model, theta, g), model.parts[g].blocks, model.p
    of_means, of_covs = np.zeros((p, p)), np.zeros((p * p, p * p))
    for some in np.array_split(np.arange(len(blocks.counts)), 1 + len(blocks.counts) // 500):
        is_seen = blocks.observed[some, :, None] & blocks.observed[some, None]
        inverses = np.linalg.inv(np.where(is_seen, point.cov, np.eye(p))) * is_seen
        flat = inverses.reshape(len(some), -1)
        of_means += (blocks.counts[some] @ flat).reshape(p, p)
        of_covs += (flat.T * blocks.counts[some]) @ flat
    of_covs = of_covs.reshape(p, p, p, p).swapaxes(1, 2).reshape(p * p, -1)
    means, covs = change.coef[..., 0], change.cov.reshape(len(theta), -1)
    return np.asarray(model.power[g] * (means @ of_means @ means.T + covs @ of_covs @ covs.T / 2))
