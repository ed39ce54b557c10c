"""`regression_table`: several regressions side by side, as a paper shows them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bayes_missing.arguments import require_count
from bayes_missing.errors import DataError
from bayes_missing.inference.protocol import COLUMNS
from bayes_missing.present.numbers import format_fixed, format_p, paper_decimals
from bayes_missing.present.term_labels import TermLabels
from bayes_missing.wording import joined, listed

MARKS = {"***": 0.001, "**": 0.01, "*": 0.05}
MOST_DIGITS, MOST_RATIO_DIGITS = 15, 6
_OTHER_NAMES: dict[Hashable, str] = {"sigma": "sd(residual)"}


class _ModelColumn(NamedTuple):
    """One model as it is to be shown."""

    model: pd.DataFrame
    numbers: pd.DataFrame  # by term: estimate, se, lower and upper
    ratio: str  # such as "odds ratio", or empty for coefficients


def regression_table(
    models: Mapping[Hashable, pd.DataFrame] | Sequence[pd.DataFrame],
    *,
    intervals: bool = False,
    p: bool | Literal["values", "marks"] = False,
    ratios: bool = False,
    digits: int | None = None,
    labels: Mapping[Hashable, str] | bool = True,
) -> pd.DataFrame:
    """A column per model and a row per term, with any random effects, R² and counts below.

    Parameters
    ----------
    models : dict or list
        Results of ``regress`` or of `pool`, under their titles. A list has "Model 1", "Model 2".
    intervals : bool
        Whether each estimate has its interval, in square brackets, in place of its standard error.
    p : bool, "values" or "marks"
        ``"values"`` gives each model a column of p-values, ``"marks"`` puts asterisks on its
        estimates, and True does both.
    ratios : bool
        Whether to show odds, rate or hazard ratios, with their intervals, for each model that
        has them. A linear model beside them keeps its coefficients.
    digits : int, optional
        The number of decimals. By default each model has as many as its smallest term needs,
        and ratios have two where that is enough.
    labels : dict or bool
        Labels for columns or whole terms, such as ``{"age": "Age (years)"}``. They are added to
        those of an SPSS, Stata or SAS file. False keeps the names.

    Returns
    -------
    DataFrame
        Its cells are text, for `to_word`, `to_excel`, `to_latex`, `to_markdown` or a report.
    """
    titled = _titled(models)
    _require_options(titled, p, digits, labels)
    shown = {title: _model_column(model, ratios) for title, model in titled.items()}
    if ratios and not any(column.ratio for column in shown.values()):
        raise DataError(
            "None of these models has ratios, which need a link such as the logit or the log. "
            "Leave out `ratios`."
        )
    given = labels if isinstance(labels, Mapping) else None
    labeller = TermLabels(() if labels is False else titled.values(), given)
    facts = {title: _facts(column, digits, labeller) for title, column in shown.items()}
    terms = list(dict.fromkeys(term for column in shown.values() for term in column.numbers.index))
    terms.sort(key=lambda term: term != "Intercept")
    others = {title: _other_cells(column, digits, intervals) for title, column in shown.items()}
    other_names = list(dict.fromkeys(name for cells in others.values() for name in cells))
    facts = {title: others[title] | found for title, found in facts.items()}
    fact_names = other_names + _worth_a_row(list(facts.values()))

    headers, columns = [], []
    for title, column in shown.items():
        cells = _cells(column, digits, intervals, has_marks=p in (True, "marks"))
        headers.append(title)
        columns.append(
            [cells.get(term, "") for term in terms]
            + [facts[title].get(name, "") for name in fact_names]
        )
        if p in (True, "values"):
            values = {term: format_p(value) for term, value in _p_values(column).items()}
            headers.append("p" if len(shown) == 1 else f"p ({title})")
            columns.append([values.get(term, "") for term in terms] + [""] * len(fact_names))
    names = _row_labels(terms, None if labels is False else labeller)
    index = pd.Index([*names, *fact_names], name="term")
    table = pd.DataFrame(list(zip(*columns, strict=True)), index, headers, dtype=object)
    table.attrs["notes"] = _notes(shown, intervals, has_marks=p in (True, "marks"))
    analyses = (text for model in titled.values() for text in model.attrs.get("analyses", ()))
    table.attrs["analyses"] = tuple(dict.fromkeys(analyses))  # for a report's methods
    return table


def _titled(models: object) -> dict[str, pd.DataFrame]:
    if isinstance(models, list | tuple):
        models = {f"Model {k}": model for k, model in enumerate(models, 1)}
    if not (isinstance(models, Mapping) and models and all(map(_has_estimates, models.values()))):
        raise DataError(
            "`models` is a list or a dict of results of fit.regress or bm.pool: tables with one "
            f"row per term and the columns {listed(COLUMNS)}."
        )
    return {str(title): model for title, model in models.items()}


def _has_estimates(model: object) -> bool:
    return isinstance(model, pd.DataFrame) and set(COLUMNS) <= set(model) and model.index.is_unique


def _require_options(models: dict[str, pd.DataFrame], p: Any, digits: Any, labels: Any) -> None:
    if p not in (True, False, "values", "marks"):
        raise DataError(f'`p` is True, False, "values" or "marks"; got {p!r}.')
    if p and (without := [title for title, model in models.items() if "p" not in model]):
        raise DataError(f"There is no column 'p' in {listed(without)}. Leave out `p`.")
    if digits is not None:
        require_count("digits", digits, 0)
        if digits > MOST_DIGITS:
            raise DataError(f"`digits` is at most {MOST_DIGITS}; got {digits}.")
    if not isinstance(labels, Mapping | bool | None):
        raise DataError('`labels` maps names to labels, such as {"age": "Age (years)"}.')


def _model_column(model: pd.DataFrame, ratios: bool) -> _ModelColumn:
    numbers = pd.DataFrame(model)[COLUMNS].astype(float)
    ends = ["estimate", "lower", "upper"]
    if model.attrs.get("exponentiated"):
        return _ModelColumn(model, numbers, "ratio")
    if ratios and hasattr(type(model), "ratios"):
        with suppress(DataError):  # a linear model has none
            table: Any = model.ratios
            kind = table.columns[0]
            numbers = table.rename(columns={kind: "estimate"})[ends].assign(se=numbers["se"])
            return _ModelColumn(model, numbers[COLUMNS], kind.replace("_", " "))
    # Estimates that were pooled by hand have no link, and the user's word for it is taken.
    link = _link(model) or ("identity" if "r_squared" in model.attrs else "log")
    if ratios and link in ("logit", "log"):
        is_log = numbers["se"].notna()  # variance components have no error
        with np.errstate(over="ignore"):
            numbers.loc[is_log, ends] = np.exp(numbers.loc[is_log, ends])
        return _ModelColumn(model, numbers.drop("Intercept", errors="ignore"), "ratio")
    return _ModelColumn(model, numbers, "")


def _link(model: pd.DataFrame) -> str | None:
    return getattr(model, "link", None) or model.attrs.get("link")


def _p_values(column: _ModelColumn) -> pd.Series:
    return column.model["p"].reindex(column.numbers.index).dropna()


def _cells(
    column: _ModelColumn, digits: int | None, intervals: bool, *, has_marks: bool
) -> dict[Hashable, str]:
    numbers = column.numbers
    if digits is None and column.ratio:
        digits = _ratio_decimals(numbers[["lower", "estimate", "upper"]].dropna().to_numpy())
    elif digits is None:
        rows = zip(numbers.to_numpy(), numbers["se"], strict=True)
        digits = min(max((paper_decimals(*row) for row in rows), default=0), MOST_DIGITS)
    p_values = _p_values(column) if has_marks else pd.Series()
    cells = {}
    for term, row in zip(numbers.index, numbers.to_numpy(), strict=True):
        estimate, se, lower, upper = (format_fixed(value, digits) for value in row)
        p = p_values.get(term, np.nan)
        estimate += next((mark for mark, level in MARKS.items() if p < level), "")
        if np.isnan(row[1:]).all():
            cells[term] = estimate
        elif intervals or column.ratio:
            cells[term] = f"{estimate} [{lower}, {upper}]"
        else:
            cells[term] = f"{estimate} ({se})"
    return cells


def _ratio_decimals(rows: np.ndarray) -> int:
    """Two, as journals print ratios, or as many as keep each apart from its interval's ends."""
    for digits in range(2, MOST_RATIO_DIGITS):
        if (np.diff(rows.round(digits), prepend=0) > 0).all():
            return digits
    return MOST_RATIO_DIGITS


