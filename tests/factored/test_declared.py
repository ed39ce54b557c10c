"""The compiled sampler has the posterior of the PyMC model, with every kind of hidden variable."""

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.declare import declare_factored
from bayes_missing.factored.preparation import prepare_factored
from bayes_missing.factored.sampling import sample
from bayes_missing.preparation.specify import specify
from testing.montecarlo import assert_same_distribution
from testing.regressions import PARTIES, two_level

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def table():
    rng = np.random.default_rng(1)
    data = two_level(rng, 24, 5).assign(district=lambda d: d.school // 3)
    data["grade"] = np.digitize(data.x + rng.normal(size=120), [-1, 0, 0.7, 1.5])
    data["pay"], data["party"] = data.context.clip(-0.8), rng.choice(PARTIES, 120)
    data["size"] = data.groupby("school").y.transform("mean") + rng.normal(size=24)[data.school]
    for column in ("x", "y", "grade"):
        data[column] = data[column].mask(rng.random(120) < 0.15)
    return data.assign(w=data.w.mask(data.school < 4))


MODELS = {
    "logit": {"columns": [], "outcome": bm.Outcome("passed ~ x + (1 + x | school)", "logit")},
    "intervals": {
        "columns": ["party", "grade", "pay", "passed"],
        "types": {"party": bm.Nominal(), "grade": bm.Ordinal(), "pay": bm.Censored(lower=-0.8)},
        "mechanism": bm.Selection("grade", -0.5, predictors=["pay"]),
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_is_that_of_nuts_in_pymc(name):
    model = build_factored(prepare_factored(table(), specify(**MODELS[name])))
    ours, theirs = (
        sample(model, bm.Sampler(draws, 2, method=method), np.random.SeedSequence(1))
        for draws, method in ((4000, "auto"), (1000, "pymc"))
    )
    is_drawn = np.concatenate([equation.is_drawn for equation in model.equations])
    for k in np.flatnonzero(is_drawn):
        # A variance has a long tail, which this bounds.
        assert_same_distribution(*(np.arcsinh(run.parameters[..., k]) for run in (ours, theirs)))
    assert ours.cells.shape[-1] == theirs.cells.shape[-1]


def test_three_levels_have_the_likelihood_of_the_declared_model():
    """NUTS needs minutes for these funnels. calibration/chain_ranks.py checks their sampler."""
    outcome = "y ~ within(x) + between(x) + w + (1 | district) + (1 + within(x) | school)"
    model = build_factored(prepare_factored(table(), specify(["size"], outcome=outcome)))
    declared, rng, excess = declare_factored(model), np.random.default_rng(1), []
    terms = [declared[f"equation_{k}"] for k in range(len(model.equations))]
    outputs = declared.replace_rvs_by_values([declared["parameters"], declared["missing"], *terms])
    evaluate = declared.compile_fn(outputs, inputs=declared.value_vars, mode="FAST_COMPILE")
    shapes = declared.eval_rv_shapes()
    for _ in range(2):
        point = {each.name: rng.normal(size=shapes[each.name]) for each in declared.value_vars}
        draw, cells, *theirs = evaluate(point)
        ours = []
        for k, equation in enumerate(model.equations):
            rows = model.levels[equation.level].first_rows
            density = model.log_density(k, draw, model.completed(cells))[rows]
            ours.append((density - np.log(model.unpacked(k, draw)[1])).sum())
        excess.append(np.array(theirs) - ours)
    assert excess[0] == pytest.approx(excess[1])  # each leaves out only a constant
