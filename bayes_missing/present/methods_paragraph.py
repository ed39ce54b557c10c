"""The account of a fit that goes in a paper's methods section."""

from collections.abc import Iterable, Sequence

import pandas as pd

from bayes_missing import __version__
from bayes_missing.assumptions import MAR
from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.model.column_type import Types
from bayes_missing.model.mechanism import Mechanism, equations_of
from bayes_missing.model.prior import SELECTION_SCALE
from bayes_missing.present.correction import describe_correction
from bayes_missing.present.factored import sentences as of_chain
from bayes_missing.present.numbers import format_percent
from bayes_missing.present.results import FitView, PatternsView, SensitivityView
from bayes_missing.present.sentences import (
    describe_groups,
    describe_levels,
    describe_mechanism,
    describe_scales,
    describe_types,
    describe_widening,
)
from bayes_missing.wording import counted, joined


def methods_paragraph(
    fit: FitView,
    gaps: PatternsView,
    sweeps: Sequence[SensitivityView],
    tables: Iterable[pd.DataFrame] = (),
) -> str:
    """`tables` are the user's own. Each says in its `attrs` which analyses it holds."""
    if fit.spec.factored_part:
        model = f"{of_chain.describe_model(fit)} {of_chain.describe_chain(fit)}"
        priors, rule = (
            f"The priors were {of_chain.describe_prior(fit)}",
            of_chain.describe_intervals(fit),
        )
        intervals = f"Intervals: {rule[0].lower()}{rule[1:]}"
    elif fit.spec.model:
        from bayes_missing.present.structural import sentences as of_model

        model, rule = of_model.describe_method(fit), of_model.describe_intervals(fit)
        priors = f"The priors were {of_model.describe_prior(fit)}"
        intervals = f"Intervals: {rule[0].lower()}{rule[1:]}"
    else:
        model, priors, intervals = describe_model(fit), describe_priors(fit), _intervals(fit)
    sentences = [describe_amounts(gaps), model]
    if fit.scales:
        sentences.append(describe_scales(fit))
    if fit.groups:
        sentences.append(describe_groups(fit))
    if fit.spec.multilevel is not None:
        sentences.append(describe_levels(fit))
        if not fit.spec.factored_part:
            sentences.append("Each of the two matrices had the prior below.")
    if fit.types or fit.covariates:
        sentences.append(describe_types(fit))
    sentences.append(describe_gaps_assumed(fit.mechanism, fit.readings, gaps))
    sentences += [priors, describe_sampling(fit.diagnostics, fit.seed), intervals]
    sentences.append(describe_correction(fit))
    if lost := int(fit.summary()["median"].isna().sum()):
        sentences.append(
            f"No point estimate is given for {counted(lost, 'parameter')} that the data do not "
            "identify."
        )
    sentences += dict.fromkeys(text for table in tables for text in table.attrs.get("analyses", ()))
    sentences.append(describe_sweeps(sweeps))
    return " ".join(filter(None, sentences))


def describe_gaps_assumed(mechanisms: Sequence[Mechanism], types: Types, gaps: PatternsView) -> str:
    if not isinstance(mechanisms[0], MAR):
        stated = describe_mechanism(mechanisms, types)
        return f"The missing values were assumed to arise as follows. {stated}"
    has_gaps = gaps.columns["missing"].any()
    return "Values were assumed to be missing at random (MAR)." if has_gaps else ""


def describe_sweeps(sweeps: Sequence[SensitivityView]) -> str:
    models = (
        f"the {each.parameter} of a {each.model_name}" for sens in sweeps for each in sens.swept
    )
    if not (varied := joined(dict.fromkeys(models))):
        return ""
    targets = joined(dict.fromkeys(f"the {sens.target.describe(sens.types)}" for sens in sweeps))
    return f"Sensitivity to departures from MAR was assessed for {targets}, by varying {varied}."


def describe_amounts(gaps: PatternsView) -> str:
    missing, table = gaps.columns["missing"], gaps.table
    size = f"The data had {counted(gaps.n, 'row')} and {counted(len(missing), 'modelled column')}"
    if not missing.any():
        return f"{size}, with no missing values."
    incomplete = int(table.iloc[:, -2][table.iloc[:, -3] > 0].sum())
    return (
        f"{size}. Of the values, {missing.sum():,} "
        f"({format_percent(missing.sum() / gaps.n / len(missing))}) "
        f"{'was' if missing.sum() == 1 else 'were'} missing, in {counted(incomplete, 'row')} "
        f"({format_percent(incomplete / gaps.n)}) and {counted(sum(missing > 0), 'column')}."
    )


def describe_model(fit: FitView) -> str:
    family = "multivariate normal" if len(fit.columns) > 1 else "normal"
    if fit.types:
        family = f"latent {family}"
    return (
        f"A Bayesian {family} model was fitted to all observed values of the modelled columns, "
        "integrating over any missing ones."
    )


def describe_priors(fit: FitView) -> str:
    """Only the priors that this model has."""
    prior, equations = fit.prior, equations_of(fit.mechanism)
    discrete = sum(each.is_discrete for each in fit.types.values())
    has_continuous = discrete < len(fit.columns)
    of_effects, of_categories = prior.describe_others()
    given = " given the covariates" if fit.covariates else ""
    centres = "intercepts" if given else "means"
    priors = {
        f"{prior.describe_covariance(len(fit.columns))}{given}": len(fit.columns) > 1
        or has_continuous,
        f"Normal(0, {prior.mean_scale:g}) for the {centres}": has_continuous,
        of_categories: discrete,
        of_effects: given,
        f"Normal(0, {SELECTION_SCALE:g}) for the selection equation's intercept and other "
        "coefficients": equations,
        "uniform on Heckman's rho for a free slope": any(
            each.slope == "free" for each in equations
        ),
    }
    scale = ", on standardised columns," if has_continuous else ""
    return f"The priors{scale} were {'; '.join(text for text, used in priors.items() if used)}."


def _intervals(fit: FitView) -> str:
    if not fit.robust:
        return "They rest on the normal model alone."
    if fit.design:
        weighted = "Each row's likelihood was raised to its sampling weight. "
        is_jackknife = fit.robust == "auto" and fit.spec.cluster is not None
        variance = "jackknife" if is_jackknife else "linearisation"
        return (
            f"{weighted if fit.design.is_weighted else ''}Each interval was rescaled to the "
            f"{variance} variance of the sampling design ({fit.design.describe()})."
        )
    rule = "rescaled to" if fit.robust is True else "widened, where needed, to"
    return (
        f"Each was {rule} a sandwich estimate of the sampling variance, which does not assume "
        f"normality. {describe_widening(fit)}"
    )


def describe_sampling(run: Diagnostics, seed: int) -> str:
    method = "the No-U-Turn sampler" if run.can_diverge else "data augmentation"
    thinned = f", thinned by {run.thin}" if run.thin > 1 else ""
    divergences = (
        f", with {counted(run.divergences, 'divergent transition')}" if run.can_diverge else ""
    )
    verdict = (
        "Estimates are posterior medians with 95% equal-tailed intervals."
        if run.ok
        else "THE SAMPLER DID NOT CONVERGE, so these estimates should not be reported."
    )
    return (
        f"The posterior was sampled by {method} in bayes-missing {__version__} "
        f"({counted(run.chains, 'chain')} of {run.draws:,} kept draws{thinned}; seed {seed}). "
        f"The largest R-hat was {run.r_hat:.3f} and the smallest effective sample size "
        f"{run.ess:.0f}{divergences}. {verdict}"
    )
