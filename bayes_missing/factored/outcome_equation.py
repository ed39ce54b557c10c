"""The regression that a formula names, checked against the rows."""

from typing import NamedTuple

import numpy as np

from bayes_missing import families
from bayes_missing.errors import DataError
from bayes_missing.factored import trees
from bayes_missing.factored.features import CONSTANT, Features
from bayes_missing.factored.formula import Formula, RandomPart
from bayes_missing.factored.parts import ChainEquation, Variable
from bayes_missing.factored.regressions import Regressions
from bayes_missing.factored.terms import Terms
from bayes_missing.table.rank import adds_rank
from bayes_missing.wording import quoted


class OutcomeEquation(NamedTuple):
    formula: Formula
    terms: Terms

    @property
    def features(self) -> Features:
        return self.terms.features

    def equation(self, variable: Variable, chosen: list[int]) -> ChainEquation:
        """Regress the outcome on those features, with the formula's offsets and random effects."""
        regressions = Regressions(self.features)
        equation = regressions.equation(variable, chosen)
        if variable.family == families.LOGIT:
            equation = equation._replace(taper=regressions.taper(variable, len(chosen)))
        for factor in self.formula.offsets:
            tree = trees.affine(0, 1 / variable.scale, self.terms.tree(factor))
            equation = equation.with_offset(self.features.as_it_is(factor.label, tree))
        for part in self.formula.random:
            level = [clusters.name for clusters in self.features.levels].index(part.name, 1)
            terms = self._random_terms(variable, part, level)
            taken = [b.terms for b in equation.effects if b.level == level]
            names = [self.features.features[f].name for f in np.concatenate([terms, *taken])]
            if len(set(names)) < len(names):
                raise DataError(
                    f"Two random terms give {quoted(part.name)} the same effect. Write its "
                    f"intercept once, as in (1 | {part.name}) + (0 + x | {part.name})."
                )
            equation = regressions.with_effects(
                equation, level, terms, np.eye(len(equation.fixed))[0]
            )
        return equation

    def _random_terms(self, variable: Variable, part: RandomPart, level: int) -> list[int]:
        """Beside an intercept, a term is centred, so that its origin does not change the prior."""
        features, clusters = self.features, self.features.levels[level]
        seen = Regressions(features).seen(variable)
        if clusters.is_constant(features.values[variable.position]):
            raise DataError(
                f"The outcome {quoted(variable.name)} never varies within a cluster of "
                f"{quoted(part.name)}. Keep one row for each cluster, and leave out its effects."
            )
        chosen = [CONSTANT] * part.has_intercept
        for name, tree in self.terms.of(self.formula._replace(terms=part.terms)).items():
            values, observed = features.evaluated(name, tree)
            if clusters.is_constant(np.where(observed, values, np.nan)):
                raise DataError(
                    f"The term {quoted(name)} is constant within each cluster of "
                    f"{quoted(part.name)}, so it has no slope there. Take it out of the brackets."
                )
            if part.has_intercept:
                chosen.append(features.standardised(name, tree))
            else:
                chosen.append(
                    features.as_it_is(name, tree, np.sqrt(np.mean(values[observed] ** 2)))
                )
        count = np.count_nonzero(clusters.sums(seen))
        if count < len(chosen) + 2 or seen.sum() <= count * len(chosen) * (
            variable.family == families.NORMAL
        ):
            raise DataError(
                f"{quoted(variable.name)} is observed in {seen.sum()} rows of {count} clusters of "
                f"{quoted(part.name)}, too few for {len(chosen)} random effects in each. Use fewer."
            )
        return chosen

    def require_terms(self, variable: Variable, terms: dict[str, int]) -> None:
        features, regressions = self.features, Regressions(self.features)
        chosen, seen = [CONSTANT, *terms.values()], regressions.seen(variable)
        regressions.require_rows(variable, len(chosen))
        # Filled gaps would hide a dependence among incomplete columns. Too few rows would fake one.
        complete = seen & np.all([features.observed[f] for f in chosen], axis=0)
        distinct = [len(np.unique(features.design[f][complete])) for f in chosen]
        is_continuous = [count > 2 * len(chosen) for count in distinct]
        for rows, judged in ((seen, [True] * len(chosen)), (complete, is_continuous)):
            is_new = adds_rank(features.matrix(chosen, rows))
            for k, name in enumerate(terms, 1):
                if judged[k] and not is_new[k]:
                    raise DataError(
                        f"The term {quoted(name)} is an exact linear function of those before it, "
                        "where the outcome is observed. Leave one of them out. If it is a power "
                        "or a product of large numbers, subtract a round value from them first."
                    )
        for name, f in terms.items():
            if len(np.unique(features.design[f][seen & features.observed[f]])) < 2:
                raise DataError(
                    f"The term {quoted(name)} does not vary in the rows that have both it and the "
                    "outcome, so its coefficient cannot be estimated. Leave it out, or merge rare "
                    "categories."
                )
        if variable.family == families.NORMAL:
            regressions.require_residual(variable, chosen)
