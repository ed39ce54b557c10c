"""A trial with its data, draws and results, to and from the container of saved fits."""

from collections.abc import Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from xarray import DataTree

from bayes_missing import __version__
from bayes_missing.bayes.diagnostics import Diagnostics
from bayes_missing.bayes.settings import Sampler
from bayes_missing.runtime.seeds import Seed
from bayes_missing.storage import codec, container, inputs
from bayes_missing.trials.analysis import Analysis
from bayes_missing.trials.dropout import Dropout
from bayes_missing.trials.estimates import Estimates
from bayes_missing.trials.events import Events
from bayes_missing.trials.model import Plan, TrialModel
from bayes_missing.trials.posterior import Draws
from bayes_missing.trials.subjects import Roles, subjects_of


class SavedTrial(NamedTuple):
    model: TrialModel
    analysis: Analysis
    prob: float
    warnings: tuple[Warning, ...]


def write(path: Path, saved: SavedTrial, idata: DataTree, unused: list[Hashable]) -> None:
    model, subjects, draws = saved.model, saved.model.subjects, saved.model.draws
    plan = model.plan._asdict()
    if isinstance(model.plan.strategy, Dropout):
        plan["strategy"] = asdict(model.plan.strategy)
    stored = {
        "frame": subjects.table.frame.drop(columns=unused),
        "roles": subjects.roles._asdict(),
        "reference": subjects.arms.tolist()[0],
        "visits": subjects.visits.tolist(),
        "events": model.events._asdict(),
        "plan": plan,
        "sampler": asdict(model.sampler),
        "seed": list(draws.seed),
        "draws": draws.estimates._asdict(),
        "diagnostics": asdict(draws.diagnostics),
        "analysis": saved.analysis._asdict(),
        "prob": saved.prob,
        "warnings": inputs.store_warnings(saved.warnings),
    }
    container.write(path, idata, *codec.encode({"written_by": __version__, "trial": stored}))


def restore(stored: dict[str, Any]) -> SavedTrial:
    roles = Roles(**stored["roles"])
    subjects, _ = subjects_of(stored["frame"], roles, stored["reference"], stored["visits"])
    plan = Plan(**stored["plan"])
    if isinstance(strategy := stored["plan"]["strategy"], dict):
        plan = plan._replace(strategy=Dropout(**strategy))
    seed = Seed(*stored["seed"])
    model = TrialModel(
        subjects, Events(**stored["events"]), plan, Sampler(**stored["sampler"]), seed.value
    )
    diagnostics = Diagnostics(**stored["diagnostics"])
    model.fits.draws[model.key] = Draws(Estimates(**stored["draws"]), diagnostics, seed)
    warnings = inputs.restore_warnings(stored["warnings"])
    return SavedTrial(model, Analysis(**stored["analysis"]), stored["prob"], warnings)
