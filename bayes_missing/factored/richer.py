"""Whether an outcome's gaps, or its predictors', need a richer model than its own regression.

The formula and the family name the regression that a complete table would give. If that regression
misfits, it imputes wrongly. A richer one then fills the gaps, and the named one is estimated on the
completed tables (Meng 1994).

The misfit is judged with the predictors as the plain model completed them. If that model is right
the rows then look like its own, which the complete cases need not.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.correction.odds import LogitTerms, critical_z, gap_odds
from bayes_missing.factored import shapes, trees
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parts import Variable
from bayes_missing.factored.sampling import Sample
from bayes_missing.inference.corrected import design_terms
from bayes_missing.ml.newton import find_mode
from bayes_missing.table.expressions import Column, Node
from bayes_missing.table.rank import adds_rank

LEVEL = 0.05  # of each kind of misfit, after Bonferroni's correction
TABLES = 5  # of which most must show a misfit, so that the seed seldom decides
SKEWED = 1.0  # the usual bound of a high skewness (Bulmer 1979)
MOST_IN_PRODUCTS = 10  # columns, the formula's first


class Enrichment(NamedTuple):
    """What the outcome's equation takes beyond its formula."""

    auxiliaries: list[int]  # the positions of complete columns, which then come before it
    terms: list[Node]  # by which those enter, and then any curves
    is_overdispersed: bool
    has_shape: bool
    # Where only the outcome has gaps, curves on the scale of its logs or ranks would overshoot.
    keeps_scale: bool
    rough: np.ndarray  # one completed table of the columns


class _Misfit(NamedTuple):
    curves: list[Node]
    is_overdispersed: bool
    has_shape: bool


def obstacle(model: FactoredModel) -> str | None:
    """Say why an outcome's equation that fills gaps can be no richer, as the end of a sentence."""
    return next(filter(None, map(_obstacle, _filling_gaps(model))), None)


def enrichments(model: FactoredModel, sample: Sample) -> dict[Hashable, Enrichment]:
    """Find what the plain model's sample calls for, by outcome. It is empty if that will do."""
    found = {
        each.outcome_variable.name: _enrichment(each, sample, is_alone=each is model)
        for each in _filling_gaps(model)
        if not _obstacle(each)
    }
    return {name: richer for name, richer in found.items() if richer}


def _filling_gaps(model: FactoredModel) -> list[FactoredModel]:
    is_wanted = model.problem.spec.robust == "auto"
    return [each for each in model.regressions if is_wanted and _incomplete(each)]


def _obstacle(model: FactoredModel) -> str | None:
    equation = model.outcome_equation
    if model.clusterings and not model.problem.design:
        return "the model has random effects"
    if equation.family == families.NOMINAL or isinstance(equation.family, families.Cox):
        return f"the regression is a {equation.family.name} one"
    if model.score:
        return "the outcome is a scale"
    return "the outcome is censored" if equation.response in model.bounds else None


def _enrichment(model: FactoredModel, sample: Sample, *, is_alone: bool) -> Enrichment | None:
    response = model.outcome_equation.response
    has_own_gaps, imputes_others = response in _incomplete(model), _incomplete(model) != [response]
    completions = sample.completions(TABLES if imputes_others else 1)
    tables = [(draw, model.completed(cells)) for draw, cells in completions]
    auxiliaries = _complete_auxiliaries(model) if has_own_gaps and is_alone else []

    def judged(beside: list[Variable]) -> _Misfit:
        found = [_misfit(model, draw, values, beside) for draw, values in tables]
        votes, most = Counter(tree for each in found for tree in each.curves), len(found) / 2
        curves = [tree for tree, count in votes.items() if count > most]
        if sum(bool(each.curves) for each in found) > most:
            curves = curves or [votes.most_common(1)[0][0]]
        has_shape = sum(each.has_shape for each in found) > most
        return _Misfit(curves, sum(each.is_overdispersed for each in found) > most, has_shape)

    def biases(misfit: _Misfit) -> bool:
        """Of the outcome's own gaps at random, only the expected values bear on the slopes.

        A richer equation still takes the shape, on which the spread of its imputations rests.
        """
        needs_shape = imputes_others or _is_selected(model)
        return bool(misfit.curves) or misfit.is_overdispersed or (needs_shape and misfit.has_shape)

    misfit = judged(auxiliaries)
    if not (biases(misfit) or (auxiliaries and biases(judged([])))):
        return None
    if _is_harmless(model, tables[0][1], imputes_others=imputes_others):
        return None
    positions = [variable.position for variable in auxiliaries]
    terms = [*_terms_of(model, auxiliaries), *misfit.curves]
    rough = tables[0][1][: len(model.variables)]
    return Enrichment(
        positions, terms, misfit.is_overdispersed, misfit.has_shape, not imputes_others, rough
    )


def _is_selected(model: FactoredModel) -> bool:
    return any(selection.slope for selection in model.problem.selections)


def _in_formula(model: FactoredModel) -> list[int]:
    equation = model.outcome_equation
    used = (j for f in equation.features for j in trees.positions_in(model.features[f].tree))
    return [j for j in dict.fromkeys([*used, equation.response]) if j < len(model.variables)]


def _incomplete(model: FactoredModel) -> list[int]:
    return [j for j in _in_formula(model) if np.isnan(model.values[j]).any()]


def _complete_auxiliaries(model: FactoredModel) -> list[Variable]:
    is_unknown = (np.isnan(model.values) | model.is_hidden).any(axis=1)
    others = (each for each in model.variables if each.position not in _in_formula(model))
    return [variable for variable in others if not is_unknown[variable.position]]


