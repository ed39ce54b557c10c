"""Several fits side by side, in print."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_missing.present.blocks import ABRIDGED, Block, Heading, Paragraph, Ranked, Warnings
from bayes_missing.present.results import (
    FitComparisonView,
)
from bayes_missing.present.sentences import interval_name


def fits_printout(fits: FitComparisonView) -> Iterator[Block]:
    yield Heading(f"Fits side by side, with {interval_name(fits.prob)}s")
    table = fits.table
    if set(table["type"]) <= {"continuous", "pearson"}:
        table = table.drop(columns="type")
    # A quantity's rows stay together, ranked by how far its fits lie apart.
    count = table.index.get_level_values("fit").nunique()
    medians, sds = (table[name].to_numpy(float).reshape(-1, count) for name in ("median", "sd"))
    with np.errstate(all="ignore"):
        apart = pd.Series(np.repeat(np.ptp(medians, axis=1) / sds.max(axis=1), count))
    shown = count * max(ABRIDGED // count, 1)
    yield Ranked(table, ".table", apart, "on which the fits differ most", shown)
    yield Paragraph("For a FIML fit, median is the estimate and sd its standard error.")
    yield Warnings(fits.warnings)
