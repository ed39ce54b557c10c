"""The account of a fit that goes in a paper's methods section."""

from collections.abc import Sequence

from bayes_missing import __version__
from bayes_missing.assumptions import MAR, Ordinal, Selection
from bayes_missing.bayes.density import SELECTION_SCALE
from bayes_missing.present.numbers import format_percent
from bayes_missing.present.results import Fit, Patterns, Sensitivity
from bayes_missing.present.sentences import describe_mechanism, describe_types
from bayes_missing.wording import counted, joined


def methods_paragraph(fit: Fit, gaps: Patterns, sweeps: Sequence[Sensitivity]) -> str:
    sentences = [describe_amounts(gaps), describe_model(fit)]
    if fit.types or fit.covariates:
        sentences.append(describe_types(fit))
    if not isinstance(fit.mechanism[0], MAR):
        sentences.append("The missing values were assumed to arise as follows.")
        sentences.append(describe_mechanism(fit.mechanism, fit.types))
    elif gaps.columns["missing"].any():
        sentences.append("Values were assumed to be missing at random (MAR).")
    sentences += [describe_priors(fit), _sampling(fit)]
    if lost := int((~fit.estimates()["identified"]).sum()):
        sentences.append(
            f"No point estimate is given for {counted(lost, 'parameter')} that the data do not "
            "identify."
        )
    if sweeps:
        models = (
            "the slope of a probit selection model"
            if isinstance(each, Selection)
            else "the delta of a pattern-mixture model"
            for sens in sweeps
            for each in sens.swept
        )
        varied = joined(dict.fromkeys(models))
        sentences.append(f"Sensitivity to departures from MAR was assessed by varying {varied}.")
    return " ".join(sentences)


def describe_amounts(gaps: Patterns) -> str:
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


def describe_model(fit: Fit) -> str:
    family = "latent " * bool(fit.types) + "multivariate " * (len(fit.columns) > 1) + "normal"
    return (
        f"A Bayesian {family} model was fitted to all observed values of the modelled columns, "
        "integrating over any missing ones."
    )


def describe_priors(fit: Fit) -> str:
    """Only the priors that this model has."""
    prior, discrete = fit.prior, sum(isinstance(each, Ordinal) for each in fit.types.values())
    selections = [each for each in fit.mechanism if isinstance(each, Selection)]
    given = " given the covariates" * bool(fit.covariates)
    normal, scaled = f"Normal(0, {prior.mean_scale:g})", discrete < len(fit.columns)
    priors = {
        f"LKJ({prior.eta:g}) for the correlation matrix{given}": len(fit.columns) > 1,
        f"{normal} for the {'intercepts' if given else 'means'}": scaled,
        f"HalfNormal({prior.sd_scale:g}) for the SDs{given}": scaled,
        "uniform (Dirichlet) for the probabilities of categories": discrete,
        f"{normal} for the covariates' coefficients": given,
        f"Normal(0, {SELECTION_SCALE:g}) for the selection equation's intercept and other "
        "coefficients": selections,
        "uniform on Heckman's rho for a free slope": any(s.slope == "free" for s in selections),
    }
    scale = ", on columns standardised by their observed mean and SD," * scaled
    return f"The priors{scale} were {joined(text for text, used in priors.items() if used)}."


def _sampling(fit: Fit) -> str:
    run = fit.diagnostics
    is_nuts = run.method == "nuts"
    method = "the No-U-Turn sampler" if is_nuts else "data augmentation"
    thinned = f", thinned by {run.thin}" * (run.thin > 1)
    divergences = f", with {counted(run.divergences, 'divergent transition')}" * is_nuts
    verdict = (
        "Estimates are posterior medians with 95% equal-tailed intervals."
        if run.ok
        else "THE SAMPLER DID NOT CONVERGE, so these estimates should not be reported."
    )
    return (
        f"The posterior was sampled by {method} in bayes-missing {__version__} "
        f"({counted(run.chains, 'chain')} of {run.draws:,} kept draws{thinned}; seed {fit.seed}). "
        f"The largest R-hat was {run.r_hat:.3f} and the smallest effective sample size "
        f"{run.ess:.0f}{divergences}. {verdict}"
    )
