"""The account of a set of imputations that goes in a paper's methods section."""

from collections.abc import Hashable, Iterator

from bayes_missing import __version__
from bayes_missing.present.imputations.results import Account
from bayes_missing.present.numbers import format_percent
from bayes_missing.present.sentences import describe_mechanism
from bayes_missing.table.row_labels import key_name
from bayes_missing.wording import counted, format_given, joined

MOST_NAMED = 100


def methods_paragraph(account: Account) -> str:
    if not account.by_column["cells"].any():
        return "No modelled variable had a gap to fill, so nothing was imputed."
    parts = _amounts, _model, _values, describe_skips, _new_columns
    return " ".join(sentence for part in parts for sentence in part(account))


def _amounts(account: Account) -> Iterator[str]:
    frames, rows = account.imputed.frames, account.problem.rows
    shares = account.by_column["cells"] / len(frames) / rows
    filled = (f"{name} ({format_percent(share)})" for name, share in shares.items() if share)
    yield (
        f"Missing values were multiply imputed in {counted(len(frames), 'data set')} of "
        f"{counted(rows, 'row')}, with bayes-missing {__version__} (seed {account.seed})."
    )
    yield f"The imputed variables (and shares of rows) were {joined(filled, MOST_NAMED)}."


def _model(account: Account) -> Iterator[str]:
    problem, spec = account.problem, account.problem.spec
    variables = joined([*problem.columns, *spec.covariates], MOST_NAMED)
    yield (
        "Each data set came from one posterior draw of a Bayesian joint model of "
        f"{variables}: {account.imputed.model}."
    )
    if spec.group is not None:
        yield f"Each level of {spec.group} had a model of its own."
    if spec.multilevel is not None:
        yield f"The clusters of {key_name(spec.multilevel)} had random intercepts."
    if design := problem.design:
        columns = {"weights": design.weights, "strata": design.strata}
        terms = [f"the {role} ({name})" for role, name in columns.items() if name is not None]
        parts = [f"{joined(terms)} as predictors"] if terms else []
        if design.cluster is not None:
            parts.append(f"the clusters ({key_name(design.cluster)}) as random intercepts")
        yield f"The model held the sampling design, with {joined(parts)}."
    if problem.mechanisms:
        stated = describe_mechanism(problem.mechanisms, problem.types)
        yield f"The missing values were assumed to arise as follows. {stated}"
    else:
        yield "Values were assumed to be missing at random."


def _values(account: Account) -> Iterator[str]:
    options, counts = account.options, account.by_column
    if matched := list(counts.index[counts["matched"] > 0]):
        lent = "value" if options.method == "match" else "value or residual"
        yield (
            f"For {joined(matched, MOST_NAMED)}, each draw was replaced by predictive mean "
            f"matching, with the {lent} of an observed row that had a similar prediction."
        )
    if options.method != "model":
        yield "Imputed numbers were kept within each variable's limits and on its steps."
    stated = [_bounds(name, *ends) for name, ends in (options.bounds or {}).items()]
    if stated := list(filter(None, stated)):
        yield f"The stated bounds were {joined(stated, MOST_NAMED)}."
    if options.uncensored:
        yield "Censored values were drawn from beyond their limits."


def _bounds(name: Hashable, lower: Hashable | None, upper: Hashable | None) -> str:
    ends = [
        f"{words} {end if isinstance(end, str) else format_given(end)}"  # type: ignore[arg-type]
        for words, end in (("at least", lower), ("at most", upper))
        if end is not None
    ]
    return f"{name} {' and '.join(ends)}" if ends else ""


def describe_skips(account: Account) -> Iterator[str]:
    by_condition: dict[str, list[Hashable]] = {}
    for name, condition in (account.options.applies or {}).items():
        if isinstance(condition, str):
            by_condition.setdefault(condition, []).append(name)
    for condition, names in by_condition.items():
        yield f"The gaps of {joined(names, MOST_NAMED)} were filled only where {condition}."


def _new_columns(account: Account) -> Iterator[str]:
    scales, derived = account.problem.spec.scales, account.options.derived or {}
    made = [f"{name} as {scale.describe()}" for name, scale in scales.items()]
    made += [f"{name} as {text}" for name, text in derived.items()]
    if made:
        yield f"Each completed data set was then used to compute {'; '.join(made)}."
