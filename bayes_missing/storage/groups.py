"""The stored form of a posterior with groups: each group's own, and the draws of their shares."""

from bayes_missing.groups.posterior import GroupedPosterior, joined
from bayes_missing.groups.split import split
from bayes_missing.model.problem import Problem
from bayes_missing.storage.draws import restore_posterior, store_posterior
from bayes_missing.storage.migrations import Record


def store_groups(core: GroupedPosterior) -> Record:
    return {"groups": list(map(store_posterior, core.parts)), "shares": core.shares}


def restore_groups(problem: Problem, stored: Record) -> GroupedPosterior:
    pairs = zip(split(problem), stored["groups"], strict=True)
    parts = [restore_posterior(part, record, None) for part, record in pairs]
    return joined(problem, parts, shares=stored["shares"])
