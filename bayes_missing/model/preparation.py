"""From a user's table and assumptions to a `Problem`."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.assumptions import ColumnType, Mechanism, Ordinal, Selection, Shift
from bayes_missing.errors import DataError
from bayes_missing.files.body import require_settled_blanks
from bayes_missing.files.sources import is_rule, source_of
from bayes_missing.model import column_types, mechanisms
from bayes_missing.model.problem import Problem, recorded_blocks
from bayes_missing.table.checks import check
from bayes_missing.table.covariates import DesignMatrix, design
from bayes_missing.table.table import Data, Table


def prepare(
    data: Data,
    columns: Sequence[Hashable] | None = None,
    mechanism: Mechanism | Sequence[Mechanism] | None = None,
    types: Mapping[Hashable, ColumnType] | None = None,
    covariates: Sequence[Hashable] | None = None,
) -> Problem:
    """Check the input and the assumptions against each other."""
    given, declared = mechanisms.as_mechanisms(mechanism), column_types.require_types(types)
    conditioned = () if covariates is None else as_names(covariates)
    streams = all(isinstance(each, Shift) and is_rule(each.where) for each in given)
    if source := source_of(data, wants_rows=bool(declared or conditioned) or not streams):
        from bayes_missing.model.streaming import needs_rows, stream

        if declared or conditioned:
            needs_rows("A fit with `types` or `covariates`")
        return stream(source, columns, given)
    instruments = [
        name for each in given if isinstance(each, Selection) for name in each.instruments
    ]
    discrete = {name: kind for name, kind in declared.items() if isinstance(kind, Ordinal)}
    bounds = {name: kind.bounds for name, kind in declared.items() if not isinstance(kind, Ordinal)}
    set_aside = (*conditioned, *instruments)
    table = check(data, columns, discrete=discrete, bounds=bounds, set_aside=set_aside)
    if given:
        require_settled_blanks(table.notes)
    return assemble(table, given, declared, conditioned)


def assemble(
    table: Table,
    given: Sequence[Selection | Shift],
    declared: dict[Hashable, ColumnType],
    conditioned: Sequence[Hashable],
) -> Problem:
    """The problem for a table that has passed its own checks."""
    for name in set(conditioned) & {*table.columns, *declared}:
        raise DataError(f"Column {name!r} is both modelled and a covariate. Choose one role.")
    types = column_types.settle_types(table, declared)
    covariates = design(
        table.frame,
        conditioned,
        "Covariate",
        "Covariates must be complete: model it instead, by moving it to `columns` (with "
        "bm.Binary() or bm.Ordinal() if it has categories).",
    )
    selections, shifts = mechanisms.resolve(given, table, types, conditioned)
    centre, scale = _observed_moments(table.values)
    return Problem(
        table,
        types,
        covariates,
        _selectors(table, types, selections),
        selections,
        shifts,
        centre,
        scale,
        recorded_blocks(table.values, centre, scale, covariates),
    )


def _selectors(
    table: Table, types: dict[Hashable, ColumnType], selections: Sequence[Selection]
) -> DesignMatrix:
    # A complete typed predictor enters as recorded, not as latent, so that slope 0 is MAR.
    names: list[Hashable] = []
    for selection in selections:
        names += selection.instruments
        names += [
            name
            for name in selection.predictors or ()
            if name in types and not np.isnan(table.values[:, table.columns.index(name)]).any()
        ]
    way_out = "Instruments must be complete: model it, and name it in `predictors`."
    return design(table.frame, names, "Instrument", way_out)


def _observed_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = [column[~np.isnan(column)] for column in values.T.copy()]
    centre = np.array([column.mean() if len(column) else 0.0 for column in seen])
    scale = np.array([column.std(ddof=1) if len(column) > 1 else 0.0 for column in seen])
    # A column that is only described, or a lone binary one, may be constant.
    return centre, np.where(scale > 0, scale, 1.0)
