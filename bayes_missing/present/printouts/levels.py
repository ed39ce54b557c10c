"""The levels of a two-level fit, in print."""

from collections.abc import Iterator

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
        yield _ranked(table.loc[[level]].droplevel("level"), centre, ".by_level()")


def _ranked(table: pd.DataFrame, centre: str, source: str) -> Ranked:
    """In a long table, the correlations come before the SDs, whose size says nothing."""
    strength = table[centre].abs().mask(table.index.str.startswith("sd["), 0.0)
    return Ranked(table.rename_axis(None), source, strength, "strongest")
