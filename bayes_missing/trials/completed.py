"""Completed outcomes in the long layout, with a row for every subject and visit."""

import numpy as np
import pandas as pd

from bayes_missing.trials.subjects import Subjects


class Grid:
    """The input's columns, by subject and then visit.

    A row that the input lacks gets the columns that never change within a subject. The others
    stay missing there, and `complete_only` leaves them out.
    """

    def __init__(self, subjects: Subjects, *, complete_only: bool = False) -> None:
        table, roles = subjects.table, subjects.roles
        self.outcome = roles.outcome
        who, when = np.divmod(np.arange(subjects.outcomes.size), len(subjects.visits))
        given = table.frame.reset_index(drop=True)
        self.frame = given.reindex(table.row_of_cell.ravel()).reset_index(drop=True)
        for name in given:
            if name == roles.visit:
                rows = np.unique(table.time_of_row, return_index=True)[1]
                self.frame[name] = given[name].array.take(rows[when])
            elif name in roles.columns or not len(table.changing(name, counting_gaps=True)):
                self.frame[name] = table.first(name).array.take(who)
        self.frame[self.outcome] = 0.0
        if complete_only:
            self.frame = self.frame.dropna(axis="columns")

    def rows(self, outcomes: np.ndarray) -> pd.DataFrame:
        frame = self.frame.copy(deep=False)
        frame[self.outcome] = outcomes.ravel()
        return frame
