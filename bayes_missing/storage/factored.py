"""The stored form of a chain of regressions. With its model, so nothing is decided again."""

from dataclasses import asdict
from typing import Any

from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.settings import Sampler
from bayes_missing.errors import DataError
from bayes_missing.factored.gibbs.program import CODES
from bayes_missing.factored.model import Equation, FactoredModel, Feature, Variable
from bayes_missing.factored.posterior import FactoredPosterior
from bayes_missing.factored.sampling import Sample
from bayes_missing.model.problem import Problem
from bayes_missing.storage.migrations import Record
from bayes_missing.table.expressions import Column, Node, Operation


def store_factored(posterior: FactoredPosterior) -> Record:
    model, sample = posterior.model, posterior.sample
    return {
        "variables": [each._asdict() for each in model.variables],
        "features": [each._asdict() | {"tree": _store_tree(each.tree)} for each in model.features],
        "equations": [each._asdict() for each in model.equations],
        "outcome": model.outcome,
        "term_names": model.term_names,
        "sampler": asdict(posterior.sampler),
        "seed": posterior.seed,
        "sample": sample._asdict() | {"diagnostics": asdict(sample.diagnostics)},
    }


def restore_factored(problem: Problem, stored: Record) -> FactoredPosterior:
    model = FactoredModel(
        problem,
        [Variable(**each) for each in stored["variables"]],
        [Feature(**each | {"tree": _restore_tree(each["tree"])}) for each in stored["features"]],
        [Equation(**each) for each in stored["equations"]],
        stored["outcome"],
        stored["term_names"],
    )
    diagnostics = Diagnostics(**stored["sample"]["diagnostics"])
    sample = Sample(**stored["sample"] | {"diagnostics": diagnostics})
    return FactoredPosterior(model, Sampler(**stored["sampler"]), stored["seed"], sample)


def _store_tree(tree: Node) -> Any:
    if isinstance(tree, Column):
        return ["column", tree.name]
    return [tree.name, *map(_store_tree, tree.arguments)] if isinstance(tree, Operation) else tree


def _restore_tree(stored: Any) -> Node:
    if not isinstance(stored, list):
        return float(stored)
    name, *arguments = stored
    if name == "column":
        return Column(int(arguments[0]))
    if name not in CODES:  # a file must not choose which of NumPy's functions is called
        raise DataError(f"Its formula uses {name!r}, which this release does not know.")
    return Operation(name, tuple(map(_restore_tree, arguments)))
