"""Fit the proposals of the equations that are not conjugate to the posterior's curvature."""

import numpy as np

from bayes_missing.factored.gibbs.arrays import GibbsState
from bayes_missing.factored.gibbs.layout import GibbsLayout
from bayes_missing.ml.newton import find_mode, information

LARGEST_VARIANCE = 1e6  # of a random effect, up to which the joint step's precision is positive


def go_to_mode(layout: GibbsLayout, e: int, state: GibbsState, is_start: bool) -> None:
    """Move the coefficients to their mode given all else, and take the curvature there."""
    equation, places = layout.model.equations[e], layout.equations
    outputs, counted = (
        slice(*places.first_output[e : e + 2]),
        layout.rows.is_counted[equation.level],
    )
    response, design = state.values[equation.response], state.features[equation.features]
    start = state.coef[outputs, equation.features]
    if is_start:
        start[0, 0] += equation.family.intercept(response[counted]) - (start[0] @ design).mean()
    mode = find_mode(
        equation.family,
        response[counted],
        design[:, counted],
        start,
        equation.basis,
        layout.precisions[e],
        equation.knots,
    )
    root = equation.basis[equation.free]
    if not equation.effects:
        root = root @ np.linalg.inv(np.linalg.cholesky(mode.information)).T
    state.root[places.first_entry[e] :][: root.size] = root.ravel()
    state.coef[outputs, equation.features] = mode.coef
    state.eta[outputs] = mode.coef @ design


def learn_information(layout: GibbsLayout, e: int, state: GibbsState, share: float) -> None:
    """Give the present state that `share` in the information of an equation with random effects."""
    equation, places, blocks = layout.model.equations[e], layout.equations, layout.blocks
    assert blocks is not None
    counted, rank = layout.rows.is_counted[equation.level], equation.basis.shape[1]
    response, features = state.values[equation.response, counted], state.features[:, counted]
    eta = np.ascontiguousarray(state.eta[slice(*places.first_output[e : e + 2]), counted])
    family, design = equation.family, features[equation.features]
    whole = (
        equation.basis.T
        @ information(family, response, design, eta, equation.knots)
        @ equation.basis
    )

    def blend(target: np.ndarray, first: int, new: np.ndarray) -> None:
        target[first : first + new.size] += share * (new.ravel() - target[first : first + new.size])

    for b, block in enumerate(equation.effects, blocks.first_block[e]):
        by_output = zip(
            block.loading, family.information(response, eta, equation.knots), strict=True
        )
        weights = np.asarray(sum(loading * part for loading, part in by_output))
        of_row, terms = layout.of_row[block.level, counted], features[block.terms]

        def sums(parts: np.ndarray, b: int = b, of_row: np.ndarray = of_row) -> np.ndarray:
            """From (..., row) to (..., cluster)."""
            found = [
                np.bincount(of_row, part, blocks.clusters[b])
                for part in parts.reshape(-1, len(of_row))
            ]
            return np.reshape(found, (*parts.shape[:-1], -1))

        inner = sums(terms[:, None] * terms * (block.loading @ weights).clip(0))
        cross = np.array([sums(terms * (weight * row)) for weight in weights for row in design])
        cross = np.tensordot(equation.basis, cross, (0, 0))
        blend(state.cluster_information, blocks.first_number[2, b], inner)
        blend(state.cross, blocks.first_number[3, b], cross)
        # Where a likelihood is not concave, the effects could seem to take more than there is.
        taken = np.linalg.solve(inner.T + np.eye(len(terms)) / LARGEST_VARIANCE, cross.T)
        left = whole - cross.T.reshape(-1, rank).T @ taken.reshape(-1, rank)
        values, vectors = np.linalg.eigh(left)
        whole -= (vectors * values.clip(max=0)) @ vectors.T
    blend(state.information, places.first_entry[e], whole)
