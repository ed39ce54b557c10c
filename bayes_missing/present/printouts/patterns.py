"""A description of the gaps, in print."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_missing.present.blocks import Block, Heading, Paragraph, Ranked, Warnings
from bayes_missing.present.numbers import format_percent
from bayes_missing.present.results import (
    PatternsView,
)
from bayes_missing.wording import counted, joined

MOST_NAMED = 6


def patterns_printout(found: PatternsView) -> Iterator[Block]:
    names, columns = found.columns.index, found.columns.rename_axis(None)
    yield Heading(f"Patterns: {amounts(found.n, columns['missing'].to_numpy())}")
    columns = columns.assign(share_missing=columns["share_missing"].map(format_percent))
    yield Ranked(columns, ".columns", columns["missing"], "with the most gaps")

    yield Heading(f"{counted(len(found.table), 'pattern')}, commonest first")
    observed = found.table.iloc[:, : len(names)].to_numpy(bool)
    count, share = found.table.iloc[:, -2], found.table.iloc[:, -1]
    gaps = [joined(names[~row], MOST_NAMED) or "none" for row in observed]
    table = pd.DataFrame({"rows": count, "share": share.map(format_percent), "missing": gaps})
    in_full = table.assign(missing=[joined(names[~row], len(names)) or "none" for row in observed])
    yield Ranked(table, ".table", count, "commonest", in_full=in_full)

    if len(names) > 1:
        first, second = np.triu_indices(len(names), 1)
        together = found.n_pairs.to_numpy()[first, second]
        k = together.argmin()
        yield Paragraph(
            f"The pair seen together least is {names[first[k]]} and {names[second[k]]}, in "
            f"{counted(int(together[k]), 'row')}."
        )
    sizes = found.differences.to_numpy(float)
    if len((cells := np.nonzero(~np.isnan(sizes)))[0]):
        yield Heading("How the rows with a gap differ from the rest, in SDs")
        labels = [found.differences.index[cells[0]], names[cells[1]]]
        index = pd.MultiIndex.from_arrays(labels, names=["where missing", "mean of"])
        table = pd.DataFrame({"difference": sizes[cells].round(2)}, index)
        yield Ranked(table, ".differences", table["difference"].abs(), "largest")
    yield Heading("Are the values missing completely at random (MCAR)?")
    yield Paragraph(repr(found.little))
    yield Paragraph(
        "A small p is evidence against MCAR. No test can tell "
        "MAR from MNAR, since they differ only in the values that were not seen: that takes "
        "a sensitivity analysis."
    )
    yield Warnings(found.warnings)


def amounts(rows: int, missing: np.ndarray) -> str:
    gaps, cells = int(missing.sum()), rows * len(missing)
    return (
        f"{counted(rows, 'row')}, {counted(len(missing), 'column')}, "
        f"{counted(gaps, 'missing value')} ({format_percent(gaps / cells)})"
    )
