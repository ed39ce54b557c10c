"""The options of `trial`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from bayes_missing.cli.options import Repeated, panel

_roles, _rows, _assumed, _bayes, _asked = map(
    panel,
    ("The trial's columns", "An analysis file", "Assumptions", "Sampling", "For the study report"),
)


@dataclass(frozen=True)
class Design:
    subject: Annotated[str | None, _roles("A", "Who each row is about.")] = None
    visit: Annotated[str | None, _roles("A", "The scheduled visit.")] = None
    outcome: Annotated[str | None, _roles("A", "What was measured.")] = None
    arm: Annotated[str | None, _roles("A", "The randomised arm.")] = None
    reference: Annotated[str | None, _roles("ARM", "The arm to compare with.")] = None
    covariates: Annotated[Repeated, _roles("A,B", "Baseline columns, by visit.")] = None
    main_effects: Annotated[Repeated, _roles("A,B", "Those with one effect for all visits.")] = None
    categorical: Annotated[Repeated, _roles("A,B", "Covariates whose numbers are codes.")] = None
    visits: Annotated[str | None, _roles("V1,V2", "Their order, if the labels lack one.")] = None
    family: Annotated[
        Literal["normal", "logit", "negbin"] | None,
        _roles("NAME", "normal (default), logit for two values, or negbin for counts."),
    ] = None
    exposure: Annotated[str | None, _roles("A", "A count's time at risk.")] = None
    where: Annotated[
        str | None, _rows("CONDITION", "The rows to analyse, such as \"PARAMCD == 'HBA1C'\".")
    ] = None
    population: Annotated[
        Path | None, _rows("FILE", "Everyone randomised, with the arm and covariates.")
    ] = None
    baseline: Annotated[str | None, _rows("V1,V2", "The visits that give no outcome.")] = None
    strategy: Annotated[str | None, _assumed("NAME", "MAR (default), JR, CR, CIR or LMCF.")] = None
    events: Annotated[
        Path | None, _assumed("FILE", "Each event's subject and first affected visit, and more.")
    ] = None
    after_event: Annotated[
        Literal["keep", "set_aside"] | None,
        _assumed("NAME", "Outcomes recorded after an event: keep (default) or set_aside."),
    ] = None
    cumulative: Annotated[
        bool | None, _assumed(None, "Add the delta once more at each visit.", "--cumulative")
    ] = None
    variance: Annotated[
        Literal["anchored", "frequentist"] | None,
        _assumed("NAME", "anchored (default) or frequentist."),
    ] = None
    covariance: Annotated[
        Literal["common", "by_arm"] | None, _assumed("NAME", "common (default) or by_arm.")
    ] = None
    seed: Annotated[int | None, _bayes("N", "Fixes every random number.")] = None
    draws: Annotated[int | None, _bayes("N", "Draws kept per chain. Default: 1000.")] = None
    chains: Annotated[int | None, _bayes("N", "Default: 4.")] = None
    prob: Annotated[float | None, _bayes("P", "That of intervals. Default: 0.95.")] = None


@dataclass(frozen=True)
class Departures:
    delta: Annotated[
        Repeated, _assumed("ARM=X", "Added after the event. A grid, such as DRUG=0:9:1, is swept.")
    ] = None
    slope: Annotated[
        Repeated, _assumed("[ARM=]X", "A selection model for dropout. A grid is swept.")
    ] = None
    rate: Annotated[
        Repeated, _assumed("ARM=X", "With --responder, a grid of chances that the missing respond.")
    ] = None


@dataclass(frozen=True)
class Requests:
    responder: Annotated[
        str | None, _asked("RULE", 'Who responds, such as "CHANGE <= -BASVAL / 2".')
    ] = None
    missing: Annotated[
        Literal["impute", "failure"] | None,
        _asked("NAME", "For responders, a missing outcome: impute (default) or failure."),
    ] = None
    strata: Annotated[Repeated, _asked("A,B", "Compare the responders within these.")] = None
    sweep_responders: Annotated[
        bool, _asked(None, "A --delta grid follows the responders.", "--sweep-responders")
    ] = False
    contrast: Annotated[
        Repeated, _asked("ARM,ARM", "Compare two arms at --at-visit, or over --over-visits.")
    ] = None
    over_visits: Annotated[str | None, _asked("V1,V2", "The visits that --contrast averages.")] = (
        None
    )
    at_visit: Annotated[
        str | None, _asked("VISIT", "For a sweep, a contrast or the strategies. Default: the last.")
    ] = None
    of_arm: Annotated[str | None, _asked("ARM", "The arm whose effect a sweep follows.")] = None
    threshold: Annotated[
        float | None, _asked("X", "What a sweep is about. Default: no effect.")
    ] = None
    plot_kind: Annotated[
        Literal["effects", "means", "dropout", "profiles", "strategies"] | None,
        _asked("KIND", "effects, means, dropout, profiles or strategies. Default: any sweep."),
    ] = None
    report: Annotated[Path | None, _asked("FILE", "Write one .html page with all of it.")] = None
    imputed: Annotated[
        Path | None, _asked("FILE", "Write long imputations, stacked: .csv, .sav or .dta.")
    ] = None
    m: Annotated[int, _asked("N", "How many. Default: 20.", "-m", "--imputations", min=1)] = 20
