"""A posterior or a maximum-likelihood fit, in print."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayes_missing.model.mechanism import equations_of
from bayes_missing.present import sentences
from bayes_missing.present.blocks import Block, Heading, Paragraph, Ranked, Warnings, fact
from bayes_missing.present.correction import fiml_facts, posterior_facts
from bayes_missing.present.printouts.groups import group_table
from bayes_missing.present.printouts.levels import level_tables
from bayes_missing.present.printouts.patterns import amounts
from bayes_missing.present.results import (
    FIMLView,
    FitView,
    ResultView,
)
from bayes_missing.present.sentences import interval_name


def fit_printout(fit: FitView, prob: float) -> Iterator[Block]:
    yield _heading("posterior", fit)
    if fit.spec.factored_part:
        from bayes_missing.present.factored import printout as of_chain
        from bayes_missing.present.factored import sentences as chain_words

        yield from of_chain.chain_facts(fit)
        intervals, prior = chain_words.describe_intervals(fit), chain_words.describe_prior(fit)
        tables = of_chain.chain_tables(fit, prob)
    elif fit.spec.model:
        from bayes_missing.present.structural import printout as of_model
        from bayes_missing.present.structural import sentences as model_words

        yield from of_model.model_facts(fit)
        intervals, prior = model_words.describe_intervals(fit), model_words.describe_prior(fit)
        words = f"FIML, and the posterior median and {interval_name(prob)}."
        tables = of_model.parameter_tables(fit.compare("parameters", prob=prob), words)
    else:
        intervals = sentences.describe_widening(fit)
        prior = sentences.describe_prior(fit.prior, len(fit.columns))
        tables = _comparisons(fit, prob)
    yield from _facts(fit)
    yield from posterior_facts(fit)
    yield fact("Intervals", intervals)
    yield fact("Prior", prior)
    yield fact("Seed", str(fit.seed))
    yield fact("Sampling", repr(fit.diagnostics))
    yield from tables
    if fit.spec.multilevel is not None:
        words = f"FIML, and the posterior median and {interval_name(prob)}"
        yield from level_tables(fit.compare("levels", prob=prob), "median", words)
    yield from _closing(fit, prob)


def _comparisons(fit: FitView, prob: float) -> Iterator[Block]:
    def compared(kind: str, rows: np.ndarray) -> pd.DataFrame:
        table = fit.compare(kind, prob=prob, rows=rows).rename(columns={"n_pairs": "n"})
        return table.rename_axis([None] * table.index.nlevels)

    posterior = f"the posterior median and {interval_name(prob)}"
    yield Heading(f"Means: deletion, FIML, and {posterior}")
    means, pairs = partial(compared, "mean"), partial(compared, "corr")
    yield Ranked(means, '.compare("mean")', -fit.n_observed, "with the most gaps")
    if (p := len(fit.columns)) > 1:
        yield Heading(f"Correlations{_overall(fit)}: deletion, FIML, and {posterior}")
        strength = fit.estimates()["estimate"].iloc[2 * p :].abs()
        yield Ranked(pairs, ".compare()", strength, "strongest")
    yield _legend(fit)


def fiml_printout(ml: FIMLView, prob: float) -> Iterator[Block]:
    yield _heading("full-information maximum likelihood", ml)
    if ml.spec.model:
        from bayes_missing.present.structural.printout import fiml_blocks

        yield from (*fiml_blocks(ml, _facts(ml), prob), *_closing(ml, prob))
        return
    yield from _facts(ml)
    yield from fiml_facts(ml)
    yield fact("Intervals", sentences.describe_widening(ml))
    place = "" if ml.converged else ", on the boundary, where an estimate has no standard error"
    yield fact("Maximum", f"Log-likelihood {ml.loglik:.3f}{place}.")
    names, p = pd.Index(list(map(str, ml.columns))), len(ml.columns)
    first, second = np.triu_indices(p, 1)

    def summary(rows: np.ndarray) -> pd.DataFrame:
        return ml.summary(prob, rows=rows).drop(columns=["identified", "type"])

    def of_columns(start: int, rows: np.ndarray) -> pd.DataFrame:
        table = summary(start + rows).set_axis(names[rows])
        table.insert(0, "n", ml.n_observed.to_numpy()[rows])
        return table

    def of_pairs(rows: np.ndarray) -> pd.DataFrame:
        pairs = pd.MultiIndex.from_arrays([names[first[rows]], names[second[rows]]])
        return summary(2 * p + rows).set_axis(pairs)

    for title, start in (("Means", 0), (f"SDs{_overall(ml)}", p)):
        yield Heading(f"{title}, with standard errors and {interval_name(prob)}s")
        yield Ranked(partial(of_columns, start), ".summary()", -ml.n_observed, "with the most gaps")
    if p > 1:
        yield Heading(
            f"Correlations{_overall(ml)}, with standard errors and {interval_name(prob)}s"
        )
        strength = pd.Series(np.abs(ml.corr.to_numpy()[first, second]))
        yield Ranked(of_pairs, ".summary()", strength, "strongest")
    yield _legend(ml)
    if ml.spec.multilevel is not None:
        words = f"estimates, with standard errors and {interval_name(prob)}s"
        yield from level_tables(ml.by_level(prob), "estimate", words)
    yield from _closing(ml, prob)


def _heading(method: str, result: ResultView) -> Heading:
    title = method if result.spec.multilevel is None else f"two-level {method}"
    missing = result.n_rows - result.n_observed.to_numpy()
    return Heading(f"{title.capitalize()}: {amounts(result.n_rows, missing)}")


def _facts(result: ResultView) -> Iterator[Block]:
    """Say what each part of the model assumes."""
    if result.n < result.n_rows:
        lack = "nothing observed, or no weight" if result.design else "nothing observed"
        yield fact("Rows", f"{result.n:,} inform the fit; the others have {lack}.")
    if result.groups:
        yield fact("Groups", sentences.describe_groups(result))
    if result.spec.multilevel is not None:
        yield fact("Levels", sentences.describe_levels(result))
    yield fact("Mechanism", sentences.describe_mechanism(result.mechanism, result.readings))
    yield fact("Types", sentences.describe_types(result))
    if result.scales:
        yield fact("Scales", sentences.describe_scales(result))


def _overall(result: ResultView) -> str:
    return "" if result.spec.multilevel is None else " over both levels"


def _legend(result: ResultView) -> Paragraph:
    legend = "n: rows observed."
    if result.spec.multilevel is None:
        legend += " fmi: fraction of missing information."
    if result.robust == "auto" and not result.design:
        legend += " FIML's errors allow for few rows."
    return Paragraph(legend)


def _closing(result: ResultView, prob: float) -> Iterator[Block]:
    has_rho = not result.spec.factored_part and equations_of(result.mechanism)
    if has_rho and len(selection := result.selection_summary(prob, shift=False)):
        yield Heading(f"Selection, with {interval_name(prob)}s")
        yield selection.rename_axis([None] * selection.index.nlevels)
        yield Paragraph(
            "rho: Heckman's correlation of the two equations' errors. The result's .selection "
            "(--table selection at the command line) refits under MAR to add the shift: how far "
            "the slope puts the missing values from their MAR prediction."
        )
    if len(bounds := result.bounds.query("upper - lower > 1e-9")):  # of the columns with gaps
        yield Heading("Worst cases for the sample's mean, whatever the missing values are")
        yield bounds.rename_axis(None)
    if result.groups and not result.spec.model:
        yield from group_table(result.by_group(prob), prob)
    yield Warnings(result.warnings)
