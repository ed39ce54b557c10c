"""Order the variables, and give each one its regressors and its prior."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import shapes, trees
from bayes_missing.factored.formula import Factor, Formula, products
from bayes_missing.factored.model import Equation, FactoredModel, Feature, Variable, hot_deck
from bayes_missing.factored.preparation import formula_of
from bayes_missing.factored.stepwise import forward_selection
from bayes_missing.factored.variables import has_numbers, variables_of
from bayes_missing.model.mechanism import Equation as SelectionEquation
from bayes_missing.model.prior import SELECTION_SCALE
from bayes_missing.model.problem import Problem
from bayes_missing.table.expressions import Column, Node
from bayes_missing.wording import quoted

LOG_ODDS_SHARE = 0.25  # of the prior's `mean_scale`, for a slope on the log odds
MOST_COEFFICIENTS = 1500  # in one equation
FEWEST_ROWS = 3
ROWS_PER_REGRESSOR, QUICK_COEFFICIENTS, FEWEST_STRONGEST = 3, 150, 20  # of a model without shapes
LOG_SCALE_SD, LOG_SCALE_SLOPE_SD = 2.0, 0.2  # of the prior, in a sinh-arcsinh regression
AUXILIARY_DEPARTURE = 1.0  # a smaller one is not worth a sinh-arcsinh regression's time
CONSTANT = 0  # the position of that feature


def build_factored(problem: Problem, *, shapes: bool = True) -> FactoredModel:
    """Without `shapes` it serves only to impute: it is linear, and omits what no row can tell."""
    formula = formula_of(problem)
    variables = variables_of(problem, formula)
    builder = _Builder(problem, variables, shapes)
    if shapes:
        builder.require_overlap(
            [formula.outcome, *formula.predictors] if formula else problem.columns
        )
    in_formula = formula.predictors if formula else problem.columns
    earlier: list[int] = []
    terms = builder.terms(formula) if formula else {}
    equations = []
    # Complete predictors are conditioned on, and need no model.
    for variable in builder.ordered([each for each in variables if each.name in in_formula]):
        if builder.gaps[variable.position].any():
            equations.append(builder.predictor(variable, earlier, terms.values()))
        earlier += builder.plain(variable)

    outcome = None
    if formula:
        response = builder.by_name[formula.outcome]
        outcome = len(equations)
        equations.append(builder.outcome(response, terms))
        earlier += [*builder.plain(response), *terms.values()]
        others = [
            each for each in variables if each is not response and each.name not in in_formula
        ]
        for variable in builder.ordered(others):
            equations.append(builder.regression(variable, earlier, AUXILIARY_DEPARTURE))
            earlier += builder.plain(variable)
    for k, selection in enumerate(problem.selections):
        equations.append(builder.selection(len(variables) + k, selection))
    names = ["Intercept", *terms] if formula else []
    return FactoredModel(problem, variables, builder.features, equations, outcome, names)


class _Builder:
    """Collects the features that the equations share."""

    def __init__(self, problem: Problem, variables: list[Variable], has_shapes: bool) -> None:
        self.has_shapes = has_shapes
        self.scale = problem.spec.prior.mean_scale
        self.variables = variables
        self.dtypes = dict(problem.table.frame.dtypes.items())
        self.by_name = {each.name: each for each in variables}
        recorded = problem.table.values.T
        self.values = np.array([each.held(recorded[each.position]) for each in variables])
        self.gaps = np.isnan(self.values)
        # The prior needs the features' correlations only roughly, and must not vary with the seed.
        self.filled = hot_deck(self.values, np.random.default_rng(0))
        self.features = [Feature("Intercept", 1.0, 0.0, 1.0)]
        self.design = [np.ones(problem.rows)]
        self.observed = [np.ones(problem.rows, bool)]
        self.known: dict[Node, int] = {}

    def ordered(self, variables: list[Variable]) -> list[Variable]:
        """Complete ones first, then categories before numbers, as in the general location model."""

        def rank(variable: Variable) -> tuple[bool, bool, int, str]:
            gaps = int(self.gaps[variable.position].sum())
            return gaps > 0, not variable.levels, gaps, str(variable.name)

        return sorted(variables, key=rank)

    def feature(self, name: str, tree: Node) -> int:
        """Its position. It is standardised over the rows that have it."""
        if tree in self.known:
            return self.known[tree]
        used = trees.positions_in(tree)
        observed = ~self.gaps[used].any(axis=0)
        values = trees.evaluated([tree], self.filled)[0]
        seen = values[observed]
        if len(seen) < 2 or seen.min() == seen.max():
            raise DataError(
                f"The term {quoted(name)} does not vary in the {len(seen)} rows that have it, so "
                "its coefficient cannot be estimated. Leave it out, or merge rare categories."
            )
        centre, scale = float(seen.mean()), float(seen.std(ddof=1))
        standard = trees.affine(-centre / scale, 1 / scale, tree)
        # A normal variable is held standardised, and its equation looks for it in that form.
        only = self.variables[used[0]]
        if only.family == families.NORMAL and tree == self.linear_form(only):
            standard = Column(only.position)
        self.known[tree] = len(self.features)
        self.features.append(Feature(name, standard, centre, scale))
        self.design.append((values - centre) / scale)
        self.observed.append(observed)
        return self.known[tree]

    def plain(self, variable: Variable) -> list[int]:
        """The features by which a variable enters the models of later ones."""
        name, j = variable.name, variable.position
        if variable.is_unordered:
            return [
                self.feature(f"{name}[T.{variable.levels[code]}]", trees.indicator(j, code))
                for code in variable.contrasted
            ]
        return [self.feature(str(name), self.linear_form(variable))]

    @staticmethod
    def linear_form(variable: Variable) -> Node:
        return variable.tree if variable.floor is None else Column(variable.position)

    def terms(self, formula: Formula) -> dict[str, int]:
        levels: dict[Factor, list[Hashable]] = {}
        for factor in formula.factors:
            each = self.by_name.get(factor.column)
            if factor.is_marked_categorical and not (each and each.levels):
                raise DataError(
                    f"{quoted(factor.label)} needs categories, and this fit has "
                    f"{quoted(factor.column)} as numbers. Declare it bm.Nominal() in `types`, or "
                    "give the formula to bm.fit as its `outcome`."
                )
            if each and each.levels:
                is_categorical = self.dtypes[each.name] == "category"
                is_number = each.scores and has_numbers(each.levels) and not is_categorical
                if factor.is_marked_categorical or not is_number:
                    levels[factor] = [each.levels[k] for k in (each.reference, *each.contrasted)]

        def part(factor: Factor, level: Hashable | None) -> Node:
            if factor in levels:
                variable = self.by_name[factor.column]
                return trees.indicator(variable.position, variable.levels.index(level))
            return trees.substituted(
                factor.expression.tree, lambda name: self.by_name[name].in_formula
            )

        return {
            name: self.feature(name, trees.combined("*", (part(*each) for each in parts)))
            for name, parts in products(formula, levels)
        }

    def require_overlap(self, names: Sequence[Hashable]) -> None:
        seen = {name: ~self.gaps[self.by_name[name].position] for name in names}
        for a, b in combinations(names, 2):
            if (shared := int((seen[a] & seen[b]).sum())) < FEWEST_ROWS:
                raise DataError(
                    f"{quoted(a)} and {quoted(b)} are observed together in {shared} rows, too few "
                    "to tell how they are related. Leave one of them out."
                )

    def outcome(self, variable: Variable, terms: dict[str, int]) -> Equation:
        chosen = [CONSTANT, *terms.values()]
        seen = ~self.gaps[variable.position]
        self.require_rows(variable, len(chosen))
        # Filled gaps would hide a dependence among incomplete columns. Too few rows would fake one.
        complete = seen & np.all([self.observed[f] for f in chosen], axis=0)
        is_continuous = [len(np.unique(self.design[f][complete])) > 2 * len(chosen) for f in chosen]
        for rows, judged in ((seen, [True] * len(chosen)), (complete, is_continuous)):
            is_new = _adds_rank(np.array([self.design[f][rows] for f in chosen]))
            for k, name in enumerate(terms, 1):
                if judged[k] and not is_new[k]:
                    raise DataError(
                        f"The term {quoted(name)} is an exact linear function of those before it, "
                        "where the outcome is observed. Leave one of them out. If it is a power "
                        "or a product of large numbers, subtract a round value from them first."
                    )
        for name, f in terms.items():
            if len(np.unique(self.design[f][seen & self.observed[f]])) < 2:
                raise DataError(
                    f"The term {quoted(name)} does not vary in the rows that have both it and the "
                    "outcome, so its coefficient cannot be estimated. Leave it out, or merge rare "
                    "categories."
                )
        equation = self.equation(variable, chosen)
        if variable.family == families.LOGIT:
            return equation._replace(taper=self.taper(variable, len(chosen)))
        return equation

    def taper(self, variable: Variable, terms: int) -> tuple[float, float]:
        """About Jeffreys's prior, which undoes a logit's bias away from 0 (Firth 1993).

        For normal terms and an even split, that is (1 + v / 2)^−(terms + 2) / 4 in the variance v
        of the log odds. The slopes of a rare outcome have little such bias.
        """
        rate = float(np.nanmean(self.values[variable.position]))
        return (terms + 2) * rate * (1 - rate), (self.scale * LOG_ODDS_SHARE) ** 2 / 2

    def predictor(self, variable: Variable, earlier: list[int], terms: Iterable[int]) -> Equation:
        """With any curves in the earlier variables, or products of them, that its rows call for."""
        if not self.has_shapes:
            return self.regression(variable, earlier)
        chosen = self.independent(earlier)
        before = {j for f in chosen[1:] for j in trees.positions_in(self.features[f].tree)}
        candidates = [
            self.features[f].tree
            for f in terms
            if before >= set(trees.positions_in(self.features[f].tree))
        ]
        for j in sorted(before):
            if not self.variables[j].levels:
                candidates += shapes.curves_of(j, self.values[j, ~self.gaps[j]])
        if candidates and not (variable.is_unordered and len(variable.levels) > 2):
            values = trees.evaluated(candidates, self.filled[:, ~self.gaps[variable.position]])
            needed = shapes.curves(self.rows_with(variable, chosen), values)
            chosen += [self.feature("a curve", candidates[k]) for k in needed]
        return self.regression(variable, chosen)

    def regression(
        self, variable: Variable, earlier: list[int], tolerated_departure: float = 0.0
    ) -> Equation:
        if self.has_shapes:
            chosen = self.independent(earlier)
        else:
            chosen = self.strongest(variable, self.independent(self.seen_with(variable, earlier)))
        self.require_rows(variable, len(chosen))
        equation = self.equation(variable, chosen)
        if (
            self.has_shapes
            and variable.family == families.NORMAL
            and self.gaps[variable.position].any()
        ):
            observed = self.rows_with(variable, chosen)
            if shapes.departure(observed) > tolerated_departure:
                zero = -variable.centre / variable.scale
                return shapes.sinh_arcsinh(equation, self.scale_basis(chosen), observed, zero)
        return equation

    def seen_with(self, variable: Variable, features: list[int]) -> list[int]:
        """Those that vary in the rows that have the variable, as sex does not for a pregnancy."""
        by_source: dict[tuple[int, ...], list[int]] = {}
        for f in features:
            by_source.setdefault(tuple(trees.positions_in(self.features[f].tree)), []).append(f)
        kept = []
        for together in by_source.values():
            rows = ~self.gaps[variable.position] & self.observed[together[0]]
            if rows.sum() >= FEWEST_ROWS + len(together):
                is_new = _adds_rank(np.array([self.design[f][rows] for f in (CONSTANT, *together)]))
                kept += [f for f, keep in zip(together, is_new[1:], strict=True) if keep]
        return kept

    def strongest(self, variable: Variable, chosen: list[int]) -> list[int]:
        """As many as its rows can bear and, for categories, as can be sampled quickly."""
        rows, count = ~self.gaps[variable.position], len(variable.levels)
        most = int(rows.sum()) // ROWS_PER_REGRESSOR
        if count:
            most = min(most, max(QUICK_COEFFICIENTS // count, FEWEST_STRONGEST))
        if len(chosen) - 1 <= most:
            return chosen
        responses = self.values[variable.position, rows][None]
        if variable.is_unordered:
            responses = responses == np.arange(count)[:, None]
            responses = responses / np.sqrt(responses.mean(axis=1, keepdims=True)).clip(1e-9)
        design = np.array([self.design[f][rows] for f in chosen])
        return [chosen[k] for k in forward_selection(design, responses, most)]

    def scale_basis(self, chosen: list[int]) -> np.ndarray:
        """The prior of a log scale. A regressor's long tail would make the scale explode."""
        is_used = np.array([np.abs(self.design[f]).max() < shapes.LONG_TAIL for f in chosen])
        basis = np.zeros((len(chosen), is_used.sum()))
        used = np.array(chosen)[is_used].tolist()
        basis[is_used] = self.basis(used, LOG_SCALE_SLOPE_SD, LOG_SCALE_SD)
        return basis

    def rows_with(self, variable: Variable, chosen: list[int]) -> shapes.Observed:
        gaps = self.gaps[variable.position]
        design = np.array([self.design[f] for f in chosen])
        response = self.values[variable.position, ~gaps]
        return shapes.Observed(response, design[:, ~gaps], design[:, gaps])

    def independent(self, features: list[int]) -> list[int]:
        """With the constant, and without those that add nothing to the ones before them."""
        chosen = list(dict.fromkeys([CONSTANT, *features]))
        is_new = _adds_rank(np.array([self.design[f] for f in chosen]))
        return [f for f, keep in zip(chosen, is_new, strict=True) if keep]

    def require_rows(self, variable: Variable, regressors: int) -> None:
        rows = int((~self.gaps[variable.position]).sum())
        if rows < regressors + FEWEST_ROWS:
            raise DataError(
                f"{quoted(variable.name)} is observed in {rows} rows, too few for its regression "
                f"on {regressors} terms. Use fewer terms, or choose fewer `columns`."
            )

    def equation(self, variable: Variable, chosen: list[int]) -> Equation:
        family, count = variable.family, len(variable.levels)
        if family == families.NORMAL:
            self.require_residual(variable, chosen)
        basis = self.basis(chosen, self.scale * (LOG_ODDS_SHARE if count else 1))
        outputs = count if family in (families.NOMINAL, families.ORDINAL) else 1
        if outputs * len(chosen) > MOST_COEFFICIENTS:
            raise DataError(
                f"The model of {quoted(variable.name)} would have {outputs * len(chosen):,} "
                f"coefficients, over the limit of {MOST_COEFFICIENTS:,}. Merge categories, or "
                "choose fewer `columns`."
            )
        basis = family.coefficient_prior(basis, variable.scores or range(count))
        seen = self.values[variable.position, ~self.gaps[variable.position]]
        extras = family.extras(seen)
        basis = block_diag(basis, *(sd * np.eye(len(chosen), 1) for sd in extras.values()))
        fixed, knots = np.zeros((outputs + len(extras), len(chosen))), family.choose_knots(seen)
        return Equation(variable.position, family, chosen, fixed, basis, knots, extras=(*extras,))

    def require_residual(self, variable: Variable, chosen: list[int]) -> None:
        """Judged on the complete rows of as many regressors as leave enough of them."""
        rows, response = ~self.gaps[variable.position], self.values[variable.position]
        count = 0
        for f in chosen:
            if (rows & self.observed[f]).sum() < 2 * count + 10:
                break
            rows, count = rows & self.observed[f], count + 1
        columns = np.array([*(self.design[f][rows] for f in chosen[:count]), response[rows]])
        if count > 1 and np.ptp(response[rows]) > 0 and not _adds_rank(columns)[-1]:
            raise DataError(
                f"{quoted(variable.name)} is an exact function of other columns or terms, such as "
                "their sum or product. Leave it, or one of them, out of `columns`."
            )

    def selection(self, response: int, selection: SelectionEquation) -> Equation:
        variable = self.by_name[selection.column]
        others = [f for name in selection.predictors for f in self.plain(self.by_name[name])]
        chosen = self.independent(others)
        basis = np.vstack([self.basis(chosen, SELECTION_SCALE), np.zeros(len(chosen))])
        chosen.append(self.feature(str(variable.name), variable.tree))
        fixed = np.zeros((1, len(chosen)))
        fixed[0, -1] = selection.slope
        return Equation(response, families.PROBIT, chosen, fixed, basis)

    def basis(self, chosen: list[int], slope_sd: float, mean_sd: float | None = None) -> np.ndarray:
        """Independent priors on the average linear predictor, and on orthonormalised features."""
        root = np.linalg.qr(np.array([self.design[f] for f in chosen]).T, mode="r")
        sds = np.r_[mean_sd or self.scale, np.full(len(chosen) - 1, slope_sd)]
        return np.linalg.inv(root / np.sqrt(len(self.design[CONSTANT]))) * sds


def _adds_rank(features: np.ndarray) -> np.ndarray:
    """For each standardised row, whether it lies outside the span of those before it."""
    directions = np.empty(features.shape)
    is_new, rank = np.zeros(len(features), bool), 0
    for k, feature in enumerate(features):
        left = feature - directions[:rank].T @ (directions[:rank] @ feature)
        if (length := np.linalg.norm(left)) > 1e-5 * np.sqrt(len(feature)):
            directions[rank], is_new[k] = left / length, True
            rank += 1
    return is_new
