"""Incomplete predictors that a linear, normal regression would impute wrongly."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import integrate, stats

import bayes_missing as bm
from bayes_missing import families
from bayes_missing.factored import knots, shapes
from bayes_missing.factored.building import build_factored
from bayes_missing.factored.preparation import prepare_factored
from bayes_missing.families import sinh_arcsinh
from bayes_missing.preparation.specify import specify
from testing.montecarlo import assert_recovers, assert_same_posterior
from testing.outcomes import missing_given, moderated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PARAMETERS = np.array([[0.2], [0.1], [0.3], [-0.2]])
SHORT = bm.Sampler(200, 2)


def with_gaps(shape, rows=500, seed=1):
    rng = np.random.default_rng(seed)
    return missing_given(rng, moderated(rng, rows, shape=shape), "x")


def equation_of_x(table):
    return build_factored(prepare_factored(table, specify(outcome="y ~ x * z"))).equations[0]


def density_and_score(values, line, parameters=PARAMETERS):
    return sinh_arcsinh.density_and_score(values, np.tile(parameters, len(values)), line)


@pytest.fixture(scope="module", params=["long tail", "counts", "both ends", "a pile within"])
def column(request):
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    return {
        "long tail": np.exp(x),
        "counts": rng.poisson(np.exp(0.7 * x)) * 1.0,
        "both ends": x.clip(-1, 0.5),
        "a pile within": np.where(abs(x) < 0.3, 0, x),
    }[request.param]


LINES = {
    "scores": knots.normal_scores,
    "rounded": lambda seen: knots.rounded(knots.straight(), seen),
    "limits": lambda seen: knots.rounded(knots.straight(), seen, [seen.min(), seen.max()]),
}


@pytest.mark.parametrize("kind", LINES)
def test_the_draws_follow_the_density_which_adds_up_to_one(column, kind):
    line, piles = LINES[kind](column), knots.piles(column)
    assert (np.diff(line) >= 0).all()
    assert np.isfinite(density_and_score(column, line)[0]).all()
    draws = sinh_arcsinh.draw(np.tile(PARAMETERS, 20_000), line, np.random.default_rng(2))

    def below(limit):
        ends = np.unique(np.r_[line[0], np.linspace(-8, 8, 33)].clip(draws.min() - 3, limit))
        points = np.linspace(ends[:-1], ends[1:], 402)[1:-1]
        heights = np.exp(density_and_score(points.ravel(), line)[0]).reshape(points.shape)
        spread = integrate.trapezoid(heights, points, axis=0).sum() * 401 / 399
        return spread + np.exp(density_and_score(piles, line)[0])[piles <= limit].sum()

    assert below(draws.max()) == pytest.approx(1, abs=0.002)
    for limit in np.quantile(draws, [0.2, 0.5, 0.7], method="lower"):
        test = stats.binomtest(int((draws <= limit).sum()), len(draws), min(below(limit), 1))
        assert test.pvalue > 1e-4


@pytest.mark.parametrize("seed", range(40))
def test_a_rounded_line_rises_and_holds_every_pile(seed):
    rng = np.random.default_rng(seed)
    seen = rng.choice(rng.lognormal(0, rng.uniform(0.2, 3), 5), 100)
    seen[: rng.choice([0, 50])] *= rng.lognormal()
    for smooth in (knots.straight(), knots.log_scores(seen, 0.0)):
        line = knots.rounded(smooth, seen)
        assert (np.diff(line) >= 0).all()
        assert all(sinh_arcsinh.is_piled(value, line) for value in knots.piles(seen))


def test_the_score_is_the_gradient(column):
    line = knots.normal_scores(column)
    for score, step in zip(density_and_score(column, line)[1], 1e-6 * np.eye(4), strict=True):
        ahead, behind = (
            density_and_score(column, line, PARAMETERS + each[:, None])[0] for each in (step, -step)
        )
        np.testing.assert_allclose(score, (ahead - behind) / 2e-6, atol=1e-5, rtol=1e-5)


def test_only_a_shape_that_matters_leaves_the_normal_regression():
    plain = equation_of_x(with_gaps("normal"))
    assert (plain.family, len(plain.features)) == (families.NORMAL, 2)
    assert equation_of_x(with_gaps("lognormal")).family == families.SINH_ARCSINH
    assert len(equation_of_x(with_gaps("curved")).features) == 3
    nearly_whole = moderated(np.random.default_rng(1), 500, shape="lognormal")
    nearly_whole.loc[:2, "x"] = np.nan
    assert equation_of_x(nearly_whole).family == families.NORMAL


def test_a_rating_mostly_keeps_to_its_scale_though_its_residuals_look_normal(monkeypatch):
    def share_shaped():
        found = (equation_of_x(with_gaps("five points", seed=seed)) for seed in range(20))
        return np.mean([equation.family == families.SINH_ARCSINH for equation in found])

    shaped = share_shaped()
    monkeypatch.setattr(shapes, "END_PILE", 0.0)
    assert share_shaped() < 0.5 < shaped


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["lognormal", "45% zeros", "curved"])
def test_the_interaction_is_that_of_the_complete_table(shape, monkeypatch):
    rng = np.random.default_rng(1)
    whole = moderated(rng, 8000, shape=shape)
    table, product = missing_given(rng, whole, "x"), bm.Coef("y ~ x * z", "x:z")
    arguments = {"outcome": "y ~ x * z", "sampler": bm.Sampler(100, 2), "seed": 1}
    arguments["robust"] = False  # or the correction would mend the normal model too
    fit = bm.fit(table, **arguments)
    monkeypatch.setattr(shapes, "NOTABLE_BIAS", np.inf)
    monkeypatch.setattr(shapes, "LEAST_MOVE", np.inf)
    if_normal = bm.fit(table, **arguments).draws(product).mean()
    truth = smf.ols("y ~ x * z", whole).fit().params["x:z"]
    assert_recovers(fit.draws(product), truth, naive=if_normal)
    assert not fit.check().loc["x", ["far_from_normal", "curved"]].any()


@pytest.mark.parametrize("errors", ["narrow", "skewed"])
def test_a_rounded_predictor_is_extrapolated_behind_a_cut_off(errors):
    rng = np.random.default_rng(0)
    z = rng.normal(size=400)
    x = 10 + (
        z + 0.3 * rng.normal(size=400) if errors == "narrow" else 2 * z + rng.gamma(1, 1, 400)
    )
    x = x.round()
    table = pd.DataFrame({"y": 0.2 * x + rng.normal(size=400), "x": x, "z": z})
    fit = bm.fit(table.assign(x=table.x.mask(z > 0)), outcome="y ~ x + z", sampler=SHORT, seed=1)
    assert (fit.chain[0].family == families.SINH_ARCSINH) == (errors == "skewed")
    draws = fit.draws(bm.Mean("x"))
    assert abs(draws.mean() - x.mean()) < 3 * draws.std()
    assert fit.missing()["mean"].max() > x[z < 0].max() + 1


def test_a_very_long_tail_is_named():
    table = with_gaps("lognormal")
    fit = bm.fit(table.assign(x=table.x**2), outcome="y ~ x * z", sampler=SHORT, seed=1)
    assert "long_tail" in [note.code for note in fit.warnings]
    fit = bm.fit(with_gaps("bounded"), outcome="y ~ x * z", sampler=SHORT, seed=1)
    assert "long_tail" not in [note.code for note in fit.warnings]


def test_piles_are_imputed_as_they_were_observed(tmp_path):
    table = with_gaps("45% zeros").assign(x=lambda rows: rows.x + 1 / 3)
    fit = bm.fit(table, outcome="y ~ x * z", sampler=SHORT, seed=1)
    assert "x (sinh-arcsinh" in " ".join(repr(fit).split())
    tables = fit.impute(20, method="model")
    imputed = np.concatenate([each.x[table.x.isna()] for each in tables])
    assert imputed.min() == 1 / 3
    assert 0.15 < (imputed == 1 / 3).mean() < 0.45  # the gaps have high outcomes
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.regress().equals(fit.regress())
    assert loaded.impute(20, method="model")[0].equals(tables[0])


def test_a_shift_moves_a_skewed_predictor_past_its_floor():
    table, arguments = with_gaps("45% zeros"), {"outcome": "y ~ x * z", "sampler": SHORT, "seed": 1}
    at_mar = bm.fit(table, **arguments)
    shifted = bm.fit(table, mechanism=bm.Shift("x", -1), **arguments)
    moved = shifted.draws(bm.Mean("x")).mean() - at_mar.draws(bm.Mean("x")).mean()
    assert moved == pytest.approx(-table.x.isna().mean(), abs=0.01)


@pytest.mark.slow
def test_pymc_samples_the_same_posterior():
    table, arguments = with_gaps("lognormal", 200), {"outcome": "y ~ x * z", "robust": False}
    assert equation_of_x(table).knots.shape[1] > 8
    ours = bm.fit(table, seed=1, **arguments)
    theirs = bm.fit(table, sampler=bm.Sampler(1000, 1, "pymc"), seed=1, **arguments)
    assert_same_posterior(ours.idata.posterior, theirs.idata.posterior, ["coef"])
