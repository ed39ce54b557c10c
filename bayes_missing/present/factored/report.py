"""The report of a chain of regressions: the usual page, with estimates and checks of its own."""

from collections.abc import Sequence
from pathlib import Path

from bayes_missing.present import methods_paragraph, report
from bayes_missing.present.export import Tables
from bayes_missing.present.factored import sentences
from bayes_missing.present.factored.result import FactoredFit
from bayes_missing.present.results import Patterns, Sensitivity
from bayes_missing.runtime.atomic_write import Destination


def write_factored_report(
    fit: FactoredFit,
    path: Destination,
    sensitivity: Sensitivity | Sequence[Sensitivity] | None,
    source: Path | None,
    tables: Tables | None,
) -> Path:
    def render(sweeps: list[Sensitivity]) -> str:
        gaps = fit.patterns()
        return report.render_page(
            "factored/report.html.jinja",
            fit,
            gaps,
            sweeps,
            _methods(fit, gaps, sweeps),
            tables,
            names=list(fit.data.columns),
            check=fit.check(),
            regression=fit.regress() if fit.outcome else None,
            has_selection=False,
            has_levels=False,
        )

    return report.write_page(render, path, sensitivity, source)


def _methods(fit: FactoredFit, gaps: Patterns, sweeps: list[Sensitivity]) -> str:
    intervals = sentences.describe_intervals(fit)
    parts = [
        methods_paragraph.describe_amounts(gaps),
        sentences.describe_model(fit),
        sentences.describe_chain(fit),
        sentences.describe_types(fit) if fit.types else "",
        methods_paragraph.describe_gaps_assumed(fit.mechanism, {}, gaps),
        f"The priors were {sentences.describe_prior(fit)}",
        methods_paragraph.describe_sampling(fit.diagnostics, fit.seed),
        f"Intervals: {intervals[0].lower()}{intervals[1:]}",
        methods_paragraph.describe_sweeps(sweeps),
    ]
    return " ".join(filter(None, parts))
