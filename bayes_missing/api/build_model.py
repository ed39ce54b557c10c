"""`build_model`: the model as a PyMC object, for users to extend or sample themselves."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_missing.bayes.pymc.declare import Symbolic, declare, empty_model
from bayes_missing.engines.choice import prepared
from bayes_missing.errors import DataError, announce
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.declare import declare_factored
from bayes_missing.groups.mixture import Grouping
from bayes_missing.groups.split import split
from bayes_missing.inference.moments_op import PopulationMoments
from bayes_missing.model.column_type import Types
from bayes_missing.model.labels import coordinate
from bayes_missing.model.normal import Normal
from bayes_missing.model.outcome import Outcomes
from bayes_missing.model.prior import CovariancePrior
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.declare import two_level_model
from bayes_missing.preparation.specify import Mechanisms, ModelText, require_values, specify
from bayes_missing.structural.declare import declare_structural
from bayes_missing.structural.estimate import explore_groups, unrestricted
from bayes_missing.structural.identification import require_identified
from bayes_missing.structural.preparation import structural_model
from bayes_missing.structural.prior import structural_prior
from bayes_missing.structural.starts import starts
from bayes_missing.table.row_labels import Key
from bayes_missing.table.table import Data


def build_model(
    data: Data,
    columns: Sequence[Hashable] | None = None,
    *,
    prior: CovariancePrior | None = None,
    mechanism: Mechanisms = None,
    types: Types | None = None,
    covariates: Sequence[Hashable] | None = None,
    group: Hashable | None = None,
    weights: Hashable | None = None,
    multilevel: Key | None = None,
    outcome: Outcomes = None,
    model: ModelText | None = None,
    equal: Sequence[str] | str | None = None,
    latent: bool = False,
) -> pm.Model:
    """The model that `fit` samples, as a PyMC model.

    Parameters
    ----------
    data, columns, prior, mechanism, types, covariates, outcome, group, weights, multilevel
        As in `fit`. Clusters and strata change only the intervals, so they have no part here.
    model, equal
        As in `fit`. The PyMC model then has `parameter`, along `term`, in the data's units.
    latent : bool
        Whether each missing entry is a variable of the model. By default they are integrated
        out, which gives the same posterior and samples much faster. A mechanism that is declared
        in PyMC always has them.

    Returns
    -------
    pymc.Model
        With an `outcome` or a `Nominal` column, a chain of regressions that is always latent, with
        the outcome's `coef` and `sigma`. Otherwise the joint normal model.

        With `mean`, `sd` and `corr` in the data's units, and `mu`, `sigma` and `chol`
        for the standardised columns. The latent form has `missing`, standardised, and
        `imputed`, in the data's units, along the dimension `cell`: the gaps row by row.
        With a shift, covariates or categories, `mean`, `sd` and `corr` have no gradient.
        They are the model's own, as under ``robust=False``. With `group`, each group's variables
        have a prefix such as ``group_0::``, and `group_mean`, `group_sd`, `group_corr` and
        `group_share` have the dimension `group`; `mean`, `sd` and `corr` are everyone's, and
        absent if a column has categories. With `multilevel` it also has `icc`, `within_sd`,
        `within_corr`, `between_sd`, `between_corr`, and each cluster's `intercept`.
    """
    spec = specify(
        columns,
        mechanism=mechanism,
        types=types,
        covariates=covariates,
        prior=prior,
        outcome=outcome,
        group=group,
        weights=weights,
        multilevel=multilevel,
        model=model,
        equal=equal,
    )
    problem = prepared(data, require_values(spec))
    if problem.spec.factored_part:
        return _factored(problem)
    announce(problem.table.notes)
    if model is not None:
        return _structural(problem, latent)
    if multilevel is not None:
        if group is not None:
            raise DataError(
                "In bm.build_model, `multilevel` cannot be combined with `group`. The groups are "
                "independent, so build each one's model from its own rows, or use bm.fit."
            )
        return two_level_model(problem, latent=latent)
    latent = latent or spec.needs_pymc
    if latent and spec.row_roles:
        raise DataError(
            f"`{next(iter(spec.row_roles))}` needs the missing entries integrated out, so it "
            "cannot be combined with `latent=True` or a mechanism that is declared in PyMC."
        )
    if problem.group_rows:
        return _of_groups(problem)
    rows, gaps = np.nonzero(np.isnan(problem.table.values) if latent else np.empty((0, 0)))
    with empty_model(problem) as declared:
        symbolic, deltas = declare(problem, latent=latent), _deltas(problem)
        mean, sd, corr = _population(problem, symbolic, deltas)
        pm.Deterministic("mean", mean, dims="feature")
        pm.Deterministic("sd", sd, dims="feature")
        pm.Deterministic("corr", corr, dims=("feature", "other"))
        if latent and len(rows):
            imputed = problem.units[0][gaps] + problem.units[1][gaps] * declared["missing"]
            for k, (s, j) in enumerate(problem.shift_cells):
                imputed += deltas[s] * (problem.shifted[rows, k] & (gaps == j))
            pm.Deterministic("imputed", imputed, dims="cell")
    return declared


def _structural(problem: Problem, latent: bool) -> pm.Model:
    if latent or problem.shifts:
        raise DataError(
            "In bm.build_model, `model` cannot be combined with `latent=True` or a Shift, since "
            "its missing entries are integrated out. Leave that out, or use bm.fit."
        )
    model = structural_model(problem)
    start = next(starts(model, unrestricted(model, explore_groups(model))))
    require_identified(model, start)
    return declare_structural(model, structural_prior(model, start), start)


def _of_groups(problem: Problem) -> pm.Model:
    grouping = Grouping(problem, split(problem))
    terms = {
        tuple(tuple(term.name for term in equation) for equation in part.terms)
        for part in grouping.parts
        if part.selections
    }
    if len(terms) > 1:  # a model and those nested in it share their coordinates
        raise DataError(
            "In bm.build_model, the groups' Selections need the same `predictors` and "
            "`instruments`. Build each group's model from its own rows, or use bm.fit."
        )
    with empty_model(problem) as model:
        model.add_coord("group", coordinate(grouping.labels))
        deltas, moments = _deltas(problem), []
        for g, (part, own) in enumerate(zip(grouping.parts, grouping.shifts, strict=True)):
            with pm.Model(f"group_{g}"):
                symbolic = declare(part, latent=False)
                moments.append(_population(part, symbolic, [deltas[s] for s in own]))
        means, sds, corrs = (pt.stack(each) for each in zip(*moments, strict=True))
        pm.Deterministic("group_mean", means, dims=("group", "feature"))
        pm.Deterministic("group_sd", sds, dims=("group", "feature"))
        pm.Deterministic("group_corr", corrs, dims=("group", "feature", "other"))
        shares = pm.Dirichlet("group_share", grouping.sizes, dims="group")
        if not problem.discrete.any():
            mean = pm.Deterministic("mean", shares @ means, dims="feature")
            apart = means - mean
            products = corrs * sds[:, :, None] * sds[:, None] + apart[:, :, None] * apart[:, None]
            cov = (shares[:, None, None] * products).sum(axis=0)
            sd = pm.Deterministic("sd", pt.sqrt(pt.diagonal(cov)), dims="feature")
            pm.Deterministic("corr", cov / sd[:, None] / sd, dims=("feature", "other"))
    return model


def _factored(problem: Problem) -> pm.Model:
    if problem.group_rows:
        raise DataError(
            f"In bm.build_model, {problem.spec.factored_part} cannot be combined with `group`. The "
            "groups are independent, so build each one's model from its own rows, or use bm.fit."
        )
    if problem.shifts:
        raise DataError(
            f"With {problem.spec.factored_part}, a Shift acts after sampling, so the PyMC model "
            "cannot hold it. Leave it out, or use bm.fit."
        )
    announce(problem.table.notes)
    return declare_factored(build_factored(problem))


def _deltas(problem: Problem) -> list[Any]:
    return [
        pm.Normal(f"delta_{s}" if len(problem.shifts) > 1 else "delta", delta.mean, delta.sd)
        if isinstance(delta := shift.delta, Normal)
        else pt.as_tensor(np.array(delta, float))
        for s, shift in enumerate(problem.shifts)
    ]


def _population(problem: Problem, symbolic: Symbolic, deltas: list[Any]) -> Any:
    cov = symbolic.cov_chol @ symbolic.cov_chol.T
    if not (problem.shifts or problem.covariates.terms or problem.discrete.any()):
        sd = pt.sqrt(pt.diagonal(cov))
        mean = problem.centre + problem.scale * symbolic.coef[:, 0]
        return mean, problem.scale * sd, cov / sd[:, None] / sd
    op = PopulationMoments(problem)
    count = len(op.propagator.noise_root)
    noise = pm.Normal("row_sampling", shape=count) if count else np.empty(0)
    return op(symbolic.coef, cov, symbolic.selection, symbolic.edges, noise, *deltas)
