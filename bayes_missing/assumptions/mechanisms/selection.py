"""`Selection`: the chance that a value is observed depends on the value."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from bayes_missing.arguments import as_names
from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types, type_of
from bayes_missing.model.mechanism import (
    Context,
    Equation,
    Mechanism,
    read_value,
    settle_value,
)
from bayes_missing.model.normal import Normal
from bayes_missing.registry import Flag, register
from bayes_missing.table.row_masks import name_rows, row_mask
from bayes_missing.table.typed import Names
from bayes_missing.wording import format_given, joined, listed, require_columns, require_modelled


@register
@dataclass(frozen=True)
class Selection(Mechanism):
    """A probit selection model: the chance that a value is observed depends on the value.

    P(y is observed) = Φ(a + g·(predictors, instruments) + `slope` × (y − m) / s), with m and s
    the observed mean and SD of y.

    Parameters
    ----------
    column
        The column y.
    slope : float, Normal or "free"
        Negative when high values tend to go missing; 0 is MAR. `sensitivity` takes a sequence.
    predictors : list, optional
        Modelled columns or covariates in the equation. By default all the others, if complete.
    instruments : list, optional
        Complete columns that affect selection only, as in Heckman's model.
    where : boolean Series or array, or a function that returns one, optional
        The rows that it acts on, such as ``df["arm"] == 1``; by default all. In a fit with `group`
        they must be whole groups, and each has an equation, and an m and s, of its own. Other
        rows need a fit with an `outcome`.
    group : str, optional
        What to call those rows in results. A `where` such as that above names itself.
    time : optional
        In a model with random effects, the column that orders a cluster's visits. The equation is
        then that of staying in the study (Diggle and Kenward 1994). It holds until a cluster has
        left for good, and has the last observed y and the visit as terms too.
    """

    column: Hashable
    slope: float | Normal | Literal["free"] | Sequence[float] | None = None
    predictors: Sequence[Hashable] | None = None
    instruments: Sequence[Hashable] = ()
    where: Any = field(default=None, repr=False, compare=False)
    group: str | None = field(default=None, repr=False)
    time: Hashable = field(default=None, repr=False, kw_only=True)

    key = "selection"
    parameter = "slope"
    model_name = "probit selection model"
    flags = (
        Flag("selection", "A", "This column's gaps depend on its value."),
        Flag("slope", "X", "One per --selection, per observed SD: as for --delta, or free."),
        Flag(
            "predictors", "A,B", "One per --selection: other columns in its equation, all or none."
        ),
        Flag(
            "instruments",
            "A,B",
            "One per --selection: columns that affect selection only, or none.",
        ),
        Flag("selection_where", "A=X", "One per --selection: its rows, as in arm=1, or all."),
        Flag("selection_time", "A", "One per --selection: the time of dropout's visits, or none."),
    )

    def __post_init__(self) -> None:
        if isinstance(self.column, list):
            raise DataError("A Selection has one column. For several, pass a list of Selections.")
        if self.predictors is not None:
            object.__setattr__(self, "predictors", as_names(self.predictors))
        instruments = () if self.instruments is None else as_names(self.instruments)
        object.__setattr__(self, "instruments", instruments)
        if not (isinstance(self.slope, str) and self.slope == "free"):
            object.__setattr__(self, "slope", settle_value(self.slope, "slope", ', "free"'))

    @property
    def unmodelled(self) -> tuple[Hashable, ...]:
        return tuple(self.instruments)

    def resolve(self, context: Context) -> Self:
        if self.time is not None:
            if not context.has_random_effects:
                raise DataError(
                    "A Selection's `time` orders each cluster's visits, so it needs an outcome "
                    'such as "y ~ time + (time | person)". For a wide table, use bm.Dropout.'
                )
            require_modelled(context.table.columns, self.time)
        rows = self._with_rows(context)
        return replace(self._with_predictors(context), where=rows.where, group=rows.group)

    def _with_rows(self, context: Context) -> Self:
        table = context.table
        rows = row_mask(self.where, table.frame)
        if rows.all():
            return replace(self, where=None, group=None)
        is_whole = (
            rows[members].all() == rows[members].any() for members in context.groups.values()
        )
        if not (all(is_whole) if context.groups else context.has_outcome):
            raise DataError(
                f"The `where` of Selection({self.column!r}) must choose whole groups of a fit with "
                "`group`, since each has its own model. For any other rows, use a bm.Shift, or a "
                "fit with an `outcome` and no `group`."
            )
        if not np.isnan(table.values[rows, table.columns.index(self.column)]).any():
            raise DataError(
                f"Column {self.column!r} has no missing values in the {rows.sum()} rows of "
                "`where`, so the selection has nothing to act on."
            )
        chosen = joined(label for label, members in context.groups.items() if rows[members[0]])
        unnamed = f"the group is {chosen}" if chosen else "`where` holds"
        label = self.group or name_rows(self.where, rows, table.frame) or unnamed
        return replace(self, where=rows, group=label)

    def _with_predictors(self, context: Context) -> Self:
        table, name = context.table, self.column
        others = [other for other in (*table.columns, *context.covariates) if other != name]
        if modelled := [
            instrument for instrument in self.instruments if instrument in (name, *others)
        ]:
            raise DataError(
                f"Instrument {modelled[0]!r} is also modelled. An instrument affects selection "
                "only: take it out of `columns` and `covariates`, or make it a predictor."
            )
        if self.predictors is None:
            is_gap = np.isnan(table.values[table.counted])
            has_gaps = dict(zip(table.columns, is_gap.any(axis=0), strict=True))
            if incomplete := [other for other in others if has_gaps.get(other)]:
                raise DataError(
                    f"Selection({name!r}) needs `predictors`, because {listed(incomplete)} also "
                    "have gaps. Including one makes selection depend on unseen values, and leaving "
                    f"one out assumes that it plays no part. Choose from {listed(others)}."
                )
            return replace(self, predictors=others)
        if name in self.predictors:
            raise DataError(f"{name!r} enters its own Selection through `slope`, not `predictors`.")
        require_columns(table.frame, self.predictors, "Predictor")
        if unmodelled := [other for other in self.predictors if other not in others]:
            raise DataError(
                f"Predictors must be modelled, and {listed(unmodelled)} is not. Add it to "
                "`columns`, or pass it in `instruments` if it affects selection only."
            )
        return replace(self, predictors=list(dict.fromkeys(self.predictors)))

    def equation(self) -> Equation:
        plain = Equation(self.column, self.slope, self.predictors or (), self.instruments)
        return plain._replace(where=self.where, group=self.group, time=self.time)

    def describe(self, types: Types) -> str:
        also = "the other columns" if self.predictors is None else joined(self.predictors)
        event = f"that {self.column} is observed"
        if self.time is not None:
            event = f"of staying in the study at each {self.time}"
            others = [also] if self.predictors is None else self.predictors
            also = joined(["its last observed value", "the visit", *others])
        text = (
            f"Selection (probit): the chance {event}{self._scope} "
            f"depends on {self.column} itself, with {self.describe_value()} per {self._unit(types)}"
        )
        if also:
            text += f", and on {also}"
        if self.instruments:
            text += f", with {joined(self.instruments)} affecting selection only"
        return f"{text}. Under a negative slope, high values tend to go missing."

    def describe_range(self, span: str, types: Types, rank: str) -> str:
        return f"selection slopes of {span} per {self._unit(types)} of {self.column}{self._scope}"

    def describe_point(self, value: float, types: Types, rank: str) -> str:
        slope = format_given(value)
        return (
            f"the selection slope is {slope} per {self._unit(types)} of {self.column}{self._scope}"
        )

    def describe_axis(self, types: Types, rank: str) -> tuple[str, str]:
        return (
            f"Selection slope of {self.column}{self._scope}, per {self._unit(types)}",
            "(negative: high values go missing)",
        )

    @property
    def _scope(self) -> str:
        return f" where {self.group}" if self.group else ""

    def _unit(self, types: Types) -> str:
        return "latent SD" if type_of(types, self.column).is_discrete else "observed SD"

    @classmethod
    def from_cli(cls, names: Names, *texts: Any) -> Self:
        column, slope, predictors, instruments, where, time = texts
        group = None if where == "all" else where
        return cls(
            names.one(column),
            slope if slope == "free" else read_value(slope, cls.flags[1]),
            names.chosen(predictors),
            names.chosen(instruments) or (),
            None if group is None else names.rule(group),
            group,
            time=None if time in (None, "none") else names.one(time),
        )
