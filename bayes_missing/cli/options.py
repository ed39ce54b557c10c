"""Every option, once. A command takes whole groups of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

Repeated = list[str] | None
MECHANISM = ("shift", "delta", "where", "selection", "slope", "predictors", "instruments")


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of a dataclass parameter as an option, and the command the group."""
    own, flat = inspect.signature(command).parameters, list[inspect.Parameter]()
    groups = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]
    for name, each in own.items():
        flat += fields[name].values() if name in fields else [each]

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})  # type: ignore[operator]
        command(**values)

    flat = [each.replace(kind=each.KEYWORD_ONLY) for each in flat]
    vars(run).update(__signature__=inspect.Signature(flat))
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def _panel(title: str) -> Callable[..., Any]:
    def option(metavar: str | None, text: str, *flags: str, **more: Any) -> Any:
        return typer.Option(
            *flags, metavar=metavar, help=text, rich_help_panel=title, show_default=False, **more
        )

    return option


_data, _types, _why, _target, _bayes, _out = map(
    _panel, ("Data", "Column types", "Mechanism (default: MAR)", "Target", "Sampling", "Output")
)


@dataclass(frozen=True)
class Source:
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A CSV, TSV, Excel, SPSS, Stata, SAS or Parquet file."),
    ] = None
    example: Annotated[str | None, _data("NAME", "aptitude, airquality or nhanes.")] = None
    columns: Annotated[Repeated, _data("A,B", "The columns to use. Default: the numeric ones.")] = (
        None
    )
    na: Annotated[Repeated, _data("CODE", "A missing-value code: -99, or COLUMN=-99.")] = None
    encoding: Annotated[str | None, _data("NAME", "Such as cp932. Default: UTF-8.")] = None
    sheet: Annotated[str | None, _data("NAME", "A sheet's name, or position from 0.")] = None
    delimiter: Annotated[str | None, _data("CHAR", "Between fields, such as ; or tab.")] = None
    decimal: Annotated[str | None, _data("CHAR", "The decimal mark.")] = None
    thousands: Annotated[str | None, _data("CHAR", "The thousands separator.")] = None
    header_line: Annotated[int | None, _data("N", "The line of names, from 1; 0 for none.")] = None
    skip_lines: Annotated[str | None, _data("2,3", "Lines that are not data, from 1.")] = None
    blank_lines: Annotated[
        str | None, _data("keep|skip", "Whether lines such as ,,, are people or nobody.")
    ] = None


@dataclass(frozen=True)
class Model:
    binary: Annotated[Repeated, _types("A,B", "Binary columns, or A=no,yes with levels.")] = None
    ordinal: Annotated[Repeated, _types("A,B", "Ordinal columns, or A=low,mid,high.")] = None
    censored: Annotated[Repeated, _types("A=LO:HI", "Censored at bounds, as in pay=0:")] = None
    truncated: Annotated[Repeated, _types("A=LO:HI", "Rows beyond the bounds are absent.")] = None
    covariates: Annotated[Repeated, _types("A,B", "Complete columns to condition on.")] = None
    shift: Annotated[Repeated, _why("A", "Move this column's missing values.")] = None
    delta: Annotated[
        Repeated,
        _why(
            "X",
            "One per --shift: the distance from the MAR prediction, not from the observed mean. "
            "-5 or 'normal(-5,2)'; to sweep, -10,-5,0 or FROM:TO:STEP or auto.",
        ),
    ] = None
    where: Annotated[Repeated, _why("A=X", "One per --shift: its rows, as in arm=1, or all.")] = (
        None
    )
    selection: Annotated[Repeated, _why("A", "This column's gaps depend on its value.")] = None
    slope: Annotated[
        Repeated, _why("X", "One per --selection, per observed SD: as for --delta, or free.")
    ] = None
    predictors: Annotated[
        Repeated, _why("A,B", "One per --selection: other columns in its equation, all or none.")
    ] = None
    instruments: Annotated[
        Repeated, _why("A,B", "One per --selection: columns that affect selection only, or none.")
    ] = None


@dataclass(frozen=True)
class Question:
    mean: Annotated[str | None, _target("A", "The mean of a column.")] = None
    corr: Annotated[tuple[str, str] | None, _target("A B", "A correlation.")] = None
    given: Annotated[Repeated, _target("C,D", "Make --corr partial, given these columns.")] = None
    coef: Annotated[
        tuple[str, str] | None, _target("FORMULA TERM", "A coefficient, as in 'y ~ x + z' x.")
    ] = None


@dataclass(frozen=True)
class Sampling:
    seed: Annotated[int | None, _bayes("N", "Fixes every random number.")] = None
    draws: Annotated[int | None, _bayes("N", "Draws kept per chain. Default: 1000.")] = None
    chains: Annotated[int | None, _bayes("N", "Default: 4.")] = None
    method: Annotated[str | None, _bayes("NAME", "auto (default), augmentation or nuts.")] = None
    eta: Annotated[float | None, _bayes("X", "LKJ prior on correlations. Default: 1.")] = None
    mean_scale: Annotated[
        float | None, _bayes("X", "Prior SD of standardised means. Default: 10.")
    ] = None
    sd_scale: Annotated[
        float | None, _bayes("X", "Prior scale of standardised SDs. Default: 2.5.")
    ] = None


@dataclass(frozen=True)
class Output:
    format: Annotated[
        Literal["table", "json", "csv", "markdown", "latex"],
        _out("NAME", "table (default), json, csv, markdown or latex."),
    ] = "table"
    table: Annotated[str | None, _out("NAME", "Give one table alone, such as summary.")] = None
    whole: Annotated[bool, _out(None, "Do not abridge long tables.", "--all")] = False
    out: Annotated[
        Path | None,
        _out("FILE", "Also write the result: .json, .csv, .md, .tex, .txt; for fit, .nc saves it."),
    ] = None


def _probability(value: float) -> float:
    if not 0 < value < 1:
        raise typer.BadParameter("it must lie between 0 and 1, such as 0.95.")
    return value


Plot = Annotated[Path | None, _out("FILE", "Draw the result, as .png, .svg or .pdf.")]
PlotKind = Annotated[
    Literal["compare", "mean", "matrix", "forest", "trace", "ppc", "imputed", "scatter"],
    _out("KIND", "compare (default), mean, matrix, forest, trace, ppc, imputed or scatter."),
]
Prob = Annotated[
    float, _out("P", "The probability of intervals. Default: 0.95.", callback=_probability)
]
CurveProb = Annotated[
    float, _out("P", "That of the curve's intervals. Default: 0.95.", callback=_probability)
]
Threshold = Annotated[
    float | None, _target("X", "What the conclusion is about. Default: 0; a mean needs one.")
]
Imputations = Annotated[int, _out("N", "How many. Default: 20.", "-m", "--imputations", min=1)]
LongFile = Annotated[
    Path | None, _out("FILE", "The .csv, .sav or .dta to write. Default: CSV on standard output.")
]
Page = Annotated[Path, _out("FILE", "The .html to write. Default: report.html.")]
