"""The options of a fit with an outcome model."""

from typing import Any

import bayes_missing as bm
from bayes_missing.cli.options import Model, Paper
from bayes_missing.errors import DataError
from bayes_missing.table.typed import Names, number, split


def outcome_of(model: Model) -> "bm.Outcome | None":
    if model.outcome is None:
        if model.family is not None:
            raise DataError("--family needs an --outcome, such as --outcome 'y ~ x'.")
        return None
    return bm.Outcome(model.outcome, model.family or "normal")


def simple_slopes(result: Any, paper: Paper, prob: float) -> "bm.SimpleSlopes":
    if paper.slopes is None or result.spec.outcome is None:
        raise DataError(
            "Simple slopes need --outcome and --slopes, as in --slopes x --at z=-1,0,1."
        )
    names, at = Names(result.data), {}
    for text in paper.at or ():
        if not (parts := names.assignment(text)):
            raise DataError(f"--at takes a column and its values, such as z=-1,0,1; got {text!r}.")
        name, _, values = parts
        at[name] = [
            names.value(name, each) if name in result.types else number(each, "--at")
            for each in split(values)
        ]
    return result.regress(prob=prob).simple_slopes(names.one(paper.slopes), at)