def _is_harmless(model: FactoredModel, values: np.ndarray, *, imputes_others: bool) -> bool:
    """Say whether the gaps are completely at random, in a model that this keeps consistent.

    So it is if only the outcome has gaps and nothing else informs them, or if all the regressions
    are linear and normal, whose estimates depend only on the rows' moments.
    """
    is_linear = all(
        each.is_normal or each.family == families.PROBIT for each in model.equations
    ) and all(
        isinstance(feature.tree, float | Column)
        or len(trees.positions_in(feature.tree)) == 1
        and trees.degree(feature.tree, trees.positions_in(feature.tree)[0]) == 1
        for feature in model.features
    )
    is_alone = not imputes_others and len(model.equations) == 1 + len(model.problem.selections)
    if _is_selected(model) or not (is_linear or is_alone):
        return False
    for j in _incomplete(model):
        others = [each for each in model.variables if each.position != j]
        regressors = trees.evaluated(_as_regressors(others), values).reshape(-1, values.shape[1])
        terms = LogitTerms.of(np.hstack([regressors.T, design_terms(model.problem)]))
        missing = 1.0 * np.isnan(model.values[j])
        if gap_odds(terms, missing, 1 - missing) is not None:
            return False
    return True


def _as_regressors(variables: list[Variable]) -> Iterator[Node]:
    for variable in variables:
        if variable.is_unordered:
            yield from (trees.indicator(variable.position, code) for code in variable.contrasted)
        else:
            yield Column(variable.position)


def _is_logged(model: FactoredModel, auxiliary: Variable) -> bool:
    """Under a log link, a skewed auxiliary such as an earlier count would impute huge values."""
    if auxiliary.levels or model.outcome_equation.family.link != "log":
        return False
    return bool((model.values[auxiliary.position] ** 3).mean() > SKEWED)


def _terms_of(model: FactoredModel, auxiliaries: list[Variable]) -> list[Node]:
    logged = [each.position for each in auxiliaries if _is_logged(model, each)]
    plain = _as_regressors([each for each in auxiliaries if each.position not in logged])
    return [*plain, *(shapes.log_of(j, model.values[j]) for j in logged)]


def _candidates(
    model: FactoredModel, auxiliaries: list[Variable], values: np.ndarray
) -> list[Node]:
    """List the curves in each number, and the product of each pair of ordered columns."""
    response = model.outcome_equation.response
    columns = [model.variables[j] for j in _in_formula(model) if j != response]
    columns += [each for each in auxiliaries if not _is_logged(model, each)]
    numbers = [variable.position for variable in columns if not variable.levels]
    paired = [each.position for each in columns if each.scores or len(each.levels) < 3]
    return [
        *(shapes.step_of(each.position) for each in auxiliaries if _is_logged(model, each)),
        *(tree for j in numbers for tree in shapes.curves_of(j, values[j])),
        *(
            trees.combined("*", map(Column, pair))
            for pair in combinations(paired[:MOST_IN_PRODUCTS], 2)
        ),
    ]


def _misfit(
    model: FactoredModel, draw: np.ndarray, values: np.ndarray, auxiliaries: list[Variable]
) -> _Misfit:
    """Refit the outcome's equation beside some auxiliaries, and test its residuals."""
    assert model.outcome is not None
    problem, equation = model.problem, model.equations[model.outcome]
    family, is_counted = equation.family, problem.row_weights > 0
    rows = is_counted & ~np.isnan(model.values[equation.response])  # others would dilute the tests
    gaps = is_counted & np.isnan(model.values[_in_formula(model)]).any(axis=0)
    own, response = model.design(values, equation.features), values[equation.response, rows]
    extra = trees.evaluated(_terms_of(model, auxiliaries), values).reshape(-1, problem.rows)
    design = np.vstack([own, extra])
    is_free = adds_rank(design[:, rows])
    is_free[len(equation.terms) : len(own)] = False  # the offsets
    if rows.sum() < is_free.sum() + shapes.FEWEST_ROWS:
        return _Misfit([], False, False)
    start = np.pad(model.unpacked(model.outcome, draw)[0], [(0, 0), (0, len(extra))])
    basis = np.eye(start.size)[:, np.flatnonzero(is_free)]
    mode = find_mode(family, response, design[:, rows], start, basis, knots=equation.knots)
    if not mode.converged:
        return _Misfit([], False, False)

    # Least squares on these rows is one step of Newton's method in the family's own regression.
    eta = mode.coef @ design[:, rows]
    root = np.sqrt(next(family.information(response, eta, equation.knots))[0].clip(1e-12))
    terms = design[is_free]
    observed = shapes.Observed(mode.score[0] / root, terms[:, rows] * root, terms[:, gaps])
    candidates = _candidates(model, auxiliaries, values[:, is_counted])
    tested = trees.evaluated(candidates, values[:, rows]).reshape(-1, len(root)) * root
    curves = shapes.curves(observed, tested, LEVEL)
    is_overdispersed = has_shape = False
    if family == families.POISSON:  # Dean and Lawless (1989)
        excess = (mode.score[0] ** 2 - response).sum() / np.sqrt(2 * (root**4).sum())
        is_overdispersed = bool(excess > critical_z(1, LEVEL))
    elif equation.is_normal and not model.outcome_equation.offsets and len(set(response)) > 2:
        curved = np.vstack([observed.design, tested[curves]])
        has_shape = shapes.departure(observed._replace(response=response, design=curved)) > 0
    return _Misfit([candidates[k] for k in curves], is_overdispersed, has_shape)
