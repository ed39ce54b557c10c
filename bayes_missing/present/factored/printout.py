"""A chain of regressions, in print."""

from collections.abc import Iterator

import pandas as pd

from bayes_missing.present.blocks import Block, Heading, Paragraph, Ranked, Warnings, fact
from bayes_missing.present.factored import sentences
from bayes_missing.present.factored.result import FactoredFit
from bayes_missing.present.printouts.patterns import amounts
from bayes_missing.present.sentences import describe_mechanism, interval_name


def factored_printout(fit: FactoredFit, prob: float) -> Iterator[Block]:
    yield Heading(f"Posterior: {amounts(fit.n_rows, fit.n_rows - fit.n_observed.to_numpy())}")
    if fit.outcome:
        yield fact("Outcome", f"The {fit.outcome.describe()}.")
    yield fact("Model", sentences.describe_chain(fit))
    yield fact("Mechanism", describe_mechanism(fit.mechanism, {}))
    if fit.types:
        yield fact("Types", sentences.describe_types(fit))
    yield fact("Intervals", sentences.describe_intervals(fit))
    yield fact("Prior", sentences.describe_prior(fit))
    yield fact("Seed", str(fit.seed))
    yield fact("Sampling", repr(fit.diagnostics))
    posterior = f"the posterior median and {interval_name(prob)}"
    if fit.outcome:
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
    yield Warnings(fit.warnings)
