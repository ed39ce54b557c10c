"""The groups of a fit side by side, in print."""

from collections.abc import Iterator

import pandas as pd

from bayes_missing.present.blocks import ABRIDGED, Block, Heading, Ranked
from bayes_missing.present.sentences import interval_name


def group_table(by_group: pd.DataFrame, prob: float) -> Iterator[Block]:
    yield Heading(f"Each group, with {interval_name(prob)}s")
    table = by_group[["estimate", "se", "lower", "upper"]].rename_axis([None, None])
    # A quantity's rows stay together, ranked by how far its groups lie apart.
    quantities = by_group.groupby("quantity", sort=False)
    spread = quantities["estimate"].transform("max") - quantities["estimate"].transform("min")
    count = by_group.index.get_level_values("group").nunique()
    shown = count * max(ABRIDGED // count, 1)
    apart = spread / quantities["se"].transform("max")
    yield Ranked(table, ".by_group()", apart, "on which the groups differ most", shown)
