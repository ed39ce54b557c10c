"""A two-level fit, in print."""

from collections.abc import Iterator

import pandas as pd

from bayes_missing.present import sentences
from bayes_missing.present.blocks import Block, Heading, Ranked, Warnings, fact
from bayes_missing.present.printouts.estimates import opening, sampling_facts, worst_cases
from bayes_missing.present.results import TwoLevelFIML, TwoLevelFit
from bayes_missing.present.sentences import interval_name
from bayes_missing.targets.quantities import sections

TITLES = {
    "both": "Intraclass correlations",
    "within": "Within clusters",
    "between": "Between clusters",
}


def fit_printout(fit: TwoLevelFit, prob: float) -> Iterator[Block]:
    yield from opening("Two-level posterior", fit)
    yield fact("Levels", sentences.describe_levels(fit))
    yield from sampling_facts(fit)
    posterior = f"FIML, and the posterior median and {interval_name(prob)}"
    yield Heading(f"Means: deletion, {posterior}")
    means = fit.compare("mean", prob=prob).rename(columns={"n_pairs": "n"}).rename_axis(None)
    yield Ranked(means, '.compare("mean")', -means["n"], "with the most gaps")
    yield from _levels(fit.compare("levels", prob=prob), "median", posterior)
    if len(pairs := fit.compare(prob=prob)):
        yield Heading(f"Correlations over both levels: deletion, {posterior}")
        pairs = pairs.rename(columns={"n_pairs": "n"}).rename_axis([None, None])
        yield Ranked(pairs, ".compare()", pairs["median"].abs(), "strongest")
    yield from worst_cases(fit)
    yield Warnings(fit.warnings)


def fiml_printout(ml: TwoLevelFIML, prob: float) -> Iterator[Block]:
    yield from opening("Two-level full-information maximum likelihood", ml)
    yield fact("Levels", sentences.describe_levels(ml))
    place = "" if ml.converged else ", on the boundary"
    yield fact("Maximum", f"Log-likelihood {ml.loglik:.3f}{place}.")
    words = f"estimates, with standard errors and {interval_name(prob)}s"
    table, at = ml.estimates(prob).drop(columns=["identified", "type"]), sections(len(ml.columns))
    yield Heading(f"Means: {words}")
    yield table.iloc[at.means]
    yield from _levels(ml.by_level(prob), "estimate", words)
    yield Heading(f"Over both levels: {words}")
    yield _ranked(table.iloc[at.sds.start :], "estimate", ".summary()")
    yield Warnings(ml.warnings)


def level_printout(level: str, table: pd.DataFrame, prob: float) -> Iterator[Block]:
    yield Heading(f"{TITLES[level]}, with {interval_name(prob)}s")
    yield _ranked(table, "estimate", ".estimates()")


def _levels(table: pd.DataFrame, centre: str, words: str) -> Iterator[Block]:
    for level, title in TITLES.items():
        yield Heading(f"{title}: {words}")
        yield _ranked(table.loc[[level]].droplevel("level"), centre, ".by_level()")


def _ranked(table: pd.DataFrame, centre: str, source: str) -> Ranked:
    """In a long table, the correlations come before the SDs, whose size says nothing."""
    strength = table[centre].abs().mask(table.index.str.startswith("sd["), 0.0)
    return Ranked(table.rename_axis(None), source, strength, "strongest")