def _other_cells(column: _ModelColumn, digits: int | None, intervals: bool) -> dict[str, str]:
    """Show a model's random effects, and its family's own parameters such as thresholds."""
    model = column.model
    if "clusters" not in model.attrs or model.attrs["standardize"]:
        return {}
    rows = pd.concat([model.random, model.overall]).drop("r_squared", errors="ignore")
    if model.random.empty:
        rows = rows.drop("sigma", errors="ignore")
    as_shown = _ModelColumn(model, rows[COLUMNS].astype(float), "")
    cells = _cells(as_shown, digits, intervals or bool(column.ratio), has_marks=False)
    return {_OTHER_NAMES.get(name, str(name)): cell for name, cell in cells.items()}


def _row_labels(terms: list[Hashable], labeller: TermLabels | None) -> list[str]:
    """Label the terms. One of several equations or groups is a pair, whose last part is a term."""
    parts = [term if isinstance(term, tuple) else (term,) for term in terms]
    names = [str(part[-1]) for part in parts]
    names = labeller.of_rows(names) if labeller else names
    return [
        ": ".join([*map(str, part[:-1]), name]) for part, name in zip(parts, names, strict=True)
    ]


def _facts(column: _ModelColumn, digits: int | None, labeller: TermLabels) -> dict[str, str]:
    """Return what is said of the whole model, below its terms."""
    model, facts = column.model, {}
    if formula := getattr(model, "formula", ""):
        (facts["Outcome"],) = labeller.of_rows([formula.partition("~")[0].strip(" `")])
    facts["Estimate"] = column.ratio or "coefficient"
    link = _link(model) or "identity"
    if link != "identity" and column.ratio in ("", "ratio"):  # a named ratio says it already
        facts["Link"] = link
    if "standardize" in model.attrs:
        facts["Standardised"] = "yes" if model.attrs["standardize"] else "no"
    r_squared = model.attrs.get("r_squared")
    overall = getattr(model, "overall", None)
    if overall is not None and "r_squared" in overall.index:
        r_squared = overall.loc["r_squared", "estimate"]
    if r_squared is not None:
        name = "R²" if link == "identity" else "Latent R²"
        facts[name] = format_fixed(r_squared, 3 if digits is None else max(digits, 2))
    if "n" in model.attrs:
        facts["Rows"] = f"{model.attrs['n']:,}"
    if "events" in model.attrs:
        facts["Events"] = f"{model.attrs['events']:,}"
    for name, count in model.attrs.get("clusters", {}).items():
        facts[f"Clusters of {name}"] = f"{count:,}"
    if "m" in model.attrs:
        facts["Imputations"] = f"{model.attrs['m']:,}"
    return facts


