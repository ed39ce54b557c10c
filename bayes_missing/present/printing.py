"""What each result says when it is printed, once for the terminal and the notebook."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_missing.assumptions import Shift
from bayes_missing.present import sentences
from bayes_missing.present.grid import footnoted, has_labels
from bayes_missing.present.numbers import format_percent, format_together
from bayes_missing.present.sentences import interval_name
from bayes_missing.present.typesetting import Block, Heading, Paragraph, set_html, set_text
from bayes_missing.wording import counted, format_given, joined

if TYPE_CHECKING:
    from bayes_missing.api.compare_fits import FitComparison
    from bayes_missing.api.fiml import FIML
    from bayes_missing.api.fit import Fit
    from bayes_missing.api.patterns import Patterns
    from bayes_missing.api.result import Result
    from bayes_missing.api.sensitivity import Sensitivity
    from bayes_missing.api.study import Study

# A table of more rows than the first number shows as many as the second.
LONGEST, ABRIDGED = 50, 20


def as_text(result: object) -> str:
    return set_text(Printer().blocks(result))


def as_html(result: object) -> str:
    return set_html(Printer().blocks(result))


@dataclass(frozen=True)
class Printer:
    """Turns a result into headings, paragraphs and tables."""

    prob: float = 0.95
    whole: bool = False  # whether to abridge nothing
    way_out: str = ""  # replaces the advice on how to get the rows left out
    warnings: Sequence[str] | None = None  # replace the result's own

    def blocks(self, result: Any) -> list[Block]:
        # By name, since the result classes sit above this layer.
        forms: dict[str, Callable[[Any], Iterator[Block]]] = {
            "Fit": self._fit,
            "FIML": self._fiml,
            "Patterns": self._patterns,
            "Sensitivity": self._sensitivity,
            "FitComparison": self._fits,
            "Study": _study,
        }
        name = next(kind.__name__ for kind in type(result).__mro__ if kind.__name__ in forms)
        return list(forms[name](result))

    def _fit(self, fit: "Fit") -> Iterator[Block]:
        yield from _opening("Posterior", fit)
        yield _fact("Prior", sentences.describe_prior(fit.prior))
        yield _fact("Seed", str(fit.seed))
        yield _fact("Sampling", repr(fit.diagnostics))
        means, pairs = (fit.compare(kind, prob=self.prob) for kind in ("mean", "corr"))
        posterior = f"the posterior median and {interval_name(self.prob)}"
        yield Heading(f"Means: deletion, FIML, and {posterior}")
        means = means.rename(columns={"n_pairs": "n"}).rename_axis(None)
        yield from self._table(means, '.compare("mean")', -means["n"], "with the most gaps")
        if len(pairs):
            yield Heading(f"Correlations: deletion, FIML, and {posterior}")
            pairs = pairs.rename(columns={"n_pairs": "n"}).rename_axis([None, None])
            yield from self._table(pairs, ".compare()", pairs["median"].abs(), "strongest")
        yield from _closing(fit)
        yield from self._warnings(fit)

    def _fiml(self, ml: "FIML") -> Iterator[Block]:
        yield from _opening("Full-information maximum likelihood", ml)
        place = "" if ml.converged else ", on the boundary, where standard errors do not exist"
        yield _fact("Maximum", f"Log-likelihood {ml.loglik:.3f}{place}.")
        table, p = ml.summary(self.prob).drop(columns=["identified", "type"]), len(ml.columns)
        names = pd.Index(list(map(str, ml.columns)))
        pairs = pd.MultiIndex.from_arrays([names[each] for each in np.triu_indices(p, 1)])
        counts = ml._core.problem.observed_counts
        for title, part in (("Means", table.iloc[:p]), ("SDs", table.iloc[p : 2 * p])):
            yield Heading(f"{title}, with standard errors and {interval_name(self.prob)}s")
            part = part.set_axis(names)
            part.insert(0, "n", counts)
            yield from self._table(part, ".summary()", -part["n"], "with the most gaps")
        if p > 1:
            yield Heading(f"Correlations, with standard errors and {interval_name(self.prob)}s")
            part = table.iloc[2 * p :].set_axis(pairs)
            yield from self._table(part, ".summary()", part["estimate"].abs(), "strongest")
        yield from _closing(ml)
        yield from self._warnings(ml)

    def _patterns(self, found: "Patterns") -> Iterator[Block]:
        names, columns = found.columns.index, found.columns.rename_axis(None)
        yield Heading(f"Patterns: {_amounts(found.n, columns['missing'].to_numpy())}")
        columns = columns.assign(share_missing=columns["share_missing"].map(format_percent))
        yield from self._table(columns, ".columns", columns["missing"], "with the most gaps")

        yield Heading(f"{counted(len(found.table), 'pattern')}, commonest first")
        observed = found.table.iloc[:, : len(names)].to_numpy(bool)
        count, share = found.table.iloc[:, -2], found.table.iloc[:, -1]
        gaps = [joined(names[~row], len(names) if self.whole else 6) or "none" for row in observed]
        table = pd.DataFrame({"rows": count, "share": share.map(format_percent), "missing": gaps})
        yield from self._table(table, ".table", count, "commonest")

        if len(names) > 1:
            first, second = np.triu_indices(len(names), 1)
            together = found.n_pairs.to_numpy()[first, second]
            k = together.argmin()
            yield Paragraph(
                f"The pair seen together least is {names[first[k]]} and {names[second[k]]}, in "
                f"{counted(int(together[k]), 'row')}."
            )
        sizes = found.differences.to_numpy(float)
        if len((cells := np.nonzero(~np.isnan(sizes)))[0]):
            yield Heading("How the rows with a gap differ from the rest, in SDs")
            labels = [found.differences.index[cells[0]], names[cells[1]]]
            index = pd.MultiIndex.from_arrays(labels, names=["where missing", "mean of"])
            table = pd.DataFrame({"difference": sizes[cells].round(2)}, index)
            yield from self._table(table, ".differences", table["difference"].abs(), "largest")
        yield Heading("Are the values missing completely at random (MCAR)?")
        yield Paragraph(repr(found.little))
        yield Paragraph(
            "A small p is evidence against MCAR. No test can tell "
            "MAR from MNAR, since they differ only in the values that were not seen: that takes "
            "a sensitivity analysis."
        )
        yield from self._warnings(found)

    def _sensitivity(self, sens: "Sensitivity") -> Iterator[Block]:
        yield Heading(f"Sensitivity of the {sentences.describe_target(sens.target, sens.types)}")
        kinds = ["delta" if isinstance(each, Shift) else "slope" for each in sens.swept]
        axes = kinds if len(kinds) == 1 else [f"{kind}_{k}" for k, kind in enumerate(kinds, 1)]
        for axis, each in zip(axes, sens.swept, strict=True):
            yield _fact(axis.capitalize(), sentences.describe_mechanism(each, sens.types))
        if sens.fixed:
            yield _fact("Fixed", sentences.describe_mechanism(sens.fixed, sens.types))
        yield _fact("Seed", str(sens.seed))
        if sens.bounds:
            bounds = " to ".join(format_together(sens.bounds))
            yield _fact("Bounds", f"{bounds} in the sample, whatever the missing values are.")

        names = dict(zip(("value", "value_2"), axes, strict=False))
        yield from self._curve(sens, names) if len(axes) == 1 else _map(sens, names)
        if len(points := sens.tipping_points):
            threshold = format_given(sens.threshold or 0)
            yield Heading(f"Tipping points: where an end of the interval crosses {threshold}")
            if len(axes) > 1:  # the map shows the sides, which here would refer to a grid line
                points = points.drop(columns=["axis", "before", "after"])
            points = points.rename(columns=names | {"before": "towards MAR", "after": "beyond"})
            distance = (points[axes] / [sens.table[name].abs().max() or 1 for name in names]) ** 2
            yield from self._table(points, ".tipping_points", -distance.sum(axis=1), "nearest MAR")
        yield from self._warnings(sens)
        yield Heading("Conclusion")
        yield Paragraph(sentences.conclusion(sens))

    def _curve(self, sens: "Sensitivity", names: dict[str, str]) -> Iterator[Block]:
        yield Heading(f"The posterior median and {interval_name(sens.prob)}, beside FIML")
        wanted = ["value", "shift", "median", "lower", "upper", "prob_above", "fiml", "fiml_se"]
        table = sens.table[[name for name in wanted if name in sens.table]].rename(columns=names)
        if sens.threshold is None:
            table = table.drop(columns="prob_above")
        if not sens.table["ok"].all():
            table = table.assign(converged=sens.table["ok"])
        spaced = np.isin(range(len(table)), np.linspace(0, len(table) - 1, ABRIDGED).round())
        yield from self._table(table, ".table", pd.Series(spaced), "evenly spaced")
        if sens.threshold is not None:
            yield Paragraph(f"prob_above: probability of exceeding {format_given(sens.threshold)}.")
        if "shift" in table:
            yield Paragraph(_SHIFT)

    def _fits(self, fits: "FitComparison") -> Iterator[Block]:
        yield Heading(f"Fits side by side, with {interval_name(fits.prob)}s")
        table = fits.table
        if set(table["type"]) <= {"continuous", "pearson"}:
            table = table.drop(columns="type")
        # A quantity's rows stay together, ranked by how far its fits lie apart.
        count = table.index.get_level_values("fit").nunique()
        medians, sds = (table[name].to_numpy(float).reshape(-1, count) for name in ("median", "sd"))
        with np.errstate(all="ignore"):
            apart = pd.Series(np.repeat(np.ptp(medians, axis=1) / sds.max(axis=1), count))
        shown = count * max(ABRIDGED // count, 1)
        yield from self._table(table, ".table", apart, "on which the fits differ most", shown)
        yield Paragraph("For a FIML fit, median is the estimate and sd its standard error.")
        yield from self._warnings(fits)

    def _warnings(self, result: Any) -> Iterator[Block]:
        if notes := result.warnings if self.warnings is None else self.warnings:
            yield Heading("Warnings")
            yield from (Paragraph(text, "-") for text in dict.fromkeys(map(str, notes)))

    def _table(
        self, table: pd.DataFrame, source: str, rank: pd.Series, which: str, shown: int = ABRIDGED
    ) -> Iterator[Block]:
        """A table, cut to its rows of highest `rank` if it is long."""
        if self.whole or len(table) <= LONGEST:
            yield from with_footnotes(table)
            return
        order = np.argsort(-rank.to_numpy(float), kind="stable")
        kept = table.iloc[np.sort(order[:shown])]
        yield from with_footnotes(kept if has_labels(table) else kept.reset_index(drop=True))
        way_out = self.way_out or f"the result's {source} has them all"
        yield Paragraph(f"Only the {shown} {which}, of {len(table):,} rows; {way_out}.")


_SHIFT = (
    "shift: how far the slope puts the missing values from their MAR prediction (not from the "
    "observed mean), on average and in the column's units."
)


def with_footnotes(table: pd.DataFrame) -> Iterator[Block]:
    """A table whose `note` column points to footnotes, each of which is given once."""
    if "note" not in table:
        yield table
        return
    table, notes = footnoted(table, "[{}]")
    yield table
    yield from (Paragraph(note, f"[{k}]") for k, note in enumerate(notes, 1))


def _map(sens: "Sensitivity", names: dict[str, str]) -> Iterator[Block]:
    """A two-way grid as a picture: a character for each point."""
    table = sens.table
    down, across = names.values()
    if sens.threshold is None:
        yield Heading(f"The posterior median, for {down} down and {across} across")
        cells = pd.Series(format_together(table["median"], table["sd"].min()))
        key = ""
    else:
        yield Heading(f"Where the {interval_name(sens.prob)} lies, {down} down and {across} across")
        sides = [table["lower"] > sens.threshold, table["upper"] < sens.threshold]
        cells = pd.Series(np.select(sides, ["+", "-"], "."))
        key = f"Key: (+) above {format_given(sens.threshold)}, (-) below it, (.) includes it. "
    cells = cells.where(table["ok"], "?")
    grid = table.assign(cell=cells).pivot(index="value", columns="value_2", values="cell")
    yield grid.rename(index=format_given, columns=format_given).rename_axis(index=down)
    if key := key + ("" if table["ok"].all() else "(?) did not converge."):
        yield Paragraph(key)


def _study(study: "Study") -> Iterator[Block]:
    yield Heading(f"Simulation study: {study.repeats:,} repeats, {interval_name(study.prob)}s")
    yield _fact("Seed", str(study.seed))
    for target, part in study.table.groupby("target", sort=False):
        yield Heading(f"The {target}: truth {part['truth'].iloc[0]:.6g}")
        table = part.droplevel("target").rename_axis(None)[["failed", "note"]]
        for k, name in enumerate(("bias", "rmse", "coverage", "width")):
            pairs = part[[name, f"{name}_mcse"]].to_numpy()
            # As many decimals as give the largest Monte Carlo error two digits.
            largest = np.nan_to_num(pairs[:, 1]).max() or 1
            digits = max(0, 1 - int(np.floor(np.log10(largest))))
            form = "{:.1%} ({:.1%})" if name == "coverage" else "{:z.{d}f} ({:.{d}f})"
            cells = ["" if np.isnan(pair[0]) else form.format(*pair, d=digits) for pair in pairs]
            table.insert(k, name, cells)
        yield from with_footnotes(table)
    yield Paragraph(
        "In brackets: Monte Carlo errors. failed: repeats with no answer, which the other "
        f"columns leave out. {sentences.describe_latent_targets(study.types)}".strip()
    )


def _fact(label: str, text: str) -> Paragraph:
    return Paragraph(text, f"{label}:".ljust(10))


def _amounts(rows: int, missing: np.ndarray) -> str:
    gaps, cells = int(missing.sum()), rows * len(missing)
    return (
        f"{counted(rows, 'row')}, {counted(len(missing), 'column')}, "
        f"{counted(gaps, 'missing value')} ({format_percent(gaps / cells)})"
    )


def _opening(title: str, result: "Result[Any]") -> Iterator[Block]:
    problem = result._core.problem
    yield Heading(f"{title}: {_amounts(problem.rows, problem.rows - problem.observed_counts)}")
    if result.n < problem.rows:
        yield _fact("Rows", f"{result.n:,} inform the fit; the others have nothing observed.")
    yield _fact("Mechanism", sentences.describe_mechanism(result.mechanism, result.types))
    yield _fact("Types", sentences.describe_types(result))


def _closing(result: "Result[Any]") -> Iterator[Block]:
    yield Paragraph("n: rows observed. fmi: fraction of missing information.")
    if len(selection := result.selection):
        yield Heading("Selection, with 95% intervals")
        yield selection.rename_axis(None)
        yield Paragraph(f"{_SHIFT} rho: Heckman's correlation of the two equations' errors.")
    if len(bounds := result.bounds):
        yield Heading("Worst cases for the sample's mean, whatever the missing values are")
        yield bounds.rename_axis(None)
