"""Read the files of SPSS, Stata and SAS, by what their labels and display formats say."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyreadstat
from pandas.api.types import infer_dtype

from bayes_missing.files.contents import Contents


class _Clock(NamedTuple):
    """How a program counts the dates that it shows in some formats."""

    formats: str  # a pattern for the start of the format
    origin: str
    step: np.timedelta64


_SECOND = np.timedelta64(1000, "ms")
_DAY = 86_400 * _SECOND
_WEEK = np.timedelta64(7, "D")
# Times, durations and years have no clock here: they stay numbers.
_SPSS = [_Clock("[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR", "1582-10-14", _SECOND)]
_STATA = [
    _Clock("%-?t[cC]", "1960-01-01", np.timedelta64(1, "ms")),
    _Clock("%-?t?d", "1960-01-01", _DAY),
    _Clock("%-?tw", "1960", _WEEK),
    _Clock("%-?tm", "1960-01", np.timedelta64(1, "M")),
    _Clock("%-?tq", "1960-01", np.timedelta64(3, "M")),
    _Clock("%-?th", "1960-01", np.timedelta64(6, "M")),
]
# A user's format such as YEARFMT may begin as one of SAS's own does, so the whole name must match.
_SAS_DATETIMES = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601(D[NTXZ]|LX)|EURDFDT"
    "|NLDATM(AP|DT|L|M|MD[LMS]?|MN|S|W|WN|WZ|YM[LMS]?|YQ[LMS]?|YR|YW|Z)?"
)
_SAS_DATES = (
    "DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(MMYY|YYMM|YYQR?)[CDNPS]?|MONYY|YYMON|YEAR|JULIAN"
    "|W(EEK|ORD)DAT[EX]|(E|B|IS)8601DA|EURDF(DD|DE|MY|WDX|WKX)|MINGUO|NENGO"
    "|NLDATE(L|M|MD[LMS]?|MN|S|W|WN|YM[LMS]?|YQ[LMS]?|YR|YW)?"
)
_WIDTH = r"\d*(\.\d*)?$"
_SAS = [
    _Clock(f"(?i)({_SAS_DATETIMES}){_WIDTH}", "1960-01-01", _SECOND),
    _Clock(f"(?i)({_SAS_DATES}){_WIDTH}", "1960-01-01", _DAY),
]
_READERS: dict[str, tuple[Any, list[_Clock]]] = {
    ".sav": (pyreadstat.read_sav, _SPSS),
    ".zsav": (pyreadstat.read_sav, _SPSS),
    ".por": (pyreadstat.read_por, _SPSS),
    ".dta": (pyreadstat.read_dta, _STATA),
    ".sas7bdat": (pyreadstat.read_sas7bdat, _SAS),
    ".xpt": (pyreadstat.read_xport, _SAS),
}


def read_stored(path: Path, encoding: str | None, **more: Any) -> tuple[pd.DataFrame, Any]:
    """The numbers as the file stores them, dates included, and pyreadstat's metadata."""
    read, _ = _READERS[path.suffix.lower()]
    if encoding:
        more["encoding"] = encoding
    return read(path, disable_datetime_conversion=True, **more)


def read_statistical(path: Path, encoding: str | None) -> Contents:
    """The table, with a gap for every missing value that the file declares."""
    frame, about = read_stored(path, encoding)
    _, clocks = _READERS[path.suffix.lower()]
    columns = {}
    for name, column in frame.items():
        storage = about.readstat_variable_types[name]
        if storage == "string" or infer_dtype(column) == "string":
            columns[name] = column.replace("", np.nan)  # these programs have no other gap for text
            continue
        if clock := _clock_of(about.original_variable_types[name], clocks):
            columns[name] = _as_dates(column.to_numpy(float, na_value=np.nan), clock)
        else:
            columns[name] = (
                column.astype("float32") if storage == "float" else pd.to_numeric(column)
            )
    return Contents(
        pd.DataFrame(columns),
        labels={name: label for name, label in about.column_names_to_labels.items() if label},
        value_labels=about.variable_value_labels,
        measures={name: kind for name, kind in about.variable_measure.items() if kind != "unknown"},
        missing_ranges=_missing_ranges(path, encoding),
    )


def _missing_ranges(path: Path, encoding: str | None) -> dict[str, list[tuple[Any, Any]]]:
    if path.suffix.lower() not in (".sav", ".zsav"):
        return {}
    _, about = read_stored(path, encoding, metadataonly=True, user_missing=True)
    return {
        name: [(ends["lo"], ends["hi"]) for ends in ranges]
        for name, ranges in about.missing_ranges.items()
    }


def _as_dates(counts: np.ndarray, clock: _Clock) -> pd.Series:
    origin: Any = np.datetime64(clock.origin)
    if clock.step is _WEEK:  # Stata starts each year afresh, and gives it 52 weeks
        years, counts = np.divmod(counts, 52)
        origin = origin + years * np.timedelta64(1, "Y")
    dates = origin + counts * clock.step
    return pd.Series(dates.astype("datetime64[ms]"))


def as_counts(dates: pd.Series, shown: str, suffix: str) -> pd.Series:
    """Return dates as the numbers that a `suffix` file stores under the display format `shown`."""
    clock = _clock_of(shown, _READERS[suffix][1])
    if clock is None:
        return dates
    origin: Any = np.datetime64(clock.origin)
    if clock.step is _WEEK:
        return 52.0 * (dates.dt.year - 1960) + (dates.dt.day_of_year - 1) // 7
    unit, _ = np.datetime_data(clock.step.dtype)
    return pd.Series((dates.to_numpy().astype(f"datetime64[{unit}]") - origin) / clock.step)


def _clock_of(shown: str | None, clocks: list[_Clock]) -> _Clock | None:
    return next((clock for clock in clocks if re.match(clock.formats, shown or "")), None)
