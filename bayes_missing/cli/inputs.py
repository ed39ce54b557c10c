"""The table or the saved fit that a command starts from, and the library's verbs on it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

import bayes_missing as bm
from bayes_missing.assumptions import Selection, Shift
from bayes_missing.cli import parsing
from bayes_missing.cli.options import Model, Sampling, Source
from bayes_missing.errors import DataError, announce
from bayes_missing.files.body import require_settled_blanks
from bayes_missing.files.options import Options
from bayes_missing.files.reading import read_with_notes
from bayes_missing.files.sources import Scan, is_large
from bayes_missing.model.mechanisms import as_mechanisms, assumed_value, is_swept

_READING = [each.name for each in fields(Options) if each.name != "na_values"]


@dataclass(frozen=True)
class Study:
    """A table with the user's assumptions. `settings` are the arguments that the verbs share."""

    frame: pd.DataFrame
    notes: Sequence[Warning]
    mechanisms: list[Selection | Shift]
    settings: dict[str, Any]
    origin: Scan | None = None  # the file, with the options that it was read with
    is_large: bool = False  # if so, `frame` is only its head

    def run(self, verb: Any, **arguments: Any) -> Any:
        """Call a verb, and put the warnings from reading the file on its result."""
        result = verb(self.origin if self.is_large else self.frame, **self.settings | arguments)
        return replace(result, warnings=(*self.notes, *result.warnings))

    def estimate(self, verb: Any) -> Any:
        """Call `fit` or `fiml`, for which every slope and delta must be stated."""
        for each in filter(is_swept, self.mechanisms):
            raise DataError(
                f"--{type(each).__name__.lower()} {each.columns[0]} needs one "
                f"--{assumed_value(each)[0]}. It is your assumption: the data cannot supply it. "
                "To try several, use `bayes-missing sensitivity`."
            )
        return self.run(verb, mechanism=self.mechanisms)

    def sweep(self, target: "bm.Target | None", threshold: float | None, prob: float) -> Any:
        if not any(map(is_swept, self.mechanisms)):
            raise DataError(
                "There is nothing to sweep. Give --shift COLUMN or --selection COLUMN, alone or "
                "with a grid such as --delta -10:10:2."
            )
        return self.run(
            bm.sensitivity, mechanism=self.mechanisms, target=target, threshold=threshold, prob=prob
        )

    def without_sweeps(self) -> "Study":
        """The study at the origin of its sweeps, whose instruments still stay out of the model."""
        fixed = [each for each in self.mechanisms if not is_swept(each)]
        unused = _instruments(self.mechanisms) - _instruments(fixed)
        return replace(self, frame=self.frame.drop(columns=list(unused)), mechanisms=fixed)


def _instruments(mechanisms: list[Selection | Shift]) -> set[Hashable]:
    return {name for each in mechanisms for name in getattr(each, "instruments", ())}


def is_saved_fit(source: Source) -> bool:
    return source.file is not None and source.file.suffix.lower() == ".nc"


def from_table(
    source: Source,
    model: Model | None = None,
    sampling: Sampling | None = None,
    *,
    wants_rows: bool = False,
) -> Study:
    if model and _given(model).keys() - {"shift", "delta", "where"}:
        wants_rows = True
    large = source.file is not None and is_large(source.file, wants_rows=wants_rows)
    frame, notes, origin = _read(source, large)
    announce(notes)
    names = parsing.Names(frame)
    settings: dict[str, Any] = {"columns": names.many(source.columns) or None}
    if model:
        settings |= {
            "types": parsing.types(frame, model),
            "covariates": names.many(model.covariates),
        }
    if sampling:
        from bayes_missing.inference.posterior import settle_seed

        settings |= {
            "prior": bm.Prior(**_given(sampling, "eta", "mean_scale", "sd_scale")),
            "sampler": bm.Sampler(**_given(sampling, "draws", "chains", "method")),
            "seed": settle_seed(sampling.seed),
        }
    mechanisms = parsing.mechanisms(frame, model, is_whole=not large) if model else []
    if mechanisms:
        require_settled_blanks(notes)
    return Study(frame, notes, mechanisms, settings, origin, large)


def load_fit(source: Source, *groups: Model | Sampling, allowed: Sequence[str]) -> "bm.Fit":
    """A saved fit. Options that it has already settled are refused, not ignored."""
    for group in (source, *groups):
        for name in _given(group).keys() - {"file", *allowed}:
            raise DataError(
                f"--{name.replace('_', '-')} does not apply to a saved fit. Leave it out, or "
                "start from the data file."
            )
    assert source.file is not None
    fit = bm.load(source.file)
    announce(fit.warnings)
    return fit


def from_fit(fit: "bm.Fit", model: Model) -> Study:
    """Sweeps on a saved fit's data. One takes the place of the fit's mechanism on its column."""
    frame = fit.data
    swept = parsing.mechanisms(frame, model)
    if not all(map(is_swept, swept)):
        raise DataError("A saved fit has its mechanism. Only a sweep can be added to its report.")
    columns = {name for each in swept for name in each.columns}
    kept = [each for each in as_mechanisms(fit.mechanism) if columns.isdisjoint(each.columns)]
    names = ("columns", "types", "covariates", "prior", "sampler", "seed")
    return Study(frame, (), swept + kept, {name: getattr(fit, name) for name in names})


def _given(group: Any, *names: str) -> dict[str, Any]:
    values = {name: getattr(group, name) for name in names or [f.name for f in fields(group)]}
    return {name: value for name, value in values.items() if value not in (None, [])}


def _read(source: Source, large: bool) -> tuple[pd.DataFrame, list[Warning], Scan | None]:
    if (source.file is None) == (source.example is None):
        raise DataError("Give either a data file or an example, such as --example aptitude.")
    if is_saved_fit(source):
        raise DataError("This command needs the data file. `impute` and `report` take a saved fit.")
    if source.file is None:
        for name in _given(source, "na", *_READING):
            raise DataError(f"--{name.replace('_', '-')} applies to a file, not to --example.")
        return bm.example(source.example or ""), [], None
    file = source.file
    texts = source.na or []
    options = _given(source, *_READING)
    if source.skip_lines is not None:
        options["skip_lines"] = _lines(source.skip_lines)

    def read(na_values: Any) -> tuple[pd.DataFrame, list[Warning], Scan]:
        origin = bm.scan(file, na_values=na_values, **options)
        if large:
            return origin.head(), [], origin
        return *read_with_notes(file, na_values=na_values, **options), origin

    shared = [code for text in texts if "=" not in text for code in _codes(text, source)]
    found = read(shared or None)
    if own := [text for text in texts if "=" in text]:  # these need the names, so read again
        names = parsing.Names(found[0])
        codes = {name: shared for name in found[0] if shared}
        for column, _, text in filter(None, map(names.assignment, own)):
            codes[column] = [*codes.get(column, []), *(_codes(text, source) if text else [])]
        return read(codes)
    return found


def _lines(text: str) -> list[int]:
    numbers = [each.strip() for each in text.split(",")]
    if not all(map(str.isdecimal, numbers)):
        raise DataError(f"--skip-lines takes line numbers, such as 2,3, not {text!r}.")
    return list(map(int, numbers))


def _codes(text: str, source: Source) -> list[str]:
    if re.fullmatch(r"[+-]?\d+,\d+", text):
        if source.decimal is None:
            raise DataError(
                f"--na {text} could be two codes, or one with a decimal comma. Give --na once for "
                "each code, or state --decimal."
            )
        if source.decimal == ",":
            return [text, text.replace(",", ".")]
    return parsing.split(text)
