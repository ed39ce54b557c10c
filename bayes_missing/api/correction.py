"""The table of what the doubly robust correction moves."""

import numpy as np
import pandas as pd

from bayes_missing.groups.estimate import GroupedEstimate
from bayes_missing.inference.companion import Companion, GivenCompanion
from bayes_missing.inference.estimated import Estimated
from bayes_missing.inference.fitted import Fitted
from bayes_missing.inference.maximum_likelihood import MaximumLikelihood
from bayes_missing.inference.posterior import Posterior
from bayes_missing.inference.protocol import Unavailable
from bayes_missing.model.labels import column_index


def correction_table(core: Fitted | Estimated) -> pd.DataFrame:
    """Tabulate model, corrected and in_se. `attrs["obstacle"]` says why nothing could be moved."""
    model = corrected = core.point_estimates()
    companions = [] if core.problem.spec.model else _companions(core)
    if isinstance(core, Posterior) and core.reported is not core.population:
        margins = core.population.margins(core.defaults, widen=False)
        model = np.where(margins.identified, margins.medians + core.defaults.offsets, np.nan)
    elif isinstance(core, Estimated) and any(one.corrected is not one for one in companions):
        corrected = _joined(core, [one.corrected.ml for one in companions]).point_estimates()
    in_se = corrected - model
    if np.nan_to_num(in_se).any():
        in_se /= core.table(core.defaults, 0.95)["se"].to_numpy()
    columns = {"model": model, "corrected": corrected, "in_se": in_se}
    table = pd.DataFrame(columns, column_index(core.defaults.labels))
    obstacles = [one.correction for one in companions if isinstance(one.correction, Unavailable)]
    table.attrs["obstacle"] = obstacles[0].reason if obstacles else None
    return table


def _companions(core: Fitted | Estimated) -> list[Companion]:
    """Give each group's, or that of the whole table, if its columns are jointly normal."""
    parts = core.by_group or [core]
    return [
        part.companion if isinstance(part, Posterior) else GivenCompanion.of(part)
        for part in parts
        if isinstance(part, Posterior | MaximumLikelihood)
    ]


def _joined(core: Estimated, found: list[MaximumLikelihood | Unavailable]) -> Estimated:
    parts = [part for part in found if isinstance(part, MaximumLikelihood)]
    return GroupedEstimate(core.problem, parts) if core.by_group else parts[0]
