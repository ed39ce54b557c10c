"""An outcome's formula: its factors as arithmetic on columns, and its design's columns."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.table import expressions
from bayes_missing.table.expressions import Column, Expression
from bayes_missing.table.formula import MOST_TERMS, Written, split_formula, too_many_terms
from bayes_missing.wording import quoted, require_columns


class Factor(NamedTuple):
    label: str  # as formulaic writes it
    expression: Expression
    is_marked_categorical: bool = False  # by C(...)

    @property
    def column(self) -> Hashable | None:
        """The column that it is, if it does no arithmetic."""
        tree = self.expression.tree
        return tree.name if isinstance(tree, Column) else None


class Formula(NamedTuple):
    outcome: Hashable
    terms: tuple[tuple[Factor, ...], ...]  # each a product, and without the intercept

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def predictors(self) -> list[Hashable]:
        names = (name for factor in self.factors for name in factor.expression.columns)
        return list(dict.fromkeys(names))

    def is_same(self, other: "Formula") -> bool:
        """Whether they differ only in spelling and order."""
        mine, theirs = (
            {frozenset(factor.label.replace("`", "") for factor in term) for term in each.terms}
            for each in (self, other)
        )
        return self.outcome == other.outcome and mine == theirs


class Product(NamedTuple):
    """One column of the design matrix."""

    name: str
    parts: list[tuple[Factor, Hashable | None]]  # each with its category, if it has categories


def parse_formula(text: str, columns: Sequence[Hashable]) -> Formula:
    sides = split_formula(text, columns)
    outcome = _factor(sides.left, columns).column
    if outcome is None:
        raise DataError(
            f"The left side of {quoted(text)} must be one column. To model a transform of it, add "
            "that to the data as a column."
        )
    if not sides.has_intercept:
        raise DataError(f"An outcome model has an intercept. Take 0 or -1 out of {quoted(text)}.")
    terms = sorted(sides.terms, key=len)  # main effects first, as in R
    formula = Formula(
        outcome, tuple(tuple(_factor(each, columns) for each in term) for term in terms)
    )
    if formula.outcome in formula.predictors:
        raise DataError(f"{quoted(formula.outcome)} is on both sides of {quoted(text)}.")
    return formula


def _factor(found: Written, columns: Sequence[Hashable]) -> Factor:
    text = found.text
    if found.is_name:
        known = {str(name).strip(): name for name in columns}
        require_columns(known, [text.strip()])
        return Factor(text, Expression(text, Column(known[text.strip()])))
    wrapper = re.fullmatch(r"([IC])\((.*)\)", text, re.DOTALL)
    is_marked = wrapper is not None and wrapper[1] == "C"
    if is_marked and "," in re.sub("`[^`]*`", "", text):
        raise DataError(
            f"In {quoted(text)}, C takes one column and nothing else. Choose the reference level "
            "with bm.Nominal(reference=...)."
        )
    factor = Factor(text, expressions.parse(wrapper[2] if wrapper else text, columns), is_marked)
    if not factor.expression.columns or (is_marked and factor.column is None):
        raise DataError(f"The term {quoted(text)} is neither a column nor arithmetic on columns.")
    return factor


def products(formula: Formula, levels: Mapping[Factor, Sequence[Hashable]]) -> list[Product]:
    """The design's columns after the intercept. `levels` has each reference first."""
    factors = formula.factors
    sizes = (math.prod(len(levels.get(each, [1])) for each in term) for term in formula.terms)
    if sum(sizes) > 2 * MOST_TERMS:
        raise too_many_terms()
    names = [":".join(f"f{factors.index(each)}" for each in term) for term in formula.terms]
    if levels:
        names = _with_contrasts(names, [len(levels.get(each, ())) for each in factors])
    if len(names) > MOST_TERMS:
        raise too_many_terms()
    found = []
    for name in names:
        labels, parts = [], []
        for number, mark, code in re.findall(r"f(\d+)(?:\[(T\.|)(\d+)\])?", name):
            factor = factors[int(number)]
            level = levels[factor][int(code)] if code else None
            labels.append(f"{factor.label}[{mark}{level}]" if code else factor.label)
            parts.append((factor, level))
        found.append(Product(":".join(labels), parts))
    return found


def _with_contrasts(terms: list[str], counts: list[int]) -> list[str]:
    """Let formulaic choose a coding of full rank, on stand-ins with none of the user's text."""
    from formulaic import model_matrix

    stand_ins = {
        f"f{k}": pd.Categorical([0], range(count)) if count else [1.0]
        for k, count in enumerate(counts)
    }
    return list(model_matrix(" + ".join(terms), pd.DataFrame(stand_ins), context={}).columns[1:])


def find_term(term: Hashable, names: Sequence[str]) -> int | None:
    """Spaces, backticks, a category's "T." and the order of a product do not matter."""

    def key(name: Hashable) -> list[str]:
        return sorted(re.sub(r"[\s`]|(?<=\[)T\.", "", str(name)).replace("^", "**").split(":"))

    if term in names:
        return names.index(term)
    alike = [k for k, name in enumerate(names) if key(name) == key(term)]
    return alike[0] if len(alike) == 1 else None
