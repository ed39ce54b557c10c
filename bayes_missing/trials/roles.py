"""What each column of a trial's long table is, and what was left out on the way to that table."""

from collections.abc import Hashable
from typing import NamedTuple


class Roles(NamedTuple):
    """What each column of the long table is."""

    subject: Hashable
    visit: Hashable
    outcome: Hashable
    arm: Hashable
    covariates: tuple[Hashable, ...]  # with an effect at each visit
    main_effects: tuple[Hashable, ...] = ()  # with one effect for all visits
    exposure: Hashable | None = None
    categorical: tuple[Hashable, ...] = ()  # covariates and main effects whose numbers are codes

    @property
    def adjusted_for(self) -> tuple[Hashable, ...]:
        return self.covariates + self.main_effects

    @property
    def columns(self) -> list[Hashable]:
        exposure = [] if self.exposure is None else [self.exposure]
        return [self.subject, self.visit, self.outcome, self.arm, *self.adjusted_for, *exposure]


class Intake(NamedTuple):
    """How the long table was taken from the user's files."""

    where: str | None = None
    has_population: bool = False
    filtered_rows: int = 0
    baseline_rows: int = 0
    unscheduled_rows: int = 0
    imputed_rows: int = 0
    outside_population: int = 0  # subjects of the data whom the population lacks
    not_randomised: int = 0  # subjects of the population who have no arm
