"""Say in words what a trial's analysis assumes. The text is plain: escape it before use."""

from collections import Counter
from collections.abc import Hashable, Mapping

from bayes_missing.trials.dropout import Dropout
from bayes_missing.trials.model import TrialModel
from bayes_missing.trials.strategies import STRATEGIES
from bayes_missing.trials.subjects import Subjects
from bayes_missing.wording import counted, format_given, joined


def describe_deltas(delta: Mapping[Hashable, float]) -> str:
    return joined(f"{format_given(value)} in {arm}" for arm, value in delta.items())


def describe_briefly(model: TrialModel) -> str:
    """A few words to follow "under"."""
    text = "per-subject strategies" if model.label == "Mixed" else model.label
    if isinstance(model.plan.strategy, Dropout) and model.slopes.any():
        text += f" ({model.plan.strategy.describe_slope()})"
    if model.deltas.any():
        text += f" (delta {describe_deltas(model.plan.delta)})"
    return text


def describe_design(subjects: Subjects) -> str:
    sizes = Counter(subjects.arm.tolist())
    arms = joined((f"{sizes[k]:,} in {arm}" for k, arm in enumerate(subjects.arms)), 20)
    missed = (~subjects.seen).sum()
    return (
        f"{counted(subjects.n, 'subject')} ({arms}) had {subjects.roles.outcome} scheduled at "
        f"{'visits' if len(subjects.visits) > 1 else 'visit'} {joined(subjects.visits, 30)}; "
        f"{missed:,} of the {subjects.seen.size:,} values are missing."
    )


def describe_model(model: TrialModel) -> str:
    terms = model.subjects.terms
    covariates = [
        str(name) if name in terms.terms else f"{name} ({len(terms.terms_of(name)) + 1} categories)"
        for name in model.subjects.roles.covariates
    ]
    shared = "for each arm" if model.plan.covariance == "by_arm" else "common to the arms"
    return (
        f"The visits are multivariate normal, with effects of {joined(['arm', *covariates], 30)} "
        f"at each visit and an unstructured covariance {shared}."
    )


def describe_assumption(model: TrialModel) -> str:
    strategy = model.plan.strategy
    sentences = [_selection(strategy)] if isinstance(strategy, Dropout) else _strategies(model)
    if model.deltas.any():
        growth = ", once more at each visit" if model.plan.cumulative else ""
        sentences.append(
            f"A delta of {describe_deltas(model.plan.delta)} is then added to each imputed value "
            f"from the event on{growth}."
        )
    return " ".join(sentences)


def _selection(dropout: Dropout) -> str:
    return (
        "Selection model: the probit of staying in the trial depends on the arm and visit, the "
        f"last observed outcome and, with {dropout.describe_slope()} per observed SD, the current "
        "one. Under a negative slope, high values leave. Intermittent gaps are missing at random."
    )


def _strategies(model: TrialModel) -> list[str]:
    subjects, has_event = model.subjects, model.affected[:, -1]
    if model.events.are_dropouts(subjects):
        sentences = ["The event is dropping out, from the visit after the last one attended."]
    else:
        sentences = ["The events are those given."]
    for key, count in Counter(sorted(model.strategies[has_event].tolist())).items():
        strategy = STRATEGIES[key]
        exception = f" In {subjects.arms[0]} that is MAR." if strategy.borrows else ""
        sentences.append(
            f"{strategy.name.capitalize()} ({key}), for {counted(count, 'subject')}: after the "
            f"event they {strategy.assumption}.{exception}"
        )
    if unlisted := int((~has_event & ~subjects.seen[:, -1]).sum()):
        sentences.append(f"Dropouts with no event ({unlisted:,}) are MAR, and get no delta.")
    if left_out := int((subjects.seen & ~model.used).sum()):
        sentences.append(
            f"Outcomes observed after an event that is not MAR ({left_out:,}) are left out of the "
            "model's fit, but conditioned on and analysed."
        )
    sentences.append("The gaps of subjects with no event are missing at random.")
    return sentences


def describe_variance(model: TrialModel) -> str:
    if model.is_selection:
        return "Rubin's rules; under a selection model the anchored and frequentist ones agree."
    if model.variance == "anchored":
        return (
            "Information-anchored: Rubin's rules, under which the gaps cost as much information "
            "as they do under MAR. It is conservative where a strategy borrows from the reference."
        )
    return (
        "Frequentist: the estimate's variance in repeated trials. It falls below that under MAR "
        "where a strategy borrows from the reference."
    )


def methods_paragraph(model: TrialModel, version: str) -> str:
    subjects = model.subjects
    adjusted = joined(["arm", *subjects.roles.covariates], 30)
    sentences = [
        describe_design(subjects),
        f"The estimand is each arm's difference from {subjects.arms[0]} in mean "
        f"{subjects.roles.outcome} at each visit, among all randomised subjects, under the "
        "following assumptions, which the data cannot confirm.",
        describe_model(model),
        describe_assumption(model),
        f"The missing values were imputed once from each of {len(model.draws.estimates.coef):,} "
        "posterior draws, under the prior of Huang and Wand (2013) for the covariance and wide "
        f"normal priors for the coefficients, and each visit was analysed by ANCOVA on {adjusted}.",
        f"Variance: {describe_variance(model)}",
    ]
    if not model.slopes.any():
        held = " that holds the departures from MAR fixed" if model.variance == "anchored" else ""
        sentences.append(
            "A second estimate (ml) imputed conditional means from the REML fit, with its standard "
            f"error from a leave-one-subject-out jackknife{held}."
        )
    sentences.append(
        f"{model.draws.diagnostics} We used bayes-missing {version}, seed {model.seed}."
    )
    return " ".join(sentences)
