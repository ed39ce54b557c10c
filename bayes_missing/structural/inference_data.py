"""A structural model's parameters, as ArviZ reads them."""

from typing import TYPE_CHECKING

import numpy as np

from bayes_missing.inference.inference_data import DRAWS
from bayes_missing.structural.posterior import StructuralPosterior
from bayes_missing.structural.tables import term_quantities, terms_of

if TYPE_CHECKING:
    from xarray import DataTree


def with_parameter_draws(tree: "DataTree", core: StructuralPosterior) -> "DataTree":
    """Add `parameter` (model_term): widened in `posterior`, and the model's own in `joint`.

    With groups it has every group's, along `group`.
    """
    parts, terms = core.by_group or [core], terms_of(core.joint.model)
    dimensions = (*DRAWS, "group", "model_term") if core.by_group else (*DRAWS, "model_term")
    for name, widen in (("posterior", True), ("joint", False)):
        draws = []
        for part in parts:
            quantities = term_quantities(part, terms)
            draws.append(part.margins(quantities, widen=widen).draws + quantities.offsets)
        values = np.stack(draws, axis=2) if core.by_group else draws[0]
        dataset = tree[name].to_dataset().assign(parameter=(dimensions, values))
        tree[name] = dataset.assign_coords(model_term=terms)
    return tree
