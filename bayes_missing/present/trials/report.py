"""One self-contained HTML page about a trial. It holds summaries only, never rows of the data."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from bayes_missing.present import page
from bayes_missing.present.numbers import format_percent
from bayes_missing.present.redaction import public_warnings
from bayes_missing.present.results import SensitivityView
from bayes_missing.present.sentences import interval_name
from bayes_missing.present.trials import printouts
from bayes_missing.present.trials.plots import plot_strategies, plot_trial
from bayes_missing.present.trials.results import StrategiesView, TrialView
from bayes_missing.trials import description
from bayes_missing.trials.model import TrialModel
from bayes_missing.trials.strategies import STRATEGIES


def render(
    trial: TrialView,
    model: TrialModel,
    strategies: StrategiesView | None,
    sweeps: Sequence[SensitivityView],
    responders: Mapping[str, pd.DataFrame],
    contrasts: pd.DataFrame | None,
) -> str:
    dropout = trial.dropout.rename(columns={"randomised": "subjects"})
    dropout["share_dropped_out"] = dropout["share_dropped_out"].map(format_percent)
    environment = page.environment()
    environment.filters["with_p_values"] = printouts.with_p_values
    environment.filters["with_labels"] = partial(printouts.with_labels, subjects=model.subjects)
    columns = list(model.subjects.table.frame)
    warnings = public_warnings([trial, *sweeps], columns)
    # What is said of a strategy that was not asked for belongs beside its row.
    of_strategies = public_warnings([strategies] if strategies else [], columns)
    return environment.get_template("trials/report.html.jinja").render(
        trial=trial,
        model=model,
        say=description,
        words=printouts,
        mmrm=_mmrm(trial, model),
        intervals=f"{interval_name(trial.prob)}s",
        plots={
            kind: plot_trial(trial, model, kind)
            for kind in ("effects", "means", "dropout", "profiles")
        },
        dropout=dropout,
        strategies=strategies,
        strategies_plot=strategies and plot_strategies(strategies),
        strategies_notes=[text for text in of_strategies if text not in warnings],
        meanings=STRATEGIES,
        sweeps=sweeps,
        responders=responders,
        contrasts=contrasts,
        warnings=warnings,
        versions=page.versions(),
    )


def _mmrm(trial: TrialView, model: TrialModel) -> pd.DataFrame | None:
    if model.subjects.endpoint.is_discrete or model.slopes.any():
        return None
    return trial.mmrm