def _worth_a_row(facts: list[dict[str, str]]) -> list[str]:
    clusters = dict.fromkeys(n for found in facts for n in found if n.startswith("Clusters of "))
    order = ["Outcome", "Estimate", "Link", "Standardised", "R²", "Latent R²", "Rows"]
    order += ["Events", *clusters, "Imputations"]
    usual = {"Estimate": "coefficient", "Standardised": "no"}
    return [
        name
        for name in order
        if any(name in found and found[name] != usual.get(name) for found in facts)
    ]


def _notes(shown: dict[str, _ModelColumn], intervals: bool, *, has_marks: bool) -> tuple[str, ...]:
    has_intervals = [intervals or bool(column.ratio) for column in shown.values()]
    key = []
    if not all(has_intervals):
        key.append("Standard errors are in parentheses.")
    if any(has_intervals):
        probs = {column.model.attrs.get("prob") for column in shown.values()}
        prob = probs.pop() if len(probs) == 1 else None
        key.append(f"{f'{100 * prob:g}% intervals' if prob else 'Intervals'} are in brackets.")
    if has_marks:
        key.append(", ".join(f"{mark} p < {MARKS[mark]}" for mark in reversed(MARKS)) + ".")
    titles_by_note = defaultdict(list)
    for title, column in shown.items():
        notes = list(getattr(column.model, "notes", ()))
        if column.ratio and notes:  # which describe the coefficients
            notes.append("The ratios are the exponentials of the coefficients.")
        for note in notes:
            titles_by_note[note].append(title)
    notes_by_titles = defaultdict(list)
    for note, titles in titles_by_note.items():
        notes_by_titles[joined(titles, len(titles))].append(note)
    return " ".join(key), *(f"{who}: {' '.join(notes)}" for who, notes in notes_by_titles.items())
