"""Each group's gaps, side by side in print."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

import pandas as pd

from bayes_missing.present.blocks import Block, Heading, Ranked, Warnings
from bayes_missing.present.numbers import format_percent
from bayes_missing.present.results import PatternsView


def with_gaps_by_group(
    everyone: Iterable[Block], groups: Mapping[Hashable, PatternsView]
) -> Iterator[Block]:
    """The section comes just before the warnings."""
    for block in everyone:
        if groups and isinstance(block, Warnings):
            shares = pd.concat([part.columns["share_missing"] for part in groups.values()], axis=1)
            cells = {
                f"{label} ({part.n:,})": [
                    f"{count:,} ({format_percent(count / part.n)})"
                    for count in part.columns["missing"]
                ]
                for label, part in groups.items()
            }
            table = pd.DataFrame(cells, shares.index.rename(None))
            yield Heading("Missing values in each group, with its number of rows")
            yield Ranked(table, ".by_group()", shares.std(axis=1), "that differ most")
        yield block
