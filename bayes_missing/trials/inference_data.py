"""A trial's draws for ArviZ, in the outcome's units, or else in probits or log rates."""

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
    arms, visits = coordinate(subjects.arms.tolist()), coordinate(subjects.visits.tolist())
    is_discrete = subjects.endpoint.is_discrete
    centre, scale = (0.0, 1.0) if is_discrete else (subjects.centre, subjects.scale)
    means = Ancova(subjects).contrasts[: len(arms)] @ sets.coef.mT
    parts: dict[str, tuple[tuple[str, ...], np.ndarray]] = {
        "mean": (("arm", "visit"), centre + scale * means),
        "coef": (("visit", "term"), scale * sets.coef[..., 1:] / subjects.terms.scale),
    }
    if subjects.family == "negbin":
        parts["frailty_variance"] = (), sets.cov[:, 0, 0, 0]
    else:
        parts["cov"] = ("group", "visit", "other"), scale**2 * sets.cov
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
