"""The compiled updates of missing cells against the density that is declared in PyMC."""

import numpy as np
import pytest
from scipy.special import softmax

import bayes_missing as bm
from bayes_missing import families
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.declare import declare_factored
from bayes_missing.factored.gibbs.cells import update_cells
from bayes_missing.factored.gibbs.sampler import Gibbs
from bayes_missing.factored.preparation import prepare_factored
from bayes_missing.preparation.specify import specify
from testing.montecarlo import assert_mean
from testing.outcomes import REGIONS, moderated


def declared_at(model, draw):
    """The model in PyMC, its log density, and the parameters of one draw as it names them."""
    declared, point = declare_factored(model), {}
    for k, equation in enumerate(model.equations):
        coef, sigma = model.unpacked(k, draw)
        point[f"theta_{k}"] = np.linalg.lstsq(equation.basis, (coef - equation.fixed).ravel())[0]
        if equation.family == families.NORMAL:
            point[f"sigma_{k}_log__"] = np.log(sigma)
    return declared, declared.compile_logp(mode="FAST_COMPILE"), point


@pytest.mark.slow
def test_a_piled_column_has_the_density_of_the_declared_model():
    rng = np.random.default_rng(2)
    table = moderated(rng, 90, shape="45% zeros")
    table.loc[:19, "x"] = np.nan
    model = build_factored(prepare_factored(table, specify(outcome="y ~ x * z")))
    own = model.equations[0]
    assert own.family == families.SINH_ARCSINH
    gibbs = Gibbs(model, [np.random.SeedSequence(1)])
    draw = gibbs.sample(1, 1, 1)[0][0, 0]
    state = gibbs.chains[0].state
    _, density, point = declared_at(model, draw)

    # The first gap, on a grid of its scores.
    scores = np.linspace(-6, 6, 241)
    chance = softmax([density(point | {"missing_1": np.r_[u, np.zeros(19)]}) for u in scores])
    grid = np.interp(scores, *own.knots[::-1])
    draws = np.empty((1, 4000))
    for k in range(draws.size):
        update_cells(1, *gibbs.arrays[1:5], state, rng)
        draws[0, k] = state.values.flat[gibbs.layout.recording.cells][0]
    assert_mean(draws, chance @ grid)
    assert_mean(draws**2, chance @ grid**2)

    # The observed rows' share of a change in the parameters.
    seen = ~np.isnan(model.values[1])
    design = model.design(model.values[:, seen], own.features)

    def heights(theta):
        coef = (own.basis @ theta).reshape(own.fixed.shape)
        eta = coef @ design
        rows = own.family.density_and_score(model.values[1, seen], eta, own.knots)[0]
        gaps = coef @ model.design(model.values[:, ~seen], own.features)
        latent = own.family.density_and_score(np.zeros(20), gaps, np.array([[-1.0, 1.0]] * 2))[0]
        declared = density(point | {"theta_0": theta, "missing_1": np.zeros(20)})
        return np.array([rows.sum() + latent.sum() - theta @ theta / 2, declared])

    ours, theirs = heights(point["theta_0"]) - heights(0.9 * point["theta_0"])
    assert ours == pytest.approx(theirs)


@pytest.mark.slow
def test_each_kind_of_cell_has_the_conditional_of_the_declared_model():
    rng = np.random.default_rng(1)
    table = moderated(rng, 80, "poisson").assign(region=rng.choice(REGIONS[:3], 80))
    table["grade"] = np.digitize(table.y + rng.normal(size=80), [0.5, 1.5])
    table["sex"] = (table.x + rng.normal(size=80) > 0) * 1
    table["proxy"] = table.y + rng.normal(size=80)
    table = table.mask(np.eye(*table.shape, dtype=bool))  # one gap in each column
    spec = specify(
        outcome=bm.Outcome("y ~ x * z + I(x**2) + region + sex", "poisson"),
        types={"grade": bm.Ordinal()},
        mechanism=bm.Selection("x", 0.5, predictors=["proxy"]),
    )
    model = build_factored(prepare_factored(table, spec))
    gibbs = Gibbs(model, [np.random.SeedSequence(1)])
    draw = gibbs.sample(1, 1, 1)[0][0, 0]
    state = gibbs.chains[0].state

    declared, density, point = declared_at(model, draw)
    dtypes = {each.name: each.dtype for each in declared.value_vars}

    def density_at(cells):
        named = {f"missing_{j}": np.array([x], dtypes[f"missing_{j}"]) for j, x in enumerate(cells)}
        return density(point | named)

    for j, variable in enumerate(model.variables):
        is_continuous = variable.family == families.NORMAL
        grid = np.linspace(-4, 4, 33) if is_continuous else np.arange(len(variable.levels) or 12)
        cells = state.values.flat[gibbs.layout.recording.cells]
        chance = softmax([density_at(np.r_[cells[:j], x, cells[j + 1 :]]) for x in grid])
        draws = np.empty((1, 3000))
        for k in range(draws.size):
            update_cells(j, *gibbs.arrays[1:5], state, rng)
            draws[0, k] = state.values.flat[gibbs.layout.recording.cells][j]
        assert_mean(draws, chance @ grid)
        assert_mean(draws**2, chance @ grid**2)
