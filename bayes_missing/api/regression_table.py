"""`regression_table`: several regressions side by side, as a paper shows them."""

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.present.numbers import format_together
from bayes_missing.wording import listed


def regression_table(
    models: Mapping[Hashable, pd.DataFrame] | Sequence[pd.DataFrame], *, intervals: bool = False
) -> pd.DataFrame:
    """A column per model and a row per term, with R² and the number of rows below.

    Parameters
    ----------
    models : dict or list
        Results of ``regress`` or of `pool`, under their titles. A list has "Model 1", "Model 2".
    intervals : bool
        Whether each estimate has its interval, in square brackets, in place of its standard error.

    Returns
    -------
    DataFrame
        Its cells are text, for `to_word`, `to_excel`, `to_latex`, `to_markdown` or a report.
    """
    if isinstance(models, list | tuple):
        models = {f"Model {k}": model for k, model in enumerate(models, 1)}
    if not (isinstance(models, Mapping) and models and all(map(_has_estimates, models.values()))):
        raise DataError(
            "`models` is a list or a dict of results of fit.regress or bm.pool: tables with one "
            f"row per term and the columns {listed(COLUMNS)}."
        )
    terms = _rows([_terms(model, intervals) for model in models.values()])
    terms = terms.sort_index(key=lambda names: names != "Intercept", kind="stable")
    facts = _rows([_facts(model) for model in models.values()])
    if "Standardised" in facts.index and (facts.loc["Standardised"] == "no").all():
        facts = facts.drop("Standardised")
    table = pd.concat([terms, facts]).set_axis(list(map(str, models)), axis=1)
    table.attrs["notes"] = (
        "Intervals are in brackets." if intervals else "Standard errors are in parentheses.",
        *(
            f"{title}: {note}"
            for title, model in models.items()
            for note in getattr(model, "notes", ())
        ),
    )
    return table.rename_axis("term")


def _has_estimates(model: object) -> bool:
    return isinstance(model, pd.DataFrame) and set(COLUMNS) <= set(model) and model.index.is_unique


def _rows(columns: list[dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(columns, dtype=object).T.fillna("")


def _terms(model: pd.DataFrame, intervals: bool) -> dict[str, str]:
    cells = {}
    for term, numbers in zip(model.index, model[COLUMNS].to_numpy(float), strict=True):
        estimate, se, lower, upper = format_together(numbers, numbers[1])
        cells[str(term)] = f"{estimate} [{lower}, {upper}]" if intervals else f"{estimate} ({se})"
    return cells


def _facts(model: pd.DataFrame) -> dict[str, str]:
    """What `regress` says of the whole model. Pooled tables say none of it."""
    facts = {}
    if formula := getattr(model, "formula", ""):
        facts["Outcome"] = formula.partition("~")[0].strip(" `")
    link = getattr(model, "link", "identity")
    if link != "identity":
        facts["Link"] = link
    if "standardize" in model.attrs:
        facts["Standardised"] = "yes" if model.attrs["standardize"] else "no"
    overall = getattr(model, "overall", None)
    if overall is not None and "r_squared" in overall.index:
        (r_squared,) = format_together([round(overall.loc["r_squared", "estimate"], 3)], 0.01)
        facts["R²" if link == "identity" else "Latent R²"] = r_squared
    if "n" in model.attrs:
        facts["Rows"] = f"{model.attrs['n']:,}"
    return facts
