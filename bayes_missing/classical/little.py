"""Little's (1988) test that values are missing completely at random."""

from dataclasses import dataclass

import numpy as np

from bayes_missing.likelihood.blocks import Blocks, as_cells, group
from bayes_missing.likelihood.e_step import e_step_rows
from bayes_missing.likelihood.parameters import Parameters


@dataclass(frozen=True)
class Little:
    """A small `p` says that the patterns' means differ by more than chance.

    Where the test cannot be made, `p` is NaN and `reason` says why.
    """

    statistic: float
    df: int
    p: float
    reason: str = ""

    def __repr__(self) -> str:
        if self.reason:
            return f"Little's MCAR test is not available. {self.reason}"
        found = f"chi-square {self.statistic:.2f} on {self.df} df, p = {self.p:.3g}"
        return f"Little's MCAR test: {found}."


def little(blocks: Blocks, estimate: Parameters) -> Little:
    """Σ n (ȳ − μ)' Σ⁻¹ (ȳ − μ) over the patterns' observed columns, at the ML estimate."""
    from scipy.special import chdtrc

    p = blocks.hidden.shape[1]
    df = int(blocks.observed.sum()) - p
    if df == 0:
        return Little(0.0, 0, np.nan, "No column is observed in more than one pattern.")
    cells = as_cells(blocks).take(blocks.starts[:-1])
    sums = np.add.reduceat(blocks.values * blocks.values[:, p:], blocks.starts[:-1])
    means = group(cells._replace(values=sums / blocks.counts[:, None]), collapse=False)
    precision, log_root_det, edges = estimate.precision()
    # With the gaps at their expectation, z'Λz is the distance in the observed columns alone.
    rows = e_step_rows(precision, log_root_det, edges, means)[0]
    statistic = float(means.counts @ np.vecdot(rows @ precision, rows))
    return Little(statistic, df, float(chdtrc(df, statistic)))
