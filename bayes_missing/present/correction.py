"""What the doubly robust correction moved, in words."""

from collections.abc import Iterator

import pandas as pd

from bayes_missing.present.blocks import Block, fact
from bayes_missing.present.results import ResultView
from bayes_missing.wording import joined

MOST_NAMED = 3
NOTABLE = 0.5  # standard errors, from which FIML's printout gives the corrected value
MISFIT = "model misfits the rows that resemble those with gaps"
RICHER = "The outcome's regression misfits its rows, and a richer one filled the gaps"


def posterior_facts(fit: ResultView) -> Iterator[Block]:
    table = fit.correction
    if len(moved := _moved(table, 0)):
        cause = RICHER if fit.spec.outcome else f"The {MISFIT}"
        text = f"{cause}, so its estimates were moved: {_largest(moved)}."
        yield fact("Corrected", f"{text} The result's .correction has them all.")
    elif reason := table.attrs["obstacle"]:
        yield fact("Corrected", f"No. A misfit cannot be corrected, since {reason}.")


def fiml_facts(ml: ResultView) -> Iterator[Block]:
    if len(moved := _moved(ml.correction, NOTABLE)):
        text = f"The normal {MISFIT}. These estimates are FIML's own, and bm.fit would move them"
        yield fact("Misfit", f"{text}: {_moves(moved)}.")


def describe_correction(fit: ResultView) -> str:
    """Write the methods paragraph's sentences, which are none if nothing was moved."""
    if not len(moved := _moved(fit.correction, 0)):
        return ""
    if fit.spec.outcome:
        return (
            f"{RICHER} (Meng 1994). The regression itself was then estimated on the completed "
            f"tables. The largest moves were: {_largest(moved)}."
        )
    return (
        f"The {MISFIT}, so the posterior was moved to a doubly robust estimate, in which each "
        "column's regression is weighted by the inverse of its chance of being observed (Bang and "
        f"Robins 2005). The largest moves were: {_largest(moved)}."
    )


def _moved(table: pd.DataFrame, least: float) -> pd.DataFrame:
    """Keep the rows that moved by more than so many standard errors, the furthest first."""
    sizes = table["in_se"].abs().round(6).to_numpy()
    return table.iloc[[k for k in (-sizes).argsort(kind="stable") if sizes[k] > least]]


def _largest(moved: pd.DataFrame) -> str:
    return _moves(moved.iloc[:MOST_NAMED])


def _moves(moved: pd.DataFrame) -> str:
    return joined(
        f"{label} from {model:.4g} to {corrected:.4g} ({in_se:+.1f} SE)"
        for label, model, corrected, in_se in moved.itertuples()
    )
