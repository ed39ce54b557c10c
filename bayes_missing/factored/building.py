"""Order the variables, and give each one its regressors."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.at_risk import decisions_of
from bayes_missing.factored.earlier import Earlier
from bayes_missing.factored.features import CONSTANT, Features
from bayes_missing.factored.formula import Formula
from bayes_missing.factored.levels import clusterings_of, with_levels
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.ordering import Formulas
from bayes_missing.factored.outcome_equation import OutcomeEquation
from bayes_missing.factored.parts import Added, ChainEquation, NamedRegression, Variable
from bayes_missing.factored.preparation import formulas_of
from bayes_missing.factored.regressions import FEWEST_ROWS, LOG_ODDS_SHARE, Regressions
from bayes_missing.factored.starts import normal_between
from bayes_missing.factored.terms import Terms
from bayes_missing.factored.variables import variables_of
from bayes_missing.factored.weights import (
    SCORE_NOISE,
    WEIGHT_SCORE,
    weight_follows_outcome,
    weight_scores,
)
from bayes_missing.model.mechanism import Equation
from bayes_missing.model.prior import SELECTION_SCALE
from bayes_missing.model.problem import Problem
from bayes_missing.table.expressions import Column, Node
from bayes_missing.wording import listed, quoted

__all__ = ["LOG_ODDS_SHARE", "build_factored"]

AUXILIARY_DEPARTURE = 1.0  # a smaller one is not worth a sinh-arcsinh regression's time
# The prior SD of a latent mean's slopes. It is in SDs of its column, so none can pass 1.
BETWEEN_SLOPE_SD = 1.0
ROWS_PER_TERM = 15  # for terms that join untested (Harrell 2015, section 4.4)


def build_factored(problem: Problem, *, shapes: bool = True) -> FactoredModel:
    """Without `shapes` it serves only to impute: it is linear, and omits what no row can tell."""
    formulas, clusterings = formulas_of(problem), clusterings_of(problem)
    variables = with_levels(problem, variables_of(problem, formulas), clusterings)
    builder = _Builder(Features(problem, variables, clusterings), formulas, shapes)
    if shapes:
        for names in [formula.columns for formula in formulas.values()] or [list(problem.columns)]:
            builder.require_overlap(names)
    model = builder.with_outcomes(formulas) if formulas else builder.without_outcome()
    for k, selection in enumerate(problem.selections):
        model.equations.append(builder.selection(len(variables) + k, selection))
    return model


class _Builder:
    def __init__(self, features: Features, formulas: Formulas, has_shapes: bool) -> None:
        self.features, self.problem, self.has_shapes = features, features.problem, has_shapes
        self.is_weight_last = weight_follows_outcome(features, formulas)
        self.regressions = Regressions(features)
        self.earlier = Earlier(features, has_weight=not self.is_weight_last)
        self.equations: list[ChainEquation] = []
        self.cluster_means: dict[int, int] = {}  # the latent one of each variable, by position
        self.is_split: set[int] = set()  # the columns whose latent cluster means are reported
        self.entered: list[Hashable] = []  # the columns of the user's equations so far

    def _model(self, outcome: int | None, term_names: list[str]) -> FactoredModel:
        features = self.features
        parts = features.variables, features.features, self.equations
        return FactoredModel(
            self.problem, *parts, outcome, term_names, features.added, features.levels[1:]
        )

    def without_outcome(self) -> FactoredModel:
        variables = self.features.variables
        if self.has_shapes or self.problem.mechanisms or self.problem.spec.multilevel is not None:
            for variable in [candidate for candidate in variables if candidate.scores]:
                self._add_latent(variable)
        selected = [self.features.by_name(equation.column) for equation in self.problem.selections]
        first = [variable for variable in selected if variable.latent is not None]
        if len(first) > 1 or (first and (self.earlier.regressors or self.features.levels[1:])):
            raise DataError(
                f"With {self.problem.spec.factored_part or 'clusters'}, a Selection can act on "
                "only one binary or ordinal column, and not under a sampling design or "
                f"`multilevel`. Use a bm.Shift for {listed(early.name for early in first)}."
            )
        # A slope is per SD of the latent variable, which is known only if it has no regressors.
        for variable in first:
            self._regress(variable, has_unit_sd=True)
        others = [variable for variable in variables if variable not in first]
        if self.problem.spec.multilevel is None:
            self._predictors(others, [], model_all=bool(first))
            return self._model(None, [])
        # The numbers of the rows are then a two-level normal model, which no category changes.
        last = [variable for variable in others if variable.is_unordered and not variable.level]
        self.is_split = {v.position for v in others if not (v.level or v.is_unordered)}
        self._predictors([variable for variable in others if variable not in last], [])
        if last:
            self.earlier.take_observed_means(self.cluster_means.values())
        self._predictors(last, [], model_all=True)
        return self._model(None, [])

    def with_outcomes(self, formulas: Formulas) -> FactoredModel:
        features = self.features
        responses = [name for formula in formulas.values() for name in formula.responses]
        for name in (name for formula in formulas.values() for name in formula.split_columns):
            if name in responses:
                raise DataError(
                    f"{quoted(name)} has an equation of its own, so it has no latent mean for "
                    "within() and between(). Enter it by its name alone."
                )
            self._split(features.by_name(name))
        found = [
            self._outcome(formula, outcome.distribution) for outcome, formula in formulas.items()
        ]
        for variable in self._ordered(
            [v for v in features.variables if v.name not in self.entered]
        ):
            self._regress(variable, tolerated_departure=AUXILIARY_DEPARTURE)
        if self.is_weight_last:
            self._regress_weight()
        if any(regression.named for regression in found):  # so that their draws can be combined
            found = [r._replace(named=r.named or self.equations[r.outcome]) for r in found]
        return replace(self._model(None, []), **found.pop()._asdict(), earlier_outcomes=found)

    def _outcome(self, formula: Formula, family: families.Family) -> NamedRegression:
        """Add one of the user's equations, after any of its predictors that are new.

        A predictor that only a later equation has thus follows an earlier outcome, of which it
        need not be independent.
        """
        features = self.features
        outcome = OutcomeEquation(formula, Terms(features, self.cluster_means))
        terms = {
            name: features.standardised(name, tree)
            for name, tree in outcome.terms.of(formula).items()
        }
        new = [features.by_name(name) for name in formula.predictors if name not in self.entered]
        products = [features.features[f].tree for f in terms.values()]
        self._predictors(new, products, model_all=self._has_unknowns(self.entered))
        self.entered += [*(variable.name for variable in new), *formula.responses]

        found = NamedRegression(len(self.equations), ["Intercept", *terms])
        chosen = [CONSTANT, *terms.values()]
        if formula.outcome in self.problem.spec.scales:
            response = self._derived(formula.outcome, outcome.terms.score(formula.outcome), family)
            outcome.require_terms(response, terms)
            equation = outcome.equation(response, chosen)
            self.earlier.add(equation.features[1:], 0)
            for item in self._ordered(list(map(features.by_name, formula.responses))):
                self._regress(item, tolerated_departure=AUXILIARY_DEPARTURE)
            return found._replace(named=equation, score=response)

        response = features.by_name(formula.outcome)._replace(level=self._level_of(formula))
        features.variables[response.position] = response
        if formula.event is not None:
            response = self._signed_time(response, formula, family)
            found = found._replace(score=response)
        outcome.require_terms(response, terms)
        equation, omitted = outcome.equation(response, chosen), self._omitted(formula)
        is_overdispersed = self._imputes_by_overdispersed(formula, equation)
        if self.problem.design or is_overdispersed:
            found = found._replace(named=equation)
            if is_overdispersed:
                response = response._replace(family=families.NegativeBinomial())
            equation = self._for_imputing(outcome, response, chosen + omitted)
        elif omitted:
            found = found._replace(named=equation)
            equation = outcome.equation(response, features.independent(chosen + omitted))
        self.equations.append(equation)
        for name in formula.responses:
            self._add_regressor(features.by_name(name))
        for block in equation.effects:
            if block.terms[0] == CONSTANT and not self._is_complete(response):
                self.earlier.add_effect(block.products[0], block.level)
        self.earlier.add(chosen[1:], response.level)
        return found

    def _imputes_by_overdispersed(self, formula: Formula, equation: ChainEquation) -> bool:
        """A Poisson likelihood would explain every large count by an extreme predictor."""
        spec = self.problem.spec
        if equation.family != families.POISSON or spec.robust != "auto" or spec.random_groupings:
            return False
        has_gaps = self._has_unknowns(list(formula.predictors))
        return has_gaps and self.regressions.is_overdispersed(equation)

    def _regress_weight(self) -> None:
        """Add the equation by which the weight informs the gaps, as an auxiliary column would."""
        features, scores = self.features, weight_scores(self.problem)
        assert scores is not None
        scores = scores + SCORE_NOISE * features.rng.normal(size=len(scores))
        position = features.add_variable(Added(WEIGHT_SCORE, given=scores), scores)
        features.as_it_is(WEIGHT_SCORE, Column(position))  # the sampler reads a response as one
        score = Variable(WEIGHT_SCORE, position, families.NORMAL)
        equation = self.regressions.equation(score, features.independent(self.earlier.at(0)))
        self.equations.append(self.regressions.with_intercepts(equation, score))

    def _has_unknowns(self, names: list[Hashable]) -> bool:
        return not all(self._is_complete(self.features.by_name(name)) for name in names)

    def _omitted(self, formula: Formula) -> list[int]:
        """List the features of earlier equations' columns that this one leaves out.

        Its imputations need them, as where two mediators are related. With random effects the
        completed tables could not give the user's own equation back, so that is taken as it is.
        """
        spec, features = self.problem.spec, self.features
        is_own = spec.random_groupings or not (spec.robust or self.problem.design)
        if is_own or not self._has_unknowns(self.entered):
            return []
        names = (name for name in self.entered if name not in formula.columns)
        return [f for name in names for f in features.recorded(features.by_name(name))]

    def _level_of(self, formula: Formula) -> int:
        """Beside another's random effects, an outcome of the clusters counts each of them once."""
        level = self.features.by_name(formula.outcome).level
        if formula.random or formula.event is not None or not self.problem.spec.random_groupings:
            return 0
        if finer := [n for n in formula.predictors if self.features.by_name(n).level < level]:
            raise DataError(
                f"{quoted(formula.outcome)} has one value a cluster, so its equation cannot have "
                f"{quoted(finer[0])}, which varies within them. Use that column's cluster means."
            )
        return level

    def _derived(self, name: Hashable, tree: Node, family: families.Family) -> Variable:
        """Add a response that is a function of some columns."""
        values = self.features.evaluated(str(name), tree)[0]
        centre, scale = 0.0, 1.0
        if family == families.NORMAL:
            centre, scale = float(values.mean()), float(values.std(ddof=1))
        added = Added(quoted(name), tree=trees.affine(-centre / scale, 1 / scale, tree))
        # A score is judged on its filled items, since few rows may have them all.
        position = self.features.add_variable(added, (values - centre) / scale)
        return Variable(name, position, family, centre, scale)

    def _signed_time(self, time: Variable, formula: Formula, family: families.Family) -> Variable:
        """Add the response of a survival model: the time, with a minus sign if it is censored."""
        recorded, event = self.problem.table.values, self.features.by_name(formula.event)
        codes = recorded[:, event.position].astype(int)
        is_event = codes == codes.max()
        if formula.event_value is not None:
            is_event = np.array(list(map(formula.is_event, event.levels)))[codes]
        values = recorded[:, time.position] * np.where(is_event, 1, -1)
        position = self.features.add_variable(Added(quoted(time.name), given=values), values)
        return Variable(time.name, position, family)

    def _for_imputing(
        self, outcome: OutcomeEquation, response: Variable, chosen: list[int]
    ) -> ChainEquation:
        """Give the outcome the terms that its imputations need, after those of its formula."""
        features, extra = self.features, list(self.earlier.of_design)
        products = self.earlier.times_weight(chosen[1:])
        extra += self.regressions.needed(response, features.independent(chosen + extra), products)
        equation = outcome.equation(response, features.independent(chosen + extra))
        if any(
            level.is_constant(features.values[response.position]) for level in features.levels[1:]
        ):
            return equation
        return self.regressions.with_intercepts(equation, response)

    def _is_complete(self, variable: Variable) -> bool:
        """Say whether it is known exactly in every row, and has nothing latent."""
        j, values = variable.position, self.features.values[variable.position]
        is_latent = variable.latent is not None or j in self.is_split
        return not (is_latent or np.isnan(values).any() or self._is_censored(variable))

    def _is_censored(self, variable: Variable) -> bool:
        if variable.levels or variable.name not in self.problem.types:
            return False
        recorded = self.problem.table.values[:, self.problem.columns.index(variable.name)]
        return bool(self.problem.types[variable.name].intervals(recorded).rows.any())

    def _ordered(self, variables: list[Variable]) -> list[Variable]:
        """Put complete ones first, and then those of the largest clusters.

        Categories come before numbers, as in the general location model.
        """

        def rank(variable: Variable) -> tuple[object, ...]:
            values = self.features.values[variable.position, self.problem.is_counted]
            gaps = int(np.isnan(values).sum())
            kind = (
                variable.position not in self.is_split,
                not variable.levels,
                variable.latent is not None,
            )
            return not self._is_complete(variable), -variable.level, kind, gaps, str(variable.name)

        return sorted(variables, key=rank)

    def _predictors(
        self, variables: list[Variable], products: list[Node], model_all: bool = False
    ) -> None:
        """Complete ones are conditioned on, and need no model."""
        for variable in self._ordered(variables):
            if model_all or not self._is_complete(variable):
                self._regress(variable, products)
            else:
                self._add_regressor(variable)

    def _add_regressor(self, variable: Variable) -> None:
        add = self.earlier.add_complete if self._is_complete(variable) else self.earlier.add
        add(self.features.plain(variable), variable.level)

    def _regress(
        self,
        variable: Variable,
        products: list[Node] | None = None,
        tolerated_departure: float = 0.0,
        has_unit_sd: bool = False,
    ) -> None:
        """Add a variable's equation. With `products`, it may take some of them, and curves."""
        features, regressions, level = self.features, self.regressions, variable.level
        response, candidates = self._as_response(variable), self.earlier.at(level)
        if not self.has_shapes:
            candidates = regressions.seen_with(response, candidates)
        chosen = features.independent(candidates, level)
        if not self.has_shapes or (
            level and len(chosen) + FEWEST_ROWS > regressions.seen(response).sum()
        ):
            chosen = regressions.strongest(response, chosen)
        is_free = self.has_shapes and variable.position not in self.is_split
        if is_free and products is not None:
            products = [*products, *self.earlier.times_weight(chosen[1:])]
            bends = self.earlier.second_order(chosen[1:]) if self.problem.spec.outcomes else []
            if bends and ROWS_PER_TERM * len([*chosen, *bends]) <= regressions.seen(response).sum():
                added = [features.standardised("a curve", tree) for tree in bends]
                chosen = features.independent(chosen + added, level)
            chosen = features.independent(
                chosen + regressions.curves(response, chosen, products), level
            )
        regressions.require_rows(response, len(chosen))

        equation = None
        if variable.family == families.NORMAL:
            if self.has_shapes:
                regressions.require_residual(variable, chosen)
            else:
                chosen = regressions.leaving_residual(variable, chosen)
            has_gaps = np.isnan(features.values[variable.position]).any()
            if is_free and has_gaps and not self._is_censored(variable):
                equation = regressions.shaped(variable, chosen, tolerated_departure)
        has_cluster_mean = len(features.levels) > 1 and not (level or self.problem.design)
        if equation is None and response.family == families.NORMAL and has_cluster_mean:
            equation = self._about_cluster_mean(response, chosen)
            self.earlier.add_with_latent_mean(
                features.plain(variable)[0], self.cluster_means[response.position]
            )
        else:
            slope_sd = regressions.prior_scale * LOG_ODDS_SHARE if variable.levels else None
            equation = equation or regressions.equation(response, chosen, slope_sd)
            equation = regressions.with_intercepts(equation, response)
            self._add_regressor(variable)
        if variable.latent is not None:
            has_unit_sd = has_unit_sd or len(variable.levels) == 2
            equation = equation._replace(
                thresholds=self._thresholds(variable), has_unit_sd=has_unit_sd
            )
        self.equations.append(equation)

    @staticmethod
    def _as_response(variable: Variable) -> Variable:
        if variable.latent is None:
            return variable
        return Variable(variable.name, variable.latent, families.NORMAL, level=variable.level)

    def _about_cluster_mean(self, variable: Variable, chosen: list[int]) -> ChainEquation:
        """Add the equation of a variable's latent mean in each cluster, and return its own.

        Without such means, imputations would blur the relations within and between clusters, and
        shrink the variance of random slopes (Enders, Du and Keller 2020).
        """
        features, regressions = self.features, self.regressions
        mean = Variable(variable.name, self._cluster_mean(variable), families.NORMAL, level=1)
        between = features.independent(self.earlier.at(1), 1)
        if len(between) + FEWEST_ROWS > regressions.seen(mean).sum():
            between = regressions.strongest(mean, between)
        regressions.require_rows(mean, len(between))
        equation = regressions.equation(mean, between, BETWEEN_SLOPE_SD)
        self.equations.append(regressions.with_intercepts(equation, mean))

        curves = [f for f in chosen[1:] if f not in self.earlier.at(0)]
        within = features.independent(self.earlier.within() + curves)
        equation = regressions.equation(variable, within)
        equation = equation._replace(
            basis=equation.basis[:, 1:] * (np.arange(len(within)) > 0)[:, None]
        )
        return equation.with_offset(features.as_it_is("a cluster's mean", Column(mean.position)))

    def _cluster_mean(self, variable: Variable) -> int:
        features, j = self.features, variable.position
        if j not in self.cluster_means:
            added = Added(f"the cluster means of {quoted(variable.name)}", 1, mean_of=j)
            rough = features.levels[1].means(features.values[j])
            self.cluster_means[j] = features.add_variable(added, rough)
        return self.cluster_means[j]

    def _split(self, variable: Variable) -> None:
        name = quoted(variable.name)
        if variable.levels or variable.floor is not None:
            raise DataError(
                f"within() and between() need a continuous column that no term transforms, unlike "
                f"{name}. Add its clusters' means to the data as a column, and use that."
            )
        clusters, values = self.features.levels[1], self.features.values[variable.position]
        means = clusters.means(values)
        if variable.level or np.nanmax(means) - np.nanmin(means) < 1e-6:
            where = "within" if variable.level else "between"
            raise DataError(
                f"{name} does not vary {where} the clusters of {quoted(clusters.name)}. Enter it "
                "by its name alone, without within() or between()."
            )
        self.is_split.add(variable.position)
        self._cluster_mean(variable)

    def _thresholds(self, variable: Variable) -> np.ndarray:
        codes = self.features.values[variable.position, self.regressions.seen(variable)]
        counts = np.bincount(codes.astype(int), minlength=len(variable.levels)) + 0.5
        return np.asarray(ndtri(counts.cumsum()[:-1] / counts.sum()))

    def _add_latent(self, variable: Variable) -> None:
        features, values = self.features, self.features.values[variable.position]
        edges = np.r_[-np.inf, self._thresholds(variable), np.inf]
        codes = np.nan_to_num(values).astype(int)
        rough = normal_between(edges[codes], edges[codes + 1], features.rng)
        added = Added(f"the latent variable of {quoted(variable.name)}", variable.level)
        position = features.add_variable(added, np.where(np.isnan(values), np.nan, rough))
        features.variables[variable.position] = variable._replace(latent=position)

    def require_overlap(self, names: Sequence[Hashable]) -> None:
        values = self.features.values
        seen = {name: ~np.isnan(values[self.features.by_name(name).position]) for name in names}
        for a, b in combinations(names, 2):
            if (shared := int((seen[a] & seen[b]).sum())) < FEWEST_ROWS:
                raise DataError(
                    f"{quoted(a)} and {quoted(b)} are observed together in {shared} rows, too few "
                    "to tell how they are related. Leave one of them out."
                )

    def selection(self, response: int, selection: Equation) -> ChainEquation:
        features = self.features
        variable, others = features.by_name(selection.column), []
        for predictor in map(features.by_name, selection.predictors):
            if predictor.level >= variable.level:
                has_gaps = np.isnan(features.values[predictor.position]).any()
                others += features.plain(predictor) if has_gaps else features.recorded(predictor)
            else:
                raise DataError(
                    f"{quoted(variable.name)} has one value a cluster, so its Selection cannot "
                    f"depend on {quoted(predictor.name)}, which varies within them. Name other "
                    "`predictors`."
                )
        decisions = decisions_of(self.problem, selection, variable, features.levels[1:])
        for name, values in decisions.terms.items():
            position = features.add_variable(Added(name, given=values), values)
            others.append(features.standardised(name, Column(position)))
        rows = features.rows_at(variable.level) & decisions.is_at_risk
        chosen = features.independent(others, variable.level, rows)
        basis = features.basis(chosen, variable.level, SELECTION_SCALE, SELECTION_SCALE)
        if variable.latent is None:
            chosen.append(features.standardised(str(variable.name), variable.tree))
        else:
            chosen += features.plain(variable)
        fixed = np.zeros((1, len(chosen)))
        fixed[0, -1] = selection.slope
        basis = np.vstack([basis, np.zeros(len(basis))])
        return ChainEquation(response, families.PROBIT, chosen, fixed, basis, level=variable.level)
