"""Imputations in print."""

from collections.abc import Hashable, Iterable, Iterator

from bayes_missing.imputation.imputer import kind_name
from bayes_missing.present.blocks import Block, Heading, Paragraph, Ranked, Warnings
from bayes_missing.present.imputations.methods import describe_skips
from bayes_missing.present.imputations.results import Account
from bayes_missing.wording import counted, joined

ALL_NAMES = 10_000


def imputations_printout(account: Account, warnings: Iterable[Warning]) -> Iterator[Block]:
    frames, summary = account.imputed.frames, account.imputed.summary
    size = f"{counted(len(frames), 'imputation')} of {counted(len(frames[0]), 'row')}"
    yield Heading(f"{size}, with seed {account.seed}")
    if len(summary := summary[summary["cells"] > 0]):
        table = summary[["type", "least", "greatest"]].assign(
            gaps=(summary["cells"] / len(frames)).round().astype(int),
            donors=summary["matched"] > 0,
        )
        table = table[["type", "gaps", "donors", "least", "greatest"]]
        yield Ranked(table, ".summary", table["gaps"], "with the most gaps")
    for sentence in describe_columns(account):
        yield Paragraph(sentence)
    yield Warnings(tuple(warnings))


def describe_columns(account: Account) -> Iterator[str]:
    """The columns that were complete, those that were passed over, and the skipped questions."""
    problem, filled = account.problem, set(account.by_column.index)
    complete = [
        f"{name} ({kind_name(problem, j)})" if name in problem.types else name
        for j, name in enumerate(problem.columns)
        if name not in filled
    ]
    if names := [*complete, *problem.spec.covariates]:
        yield f"Complete, and used as predictors: {joined(names, ALL_NAMES)}."
    by_reason: dict[str, list[Hashable]] = {}
    for name, reason in account.passed_over.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        parts = (f"{joined(names, ALL_NAMES)} ({reason})" for reason, names in by_reason.items())
        yield f"Unchanged, and not in the model: {'; '.join(parts)}."
    yield from describe_skips(account)
