"""A trial's draws for ArviZ, in the outcome's units."""

from typing import TYPE_CHECKING

import numpy as np

from bayes_missing.model.labels import coordinate
from bayes_missing.trials.ancova import Ancova
from bayes_missing.trials.model import TrialModel

if TYPE_CHECKING:
    from xarray import DataTree


def inference_data(model: TrialModel) -> "DataTree":
    import xarray as xr

    subjects, sets = model.subjects, model.draws.estimates
    arms, scale = coordinate(subjects.arms.tolist()), subjects.scale
    visits = coordinate(subjects.visits.tolist())
    means = Ancova(subjects).contrasts[: len(arms)] @ sets.coef.mT
    parts = {
        "mean": (("arm", "visit"), subjects.centre + scale * means),
        "coef": (("visit", "term"), scale * sets.coef[..., 1:] / subjects.terms.scale),
        "cov": (("group", "visit", "other"), scale**2 * sets.cov),
    }
    shape = model.sampler.chains, model.sampler.draws
    variables = {
        name: (("chain", "draw", *dims), values.reshape(*shape, *values.shape[1:]))
        for name, (dims, values) in parts.items()
    }
    coords = {
        "chain": np.arange(shape[0]),
        "draw": np.arange(shape[1]),
        "arm": arms,
        "visit": visits,
        "other": visits,
        "term": list(map(str, subjects.terms.terms)),
        "group": arms if sets.cov.shape[1] > 1 else ["common"],
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})
