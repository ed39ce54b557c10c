"""Lay a model out in the arrays that the kernels read."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_missing.factored import trees
from bayes_missing.factored.gibbs import arrays, dispatch
from bayes_missing.factored.gibbs.program import Program, compile_trees
from bayes_missing.factored.model import FactoredModel
from bayes_missing.factored.parts import ChainEquation
from bayes_missing.table.expressions import Column

START_VARIANCE = 0.25  # of a random effect


def _joined(parts: Iterable[Iterable[float]], dtype: type = np.int64) -> np.ndarray:
    return np.concatenate([[], *map(np.ravel, parts)]).astype(dtype)  # type: ignore[arg-type]


def _firsts(sizes: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *sizes], dtype=np.int64)


class SweepArrays(NamedTuple):
    """The arguments of `chain.advance` that all chains share, in its order."""

    recording: arrays.Recording
    program: Program
    equations: arrays.Equations
    rows: arrays.EquationRows
    gaps: arrays.UnknownCells
    blocks: arrays.EffectBlocks | None
    has_unsummed: bool | None
    has_latent: bool | None


class GibbsLayout:
    def __init__(
        self, model: FactoredModel, *, draws_cells: bool = True, unknown: np.ndarray | None = None
    ) -> None:
        """`unknown` marks the cells to draw, in the place of the model's own."""
        self.model, self.draws_cells = model, draws_cells
        is_unknown = np.isnan(model.values) | model.is_hidden if unknown is None else unknown
        self.order = np.lexsort([*~is_unknown, ~is_unknown.any(axis=0)])
        self.position = np.argsort(self.order)  # of each of the table's rows
        self.is_unknown = is_unknown[:, self.order]
        self.of_row = np.array([level.of_row[self.order] for level in model.levels])
        self.degrees = np.zeros((len(is_unknown), len(model.features)))  # (variable, feature)
        self.slope, self.slope_program = self.degrees.copy(), np.full(self.degrees.shape, -1)
        programs = [feature.tree for feature in model.features]
        for f, feature in enumerate(model.features):
            for j in trees.positions_in(feature.tree):
                self.degrees[j, f] = trees.degree(feature.tree, j)
                slope = trees.slope(feature.tree, j) if self.degrees[j, f] == 1 else 0.0
                if isinstance(slope, float):
                    self.slope[j, f] = slope
                else:
                    self.slope_program[j, f] = len(programs)
                    programs.append(slope)
        self.program = compile_trees(programs)
        self.precisions = [equation.prior_precision for equation in model.equations]
        self.effects = [(e, block) for e, eq in enumerate(model.equations) for block in eq.effects]

    @cached_property
    def equations(self) -> arrays.Equations:
        equations = self.model.equations
        feature_of = {feature.tree: f for f, feature in enumerate(self.model.features)}
        free = [np.divmod(eq.free, len(eq.features)) for eq in equations]
        return arrays.Equations(
            family=np.array(
                [dispatch.LINKED.get(eq.family, dispatch.CALLED_BACK) for eq in equations]
            ),
            is_count=np.array([eq.family.support == "count" for eq in equations]),
            is_conjugate=np.array([eq.is_normal and not eq.effects for eq in equations]),
            has_unit_sd=np.array([eq.has_unit_sd for eq in equations]),
            level=np.array([eq.level for eq in equations]),
            response=np.array([eq.response for eq in equations]),
            response_feature=np.array(
                [feature_of.get(Column(eq.response), -1) for eq in equations]
            ),
            features=_joined(eq.features for eq in equations),
            first_feature=_firsts(len(eq.features) for eq in equations),
            first_output=_firsts(len(eq.fixed) for eq in equations),
            free=_joined(
                np.c_[outputs, np.array(eq.features)[places]]
                for eq, (outputs, places) in zip(equations, free, strict=True)
            ).reshape(-1, 2),
            first_free=_firsts(len(eq.free) for eq in equations),
            prior_precision=_joined(
                (
                    precision[np.ix_(eq.free, eq.free)]
                    for eq, precision in zip(equations, self.precisions, strict=True)
                ),
                float,
            ),
            first_entry=_firsts(len(eq.free) ** 2 for eq in equations),
            rank=np.array([eq.basis.shape[1] for eq in equations]),
            taper=np.array([eq.taper for eq in equations]),
            knots=_joined((eq.knots for eq in equations), float),
            first_knot=_firsts(eq.knots.size for eq in equations),
        )

    @cached_property
    def rows(self) -> arrays.EquationRows:
        model, equations = self.model, self.equations
        incomplete = int(self.is_unknown.any(axis=0).sum())
        is_counted = np.zeros(self.of_row.shape, bool)
        has_weight = model.problem.is_counted[self.order]
        for marks, level, of_row in zip(is_counted, model.levels, self.of_row, strict=True):
            marks[level._replace(of_row=of_row).first_among(has_weight)] = True
        in_gram = np.zeros((len(is_counted), len(model.features)), bool)
        for e in np.flatnonzero(equations.is_conjugate):
            equation = model.equations[e]
            in_gram[equation.level, [*equation.features, equations.response_feature[e]]] = True
        complete = model.design(model.values[:, self.order[incomplete:]])
        grams = [(complete * marks) @ complete.T for marks in is_counted[:, incomplete:]]
        return arrays.EquationRows(
            incomplete, is_counted, is_counted.sum(axis=1), in_gram, np.array(grams)
        )

    @cached_property
    def gaps(self) -> arrays.UnknownCells:
        model, count = self.model, len(self.is_unknown)
        equation_of = [model.equation_of.get(j, -1) for j in range(count)]
        edges = [model.bounds[j].edges if j in model.bounds else () for j in range(count)]
        first_edge = _firsts(map(len, edges))
        rows, sizes, lower = [], [], []
        for j, level in enumerate(model.level_of):
            # A random effect, or a category that is cut from a latent value, has no equation.
            unknown = np.flatnonzero(self.is_unknown[j] & (equation_of[j] >= 0) & self.draws_cells)
            cluster = self.of_row[level, unknown] if level else unknown
            _, leading, size = np.unique(cluster, return_index=True, return_counts=True)
            bins = np.full(len(size), -1)
            if j in model.bounds:
                bins = model.bounds[j].lower[self.order[unknown[leading]]]
            rows.append(unknown[np.argsort(cluster, kind="stable")])
            sizes.append(size)
            lower.append(np.where(bins < 0, -1, first_edge[j] + bins))

        indicated = np.full(self.degrees.shape, -1)
        for j, f in zip(*map(np.ndarray.tolist, self.degrees.nonzero()), strict=True):
            if len(codes := trees.codes_in(model.features[f].tree, j)) == 1:
                indicated[j, f] = codes.pop()
        role = np.array([[self._role(j, eq) for eq in model.equations] for j in range(count)])
        # A category says little about one row's cell, but a cluster's cell has many rows.
        is_sharp = np.array([eq.family.support != "categories" for eq in model.equations])
        is_sharp = is_sharp | np.array(model.level_of, bool)[:, None]
        cut_column = {variable.latent: variable.position for variable in model.variables}
        means = [j in model.cluster_means.values() and equation_of[j] >= 0 for j in range(count)]
        return arrays.UnknownCells(
            rows=_joined(rows, np.uint64),  # unsigned, so that indexing is quick
            first_row=np.cumsum(np.r_[0, _joined(sizes)]),
            first_cell=_firsts(map(len, sizes)),
            lower_edge=_joined(lower),
            first_edge=first_edge,
            free_edges=np.array(
                [e >= 0 and model.equations[e].free_thresholds for e in equation_of], np.int64
            ),
            cut_column=np.array([cut_column.get(j, -1) for j in range(count)]),
            is_cluster_mean=np.array(means),
            categories=_joined(
                [[len(v.levels) for v in model.variables], [0] * (count - len(model.variables))]
            ),
            own_equation=np.array(equation_of),
            enters=self.degrees > 0,
            indicated=indicated,
            slope=self.slope,
            slope_program=self.slope_program,
            role=role,
            walks=((role == arrays.GENERAL) & is_sharp).any(axis=1),
        )

    def _role(self, j: int, equation: ChainEquation) -> int:
        model, degrees = self.model, self.degrees[:, equation.features]
        if equation.response == j:
            return arrays.GAUSSIAN if equation.is_normal else arrays.OWN_DISCRETE
        if not degrees[j].any():
            return arrays.UNRELATED
        if j < len(model.variables) and model.variables[j].levels:
            is_simple = np.count_nonzero(degrees[:, degrees[j] > 0].any(axis=1)) == 1
        else:  # the proposal of any other family comes from its own equation alone
            is_normal = j in model.equation_of and model.equations[model.equation_of[j]].is_normal
            is_simple = is_normal and degrees[j].max() == 1
        return arrays.GAUSSIAN if is_simple and equation.is_normal else arrays.GENERAL

    @cached_property
    def sweep_arrays(self) -> SweepArrays:
        has_unsummed = any(not self.is_summed(e) for e, _ in self.effects)
        has_latent = bool(self.gaps.is_cluster_mean.any() or self.gaps.cut_column.max() >= 0)
        return SweepArrays(
            self.recording,
            self.program,
            self.equations,
            self.rows,
            self.gaps,
            self.blocks,
            has_unsummed or None,
            has_latent or None,
        )

    @cached_property
    def blocks(self) -> arrays.EffectBlocks | None:
        if not self.effects:
            return None
        model, blocks = self.model, [block for _, block in self.effects]
        clusters = np.array([model.levels[block.level].count for block in blocks])
        sizes = np.array([len(block.terms) for block in blocks])
        ranks = self.equations.rank[[e for e, _ in self.effects]]
        loading = np.zeros((len(blocks), max(len(block.loading) for block in blocks)))
        reads = np.zeros((len(model.equations),) * 2, bool)
        parents = []
        for b, (e, block) in enumerate(self.effects):
            loading[b, : len(block.loading)] = block.loading
            reads[e] |= [block.products[0] in equation.terms for equation in model.equations]
            larger = (
                other
                for other, (equation, outer) in enumerate(self.effects)
                if (equation, outer.level) == (e, block.level + 1)
                and np.array_equal(outer.loading, block.loading)
            )
            parents.append(next(larger, -1))
        numbers = sizes * clusters, sizes**2, sizes**2 * clusters, ranks * sizes * clusters
        is_summed = [
            eq.is_normal and len(eq.effects) == 1 and not reads[e].any()
            for e, eq in enumerate(model.equations)
        ]
        sums, written, ends = zip(
            *(
                self._sums(equation) if is_summed[e] else (np.empty(0), np.empty(0), [0] * 4)
                for e, equation in enumerate(model.equations)
            ),
            strict=True,
        )
        return arrays.EffectBlocks(
            first_block=_firsts(len(equation.effects) for equation in model.equations),
            of_row=self.of_row.astype(np.uint64),
            level=np.array([block.level for block in blocks]),
            clusters=clusters,
            parent=np.array(parents),
            loading=loading,
            terms=_joined(block.terms for block in blocks),
            variables=_joined(block.variables for block in blocks),
            products=_joined(block.products for block in blocks),
            first_term=_firsts(sizes),
            first_number=np.array([_firsts(part) for part in numbers]),
            reads=reads,
            sums=_joined(sums, float),
            first_sum=_firsts(part.size for part in sums),
            written=_joined(written, np.uint64),
            first_written=_firsts(map(len, written)),
            ends=np.array(ends),
        )

    def _sums(self, equation: ChainEquation) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Give one equation's `sums`, `written` and `ends`."""
        model, (block,) = self.model, equation.effects
        used = {j for f in equation.features for j in trees.positions_in(model.features[f].tree)}
        changes = self.is_unknown[list({*used, equation.response} - {*block.variables})].any(axis=0)
        is_counted = self.rows.is_counted[equation.level]
        rows = self.order[~changes & is_counted]
        values, clusters = model.values[:, rows], model.levels[block.level]
        offsets = slice(len(equation.terms), -len(block.terms))
        known = model.design(values, [*block.terms, *equation.terms, *equation.features[offsets]])
        size = len(block.terms) + len(equation.terms)
        target = values[equation.response] - equation.fixed[0, offsets] @ known[size:]
        columns, of_row = np.vstack([known[:size], target]), clusters.of_row[rows]
        by_cluster = [
            [
                np.bincount(of_row, column * term, clusters.count)
                for term in known[: len(block.terms)]
            ]
            for column in columns
        ]
        sums = np.hstack([np.reshape(by_cluster, (size + 1, -1)), columns @ columns.T])
        recorded = self.position[clusters.first_rows]
        is_idle = is_counted & self._tells_nothing(equation)
        parts = changes & is_counted & ~is_idle, is_idle, changes & ~is_counted
        written = np.r_[*map(np.flatnonzero, parts), recorded[~changes[recorded]]]
        span = int(np.flatnonzero(changes).max(initial=-1)) + 1
        return sums, written, [*np.sum(parts, axis=1).cumsum(), span]

    def _tells_nothing(self, equation: ChainEquation) -> np.ndarray:
        """Mark the rows whose response is missing, if no other equation reads it."""
        j = equation.response
        is_read = np.count_nonzero(self.gaps.role[j]) > 1
        is_missing = self.is_unknown[j] & ~self.model.is_hidden[j, self.order]
        return is_missing & (self.draws_cells and not (is_read or equation.level))

    def is_summed(self, e: int) -> bool:
        return self.blocks is not None and self.blocks.first_sum[e + 1] > self.blocks.first_sum[e]

    @cached_property
    def _starts(self) -> list[np.ndarray]:
        """The coefficients, residual SDs, edges and covariances, in the order of `parameters`."""
        model, first = self.model, self.equations.first_output
        coef = np.zeros((first[-1], len(model.features)))
        for e, equation in enumerate(model.equations):
            coef[first[e] : first[e + 1], equation.features] = equation.fixed
        edges = _joined((model.bounds[j].edges for j in sorted(model.bounds)), float)
        cov = _joined((START_VARIANCE * np.eye(len(b.terms)) for _, b in self.effects), float)
        return [coef.ravel(), np.ones(len(model.equations)), edges, cov]

    @cached_property
    def recording(self) -> arrays.Recording:
        model, width = self.model, len(self.model.features)
        _, first_sigma, first_edge, first_cov, _ = _firsts(map(len, self._starts))
        draw, thresholds = [], []
        for e, equation in enumerate(model.equations):
            outputs, places = np.divmod(equation.kept, len(equation.features))
            outputs += self.equations.first_output[e]
            cuts = self.gaps.first_edge[equation.response] + 1 + np.arange(len(equation.thresholds))
            draw.append(outputs * width + np.array(equation.features)[places])
            draw += [[first_sigma + e] * equation.is_normal, first_edge + cuts]
            thresholds.append(cuts)
            for size in (len(block.terms) for block in equation.effects):
                draw.append(first_cov + np.flatnonzero(np.tri(size)))
                first_cov += size**2
        cells = (j * len(self.order) + self.position[i] for j, i in (model.gaps, model.hidden))
        return arrays.Recording(_joined(draw), _joined(cells), _joined(thresholds))

    def state(self, values: np.ndarray, callback: dispatch.Callback) -> arrays.GibbsState:
        """Start a chain from a completed table, in the table's order."""
        values = np.ascontiguousarray(values[:, self.order])
        for _, block in self.effects:
            values[block.variables] = 0.0
        features = np.nan_to_num(self.model.design(values), posinf=0, neginf=0)
        parameters = np.concatenate(self._starts)
        coef, sigma, edges, cov = np.split(parameters, _firsts(map(len, self._starts))[1:-1])
        coef, entries = coef.reshape(-1, len(features)), len(self.equations.prior_precision)
        numbers = self.blocks.first_number[:, -1] if self.blocks else [0] * 4
        return arrays.GibbsState(
            values=values,
            features=features,
            eta=coef @ features,
            parameters=parameters,
            coef=coef,
            sigma=sigma,
            edges=edges,
            cov=cov,
            effects=np.zeros(numbers[0]),
            root=np.zeros(entries),
            information=np.zeros(entries if self.blocks else 0),
            cluster_information=np.zeros(numbers[2]),
            cross=np.zeros(numbers[3]),
            step=np.ones(len(sigma) + len(self.effects)),
            callback=callback,
        )
