"""The levels of a two-level fit, in print."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_missing.present.blocks import Block, Heading, Ranked
from bayes_missing.present.sentences import interval_name

TITLES = {
    "both": "Intraclass correlations",
    "within": "Within clusters",
    "between": "Between clusters",
}


def level_printout(level: str, table: pd.DataFrame, prob: float) -> Iterator[Block]:
    yield Heading(f"{TITLES[level]}, with {interval_name(prob)}s")
    yield _ranked(table, "estimate", ".estimates()")


def level_tables(table: pd.DataFrame, centre: str, words: str) -> Iterator[Block]:
    for level, title in TITLES.items():
        yield Heading(f"{title}: {words}")
        yield _ranked(
            table.loc[[level]].droplevel("level"), centre, ".by_level()", has_sds=level != "both"
        )


def _ranked(table: pd.DataFrame, centre: str, source: str, *, has_sds: bool = True) -> Ranked:
    """In a long table, the correlations come before the SDs, whose size says nothing."""
    columns = math.isqrt(2 * len(table)) if has_sds else 0  # p SDs, then p (p − 1) / 2 pairs
    strength = table[centre].abs().mask(np.arange(len(table)) < columns, 0.0)
    return Ranked(table.rename_axis(None), source, strength, "strongest")
