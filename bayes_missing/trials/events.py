"""Intercurrent events: from which visit each subject is affected, and under which strategy."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.trials.strategies import strategy_named
from bayes_missing.trials.subjects import Subjects
from bayes_missing.wording import listed, quoted


class Events(NamedTuple):
    start: np.ndarray  # the position of each subject's first affected visit; past the end if none
    own: np.ndarray  # each subject's own strategy, or "" for the trial's

    def affected(self, visits: int) -> np.ndarray:
        """For each subject and visit, whether it comes after an event."""
        return np.arange(visits) >= self.start[:, None]

    def are_dropouts(self, subjects: Subjects) -> bool:
        """Whether these are the default events."""
        return bool((self.start == subjects.leaves_at).all() and (self.own == "").all())

    def given(self, default: str) -> np.ndarray:
        return np.where(self.own == "", default, self.own)

    def strategies(self, default: str, visits: int) -> np.ndarray:
        """Each subject's strategy. With no earlier mean to carry forward, LMCF becomes MAR."""
        chosen = self.given(default)
        is_mar = (self.start == visits) | ((chosen == "LMCF") & (self.start == 0))
        return np.where(is_mar, "MAR", chosen)

    def without_own(self) -> "Events":
        return self._replace(own=np.full_like(self.own, ""))


def dropouts(subjects: Subjects) -> Events:
    """An event for each who lacks the last visit, from the one after their last."""
    return Events(subjects.leaves_at, np.full(subjects.n, "", "U4"))


def events_of(table: pd.DataFrame, subjects: Subjects) -> Events:
    """From a table of subject, first affected visit and, optionally, strategy."""
    if misnamed := _misnamed_strategies(
        table.drop(columns=subjects.roles.columns, errors="ignore")
    ):
        raise DataError(
            f"Column {quoted(misnamed[0])} of `events` seems to hold strategies. Call it "
            '"strategy" to apply them, or else leave it out.'
        )
    who = _column(table, subjects.roles.subject, "subject")
    when = _column(table, subjects.roles.visit, "visit")
    rows = subjects.table.subjects.get_indexer(pd.Index(who.to_numpy()))
    if (rows < 0).any():
        raise DataError(
            f"`events` names subject {listed(who[rows < 0], 5)}, but the data have no such "
            f"subject; theirs are such as {quoted(subjects.table.subjects[0])}. Someone with no "
            "outcome at all still needs a row, with their arm and covariates."
        )
    if who.duplicated().any():
        raise DataError(
            f"`events` has more than one row for subject {listed(who[who.duplicated()], 5)}. Keep "
            "the first event of each."
        )
    starts = subjects.visits.get_indexer(pd.Index(when.to_numpy()))
    if (starts < 0).any():
        row = int(starts.argmin())
        raise DataError(
            f"The event of subject {quoted(who.iloc[row])} is at visit {quoted(when.iloc[row])}, "
            f"but the visits are {listed(subjects.visits)}. Give the first that it affects."
        )
    events = Events(np.full(subjects.n, len(subjects.visits)), np.full(subjects.n, "", "U4"))
    events.start[rows] = starts
    for name in (each for each in table if str(each).strip().casefold() == "strategy"):
        events.own[rows] = [
            ""
            if pd.isna(given)
            else strategy_named(given, f"The strategy of subject {quoted(each)}")
            for each, given in zip(who, table[name], strict=True)
        ]
    return events


def _column(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    found = [each for each in (name, role) if list(table).count(each) == 1]
    if not found:
        raise DataError(
            f"`events` needs one column {quoted(name)} for the {role}. It has {listed(table)}."
        )
    return table[found[0]]


def _misnamed_strategies(table: pd.DataFrame) -> list[Hashable]:
    """Columns that hold strategies under another name than "strategy"."""
    return [
        name
        for name, column in table.items()
        if str(name).strip().casefold() != "strategy"
        and column.astype(str).str.upper().isin(["JR", "J2R", "CR", "CIR", "LMCF"]).any()
    ]
