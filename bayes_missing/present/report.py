"""One self-contained HTML page about a fit. It holds summaries only, never rows of the data."""

import base64
import io
import platform
import re
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes_missing import __version__
from bayes_missing.assumptions import MAR
from bayes_missing.checks.predictive import DRAWS
from bayes_missing.errors import DataError, DataWarning
from bayes_missing.present import sentences
from bayes_missing.present.grid import as_grid, footnoted
from bayes_missing.present.html import html_table
from bayes_missing.present.methods_paragraph import methods_paragraph
from bayes_missing.present.numbers import DASH, format_percent
from bayes_missing.present.plots.canvas import SETTINGS_LOCK
from bayes_missing.present.redaction import without_cells
from bayes_missing.present.results import Fit, Patterns, Sensitivity
from bayes_missing.runtime.atomic_write import Destination, atomically, require_writable
from bayes_missing.runtime.file_kinds import REPORT
from bayes_missing.wording import joined

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
MOST_PATTERNS = 10
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "pymc", "pytensor", "nutpie", "matplotlib")
HEADINGS = {
    "feature": "column",
    "other": "with",
    "n_pairs": "rows",
    "fiml": "FIML",
    "fiml_se": "FIML SE",
    "fiml_lower": "FIML lower",
    "fiml_upper": "FIML upper",
    "fmi": "FMI",
    "sd": "SD",
    "se": "SE",
    "observed_sd": "observed SD",
    "imputed_sd": "imputed SD",
    "r_hat": "R-hat",
    "ess_bulk": "bulk ESS",
    "ess_tail": "tail ESS",
    "prob_above": "P(above)",
    "ok": "converged",
}


def write_report(
    fit: Fit,
    path: Destination,
    sensitivity: Sensitivity | Sequence[Sensitivity] | None,
    source: Path | None,
) -> Path:
    target = require_writable(path, REPORT, source)
    given: Any = () if sensitivity is None else sensitivity
    sweeps = list(given) if isinstance(given, Sequence) else [given]
    if not all(hasattr(each, "tipping_points") for each in sweeps):
        raise DataError("`sensitivity` takes a result of bm.sensitivity, or a list of them.")
    page = _render(fit, sweeps)
    with atomically(target, REPORT, source) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return target


def _render(fit: Fit, sweeps: list[Sensitivity]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    gaps = fit.patterns()
    methods = methods_paragraph(fit, gaps, sweeps)
    warnings = _warnings(fit, sweeps)
    environment.filters.update(
        image=_image,
        table=_table,
        percent=format_percent,
        unsaid=_Unsaid(methods, *warnings),
    )
    template = resources.files("bayes_missing.present").joinpath("report.html.jinja")
    p = len(fit.columns)
    notes: list[str] = []
    sds = fit.estimates().rename(columns={"estimate": "median"}).iloc[p : 2 * p]
    return environment.from_string(template.read_text(encoding="utf-8")).render(
        fit=fit,
        gaps=gaps,
        sweeps=sweeps,
        say=sentences,
        joined=joined,
        methods=methods,
        warnings=warnings,
        check=fit.check() if fit.has_rows else None,
        check_draws=DRAWS,
        amounts=_amounts(gaps),
        patterns=_commonest(gaps),
        least_coverage=gaps.coverage.to_numpy().min(),
        means=footnoted(fit.compare("mean"), notes=notes)[0],
        pairs=footnoted(fit.compare(), notes=notes)[0] if p > 1 else None,
        notes=notes,
        sds=sds.set_axis(gaps.columns.index),
        is_mar=isinstance(fit.mechanism[0], MAR),
        has_selection=any(each.equation() for each in fit.mechanism),
        versions={"bayes-missing": __version__, "Python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES},
    )


def _warnings(fit: Fit, sweeps: list[Sensitivity]) -> list[str]:
    """Each warning once. One about the data may quote cells, which stay out of the page."""
    names = [*fit.columns, *fit.covariates, *(fit.data.columns if fit.has_rows else ())]
    levels = [level for kind in fit.types.values() for level in getattr(kind, "levels", None) or ()]
    levels += fit.groups
    texts = [
        without_cells(str(note), [*names, *levels]) if isinstance(note, DataWarning) else str(note)
        for result in (fit, *sweeps)
        for note in result.warnings
    ]
    return list(dict.fromkeys(texts))


class _Unsaid:
    """A filter that drops the sentences which the page already has."""

    def __init__(self, *texts: str) -> None:
        self.said = {sentence for text in texts for sentence in _SENTENCE_END.split(text)}

    def __call__(self, text: object) -> str:
        new = [each for each in _SENTENCE_END.split(str(text)) if each not in self.said]
        self.said.update(new)
        return " ".join(new)


def _image(figure: Figure) -> str:
    """An SVG address. As an image, nothing in it can run; as outlines, it needs no fonts."""
    with (
        SETTINGS_LOCK,
        mpl.rc_context({"svg.fonttype": "path", "svg.hashsalt": "", "savefig.bbox": None}),
    ):
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _table(frame: pd.DataFrame, caption: str) -> str:
    grid = as_grid(frame)
    header = [HEADINGS.get(name, name.replace("_", " ")) for name in grid.rows[0]]
    return html_table(grid._replace(rows=[header, *grid.rows[1:]]), caption)


def _amounts(gaps: Patterns) -> pd.DataFrame:
    """The counts by column, and the other column that most sets its missing rows apart."""
    largest = {}
    for name, sizes in zip(gaps.differences.index, gaps.differences.to_numpy(), strict=True):
        if np.isfinite(sizes).any():
            j = int(np.nanargmax(np.abs(sizes)))
            largest[name] = f"{sizes[j]:+.2f} SD in {gaps.differences.columns[j]}"
    return gaps.columns[["observed", "missing"]].assign(
        share=gaps.columns["share_missing"].map(format_percent),
        largest_difference=[largest.get(name, DASH) for name in gaps.columns.index],
    )


def _commonest(gaps: Patterns) -> pd.DataFrame:
    top, names = gaps.table.iloc[:MOST_PATTERNS], gaps.columns.index
    seen = top.iloc[:, : len(names)].to_numpy(bool)
    return pd.DataFrame(
        {
            "missing": [joined(names[~row]) or "(nothing)" for row in seen],
            "rows": top.iloc[:, -2],
            "share": top.iloc[:, -1].map(format_percent),
        }
    )
