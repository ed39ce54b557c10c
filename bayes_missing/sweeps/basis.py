"""Whether a sweep and a fit are of the same model of the same data."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from bayes_missing.model.mechanism import Mechanism
from bayes_missing.model.problem import Problem
from bayes_missing.model.spec import Spec


class Basis(NamedTuple):
    spec: Spec
    rows: int
    columns: dict[Hashable, np.ndarray]  # each one's observed count, mean and SD

    def difference(self, fit: "Basis", swept: Sequence[Mechanism]) -> str | None:
        """The first thing in which this sweep's model is not the fit's, apart from `swept`."""
        varied = {name for mechanism in swept for name in mechanism.columns}
        # A mechanism makes categories of a two-valued column.
        retyped = {
            name
            for name in varied & self.spec.types.keys() - fit.spec.types.keys()
            if self.spec.types[name].is_discrete and len(self.spec.types[name].scores()) == 2
        }

        held, fitted = (
            [mechanism for mechanism in spec.mechanisms if varied.isdisjoint(mechanism.columns)]
            for spec in (self.spec, fit.spec)
        )
        if self.columns.keys() != fit.columns.keys():
            return "columns"
        types = {name: kind for name, kind in self.spec.types.items() if name not in retyped}
        same_values = (
            np.allclose(found, fit.columns[name], rtol=1e-9, atol=1e-9 * found[-1])
            for name, found in self.columns.items()
            if name not in retyped
        )
        agreements = {
            "column types": types == dict(fit.spec.types),
            "data": self.rows == fit.rows and all(same_values),
            "covariates": set(self.spec.covariates) == set(fit.spec.covariates),
            "groups, clusters or sampling design": self.spec.row_roles == fit.spec.row_roles,
            "scales": self.spec.scales == fit.spec.scales,
            "`outcome`": self.spec.outcomes == fit.spec.outcomes,
            "`model`": (self.spec.model, self.spec.equal) == (fit.spec.model, fit.spec.equal),
            "prior": self.spec.prior == fit.spec.prior,
            "`robust`": self.spec.robust == fit.spec.robust,
            "other mechanisms": len(held) == len(fitted)
            and all(any(map(mechanism.assumes_same, fitted)) for mechanism in held),
        }
        return next((name for name, agrees in agreements.items() if not agrees), None)


def basis_of(problem: Problem) -> Basis:
    summaries = np.column_stack([problem.recorded_counts, problem.centre, problem.scale])
    return Basis(problem.spec, problem.rows, dict(zip(problem.columns, summaries, strict=True)))
