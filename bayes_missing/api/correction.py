"""The table of what the doubly robust correction moves."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from bayes_missing.correction.censoring import ShapeForm
from bayes_missing.correction.two_levels import LevelCorrection
from bayes_missing.groups.estimate import GroupedEstimate
from bayes_missing.groups.mixture import Mixture
from bayes_missing.inference.companion import Companion, GivenCompanion
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.inference.shift import ShiftableMoments
from bayes_missing.inference.typed_correction import TypedCorrection, censored_places
from bayes_missing.model.labels import column_index
from bayes_missing.multilevel.corrected import moved
from bayes_missing.multilevel.estimate import TwoLevelEstimate
from bayes_missing.multilevel.grouped_estimate import GroupedLevelsEstimate
from bayes_missing.multilevel.moments import level_moments
from bayes_missing.multilevel.posterior import TwoLevelCompanion
from bayes_missing.targets.quantities import Quantities

if TYPE_CHECKING:
    from bayes_missing.factored.posterior import ChainPosterior


def correction_table(core: Fitted | Estimated) -> pd.DataFrame:
    """Tabulate model, corrected and in_se. `attrs["obstacle"]` says why nothing could be moved."""
    if core.problem.spec.factored_part:
        return _of_chain(cast("ChainPosterior", core))
    model = corrected = core.point_estimates()
    companions = [] if core.problem.spec.model else _companions(core)
    if isinstance(core, Posterior) and core.reported is not core.population:
        margins = core.population.margins(core.defaults, widen=False)
        model = np.where(margins.identified, margins.medians + core.defaults.offsets, np.nan)
    elif isinstance(core, TwoLevelEstimate):
        corrected = _of_two_levels(core, companions)
    elif isinstance(core, Estimated) and any(one.corrected is not one for one in companions):
        corrected = _joined(core, [one.corrected.ml for one in companions]).point_estimates()
    obstacles = [one.correction for one in companions if isinstance(one.correction, Unavailable)]
    reason = obstacles[0].reason if obstacles else None
    table = _tabulated(core, core.defaults, model, corrected, reason)
    if not reason and core.problem.spec.robust == "auto":
        table.attrs["shapes"] = _shapes(companions)
    return table


def _shapes(companions: list[Companion]) -> dict[Hashable, str]:
    """Say what each censored column's corrected estimates assume past its limit."""
    found: dict[Hashable, list[str]] = {}
    for companion in companions:
        problem, typed = companion.problem, getattr(companion.correction, "correction", None)
        shapes = typed.shapes if isinstance(typed, TypedCorrection) else {}
        for name in (problem.columns[j] for j in censored_places(problem)):
            found.setdefault(name, []).append(shapes.get(name, ShapeForm()).describe())
    return {name: " or ".join(dict.fromkeys(words)) for name, words in found.items()}


def _of_chain(core: "ChainPosterior") -> pd.DataFrame:
    """Compare the coefficients with those of the chain whose outcome keeps its own regression."""
    from bayes_missing.factored.richer import obstacle

    model, corrected = (
        one.headline_margins.medians + core.headline.offsets for one in (core.of_model, core)
    )
    return _tabulated(core, core.headline, model, corrected, obstacle(core.model))


def _tabulated(
    core: Fitted | Estimated,
    quantities: Quantities,
    model: np.ndarray,
    corrected: np.ndarray,
    obstacle: str | None,
) -> pd.DataFrame:
    in_se = np.nan_to_num(corrected - model)
    if in_se.any():
        in_se = np.nan_to_num(in_se / core.table(quantities, 0.95)["se"].to_numpy())
    columns = {"model": model, "corrected": corrected, "in_se": in_se}
    table = pd.DataFrame(columns, column_index(quantities.labels))
    table.attrs["obstacle"] = obstacle
    return table


def _companions(core: Fitted | Estimated) -> list[Companion]:
    """Give each group's, or that of the whole table, if its columns are jointly normal."""
    found: list[Companion] = []
    for part in core.by_group or [core]:
        if isinstance(part, Posterior):
            found.append(part.companion)
        elif isinstance(part, MaximumLikelihood):
            found.append(GivenCompanion.of(part))
        elif isinstance(part, TwoLevelEstimate):
            found.append(TwoLevelCompanion(part.problem))
    return found


def _of_two_levels(core: TwoLevelEstimate, companions: list[Companion]) -> np.ndarray:
    """Evaluate the default quantities at FIML's estimate, as the correction moves it."""
    if not any(isinstance(one.correction, LevelCorrection) for one in companions):
        return core.point_estimates()
    sources = []
    for part, companion in zip(core.by_group or [core], companions, strict=True):
        assert isinstance(part, TwoLevelEstimate)
        sets = part.maximum.components.at(None)
        if isinstance(companion.correction, LevelCorrection):
            sets = moved(sets, companion.correction)
        sources.append(level_moments(part.problem, sets))
    source: ShiftableMoments = sources[0]
    if isinstance(core, GroupedLevelsEstimate):
        source = Mixture(
            core.grouping, sources, core.grouping.sizes[None] / core.grouping.sizes.sum()
        )
    with np.errstate(invalid="ignore"):  # a between variance may be 0
        return np.asarray(source.evaluate(core.defaults, [])[0] + core.defaults.offsets)


def _joined(core: Estimated, found: list[MaximumLikelihood | Unavailable]) -> Estimated:
    parts = [part for part in found if isinstance(part, MaximumLikelihood)]
    return GroupedEstimate(core.problem, parts) if core.by_group else parts[0]
