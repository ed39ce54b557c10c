"""A chain of regressions, in print."""

from collections.abc import Iterator

import pandas as pd

from bayes_missing.present.blocks import Block, Heading, Paragraph, Ranked, fact
from bayes_missing.present.factored import sentences
from bayes_missing.present.results import Fit
from bayes_missing.present.sentences import interval_name


def chain_facts(fit: Fit) -> Iterator[Block]:
    if fit.spec.outcome:
        yield fact("Outcome", f"The {fit.spec.outcome.describe()}.")
    yield fact("Model", sentences.describe_chain(fit))


def chain_tables(fit: Fit, prob: float) -> Iterator[Block]:
    posterior = f"the posterior median and {interval_name(prob)}"
    if fit.spec.outcome:
        table = fit.regress(prob=prob)
        yield Heading(f"Coefficients: {posterior}, beside the complete cases")
        yield pd.DataFrame(table).rename_axis(None)
        yield Paragraph(" ".join(table.notes))
        if table.link == "identity":
            yield table.overall
        elif len(table) > 1:
            yield Heading("Odds ratios" if table.link == "logit" else "Rate ratios")
            yield table.ratios.rename_axis(None)
    else:
        means = fit.means(prob).rename_axis(None)
        yield Heading(f"Means and shares: as observed, and {posterior}")
        yield Ranked(means, ".means()", -means["n"], "with the most gaps")
