"""A trial and its strategies, in print."""

from collections.abc import Iterator

import pandas as pd

from bayes_missing.present.blocks import Block, Heading, Paragraph, Warnings, fact
from bayes_missing.present.sentences import interval_name
from bayes_missing.present.trials.results import Strategies, Trial
from bayes_missing.trials import description
from bayes_missing.trials.model import TrialModel
from bayes_missing.trials.strategies import STRATEGIES

KEY = (
    "estimate, se: the posterior mean and SD. ml, ml_se: conditional-mean imputation from the REML "
    "fit, with its jackknife error."
)


def with_p_values(table: pd.DataFrame) -> pd.DataFrame:
    """Written as a study report has them."""
    written = ["<0.0001" if p < 0.0001 else "-" if pd.isna(p) else f"{p:.4f}" for p in table["p"]]
    return table.assign(p=written)


def trial_printout(trial: Trial, model: TrialModel) -> Iterator[Block]:
    subjects = model.subjects
    yield Heading(f"Trial of {subjects.roles.outcome}, under {description.describe_briefly(model)}")
    yield fact("Data", description.describe_design(subjects))
    yield fact("Model", description.describe_model(model))
    yield fact("Assumed", description.describe_assumption(model))
    yield fact("Variance", description.describe_variance(model))
    yield fact("Sampler", f"{trial.diagnostics} Seed {model.seed}.")
    yield Heading(
        f"Each arm less {subjects.arms[0]}, with {_intervals(trial.prob, model.variance)}"
    )
    yield with_p_values(trial.effects)
    yield Paragraph(KEY)
    yield Warnings(trial.warnings)


def strategies_printout(strategies: Strategies) -> Iterator[Block]:
    yield Heading(strategies_title(strategies))
    yield Paragraph(f"With {_intervals(strategies.prob, strategies.variance)}.")
    yield with_p_values(strategies.table)
    yield Paragraph(" ".join(f"{key}: {each.name}." for key, each in STRATEGIES.items()))
    yield Paragraph(KEY)
    yield Warnings(strategies.warnings)


def strategies_title(strategies: Strategies) -> str:
    title = (
        f"{strategies.outcome} at visit {strategies.visit}: each arm less {strategies.reference}"
    )
    if strategies.delta:
        title += f", with a delta of {description.describe_deltas(strategies.delta)}"
    return title


def _intervals(prob: float, variance: str) -> str:
    return f"{interval_name(prob)}s from the {variance} variance"
