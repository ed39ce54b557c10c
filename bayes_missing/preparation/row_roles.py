"""The columns that describe the rows: their group, weight, cluster and stratum."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.model.spec import Spec
from bayes_missing.table.checks import with_counted_notes
from bayes_missing.table.dependence import crossing_notes, dependence_notes
from bayes_missing.table.grouping import rows_by_group
from bayes_missing.table.recoding import without_stray_categories
from bayes_missing.table.row_labels import as_key, columns_of, label_notes
from bayes_missing.table.sampling_design import (
    matching_notes,
    nesting_notes,
    read_design,
    require_spread,
    weight_notes,
)
from bayes_missing.table.table import Table
from bayes_missing.wording import quoted


def with_row_roles(table: Table, spec: Spec) -> Table:
    """The table with its sampling design, and with a warning for any part that seems left out."""
    named = [(role, name) for role, key in spec.row_roles.items() for name in columns_of(key)]
    for role, name in named:
        if name in table.columns:
            raise DataError(
                f"Column {quoted(name)} is both modelled and the `{role}`. Take it out of "
                "`columns` and `types`."
            )
    if spec.group in spec.covariates:
        raise DataError(
            f"Column {quoted(spec.group)} is both a covariate and the `group`, which already gives "
            "each level its own means. Take it out of `covariates`."
        )
    design, notes = None, []
    for name, role in {name: role for role, name in named}.items():
        notes += label_notes(table.frame, name, role) if role != "weights" else []
    if spec.weights is not None:
        notes += weight_notes(table.frame, spec.weights)
    for role in ("cluster", "multilevel"):
        if role in spec.row_roles:
            notes += crossing_notes(table, spec.row_roles[role], role, [spec.strata])
    notes += _grouping_notes(table, spec)
    if spec.has_design:
        design = read_design(table.frame, spec.weights, spec.cluster, spec.strata)
        require_spread(design, table.columns, table.values)
        notes += nesting_notes(design, table.frame)
        if spec.group is not None:
            notes += matching_notes(design, rows_by_group(table.frame, spec.group).values())
    notes += undeclared_roles(table.frame, table.columns, spec)
    table = with_counted_notes(replace(table, design=design))
    table = without_stray_categories(table, spec.types)
    return replace(table, notes=(*table.notes, *notes))


def _grouping_notes(table: Table, spec: Spec) -> list[Warning]:
    """The clusters of a formula's random effects get the checks of those in `multilevel`."""
    known = {str(name).strip(): name for name in table.frame}
    names = [known[name] for name in spec.random_groupings if name in known]
    notes = [note for name in names for note in label_notes(table.frame, name, "grouping")]
    if 0 < len(names) == len(spec.random_groupings):
        terms = (term for outcome in spec.outcomes for term in outcome.random_terms)
        finest = max((term.grouping[1] for term in terms), key=len)
        notes += crossing_notes(table, as_key([known[name] for name in finest]), "grouping", names)
    return notes


def undeclared_roles(
    frame: pd.DataFrame, modelled: Sequence[Hashable], spec: Spec
) -> list[Warning]:
    is_clustered = spec.cluster is not None or spec.multilevel is not None
    return dependence_notes(
        frame,
        modelled,
        spec.unmodelled,
        is_clustered=is_clustered,
        is_weighted=spec.weights is not None,
        insists=is_clustered or spec.has_design or spec.columns is not None,
        has_random_effects=bool(spec.random_groupings),
    )
