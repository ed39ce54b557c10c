"""Blocks whose log-likelihood is Σ wᵢ ℓᵢ, for sampling weights w."""

import numpy as np

from bayes_missing.likelihood.blocks import ALONE, COUPLED, Blocks, Cells, group


def weighted_blocks(cells: Cells) -> Blocks:
    """`group`, with `cells.weights` as case weights. A negative one subtracts its row.

    A row without interval cells enters through its cross-products alone, so it is scaled by √w and
    collapses like any other. A row with them keeps its values, and carries w as its multiplicity.
    """
    has_intervals = np.isin(cells.status, (COUPLED, ALONE)).any(axis=1)
    scaling = np.sqrt(np.where(has_intervals, 1.0, cells.weights))
    scaled = cells._replace(values=cells.values * scaling[:, None], weights=np.ones(len(scaling)))
    blocks, every_row = group(scaled), group(scaled, collapse=False)
    multiplicities = np.where(has_intervals, cells.weights, 1.0)[blocks.source]
    counts = np.add.reduceat(cells.weights[every_row.source], every_row.starts[:-1])
    return blocks.reweighted(multiplicities)._replace(counts=counts)
