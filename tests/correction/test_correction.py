"""The doubly robust correction: its algebra, its gate, and that every output carries it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import bayes_missing as bm
from bayes_missing.correction import estimate
from bayes_missing.correction.odds import LogitTerms, gap_odds
from bayes_missing.factored.gap_steps import gap_steps
from bayes_missing.inference.companion import GivenCompanion
from calibration import misfit, real_populations
from testing.montecarlo import MCSES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ENDS, XY = ["lower", "upper"], ["x", "y"]
TARGETS = {"mean[y]": bm.Mean("y"), "sd[y]": bm.SD("y"), "corr[x, y]": bm.Corr("x", "y")}


@pytest.fixture(scope="module")
def full():
    rng = np.random.default_rng(1)
    table = misfit.curved(rng, 3000)
    roles = {"arm": rng.integers(2, size=3000), "school": rng.integers(60, size=3000)}
    return table.assign(z=table["y"] + rng.normal(size=3000), w=rng.uniform(1, 2, 3000), **roles)


@pytest.fixture(scope="module")
def table(full):
    return misfit.hidden(full, full["x"] - 1, np.random.default_rng(2))


@pytest.fixture(scope="module")
def fit(table):
    return bm.fit(table, XY, seed=1)


def correction_of(ml):
    return GivenCompanion.of(ml._core).correction.correction


def test_one_incomplete_column_gets_weighted_least_squares(table):
    ml, seen = bm.fiml(table, XY), table["y"].notna()
    found = correction_of(ml)
    weights = found.weighting.weights[np.argsort(found.chain.blocks.source), -1][seen]
    line = sm.WLS(table["y"][seen], sm.add_constant(table["x"][seen]), weights).fit()
    predicted = line.predict(sm.add_constant(table["x"]))
    sd = np.sqrt(predicted.var(ddof=0) + np.average(line.resid**2, weights=weights))
    corrected = ml.correction["corrected"]
    np.testing.assert_allclose(corrected[["mean[y]", "sd[y]"]], [predicted.mean(), sd], rtol=1e-4)
    slope = GivenCompanion.of(ml._core).corrected.ml.summarise(bm.Coef("y ~ x", "x"), 0.95)
    assert slope["se"] == pytest.approx(line.get_robustcov_results("HC3").bse[1], rel=0.02)


def test_the_slope_is_the_derivative_of_the_weighted_scores(table):
    scattered = table.assign(z=table["z"].mask(np.random.default_rng(3).random(3000) < 0.4))
    found = correction_of(bm.fiml(scattered, ["z", "y"], covariates="x"))
    chain, step = found.chain, 1e-6

    def total(whitener):
        return chain.expected(whitener).total_score(found.weighting)[*chain.entries]

    assert np.abs(total(found.whitener)).max() < 0.05
    for k, (j, m) in enumerate(zip(*chain.entries, strict=True)):
        moved = found.whitener.copy()
        moved[j] -= step * found.whitener[m]
        numerical = (total(found.whitener) - total(moved)) / step
        np.testing.assert_allclose(found.slope[:, k], numerical, atol=0.1)


def test_the_logit_finds_a_step_and_leaves_unrelated_gaps_alone():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(20_000, 2))
    chances = np.where(x[:, 1] > 0, 0.5, 0.1)
    gaps = 1.0 * (rng.random(len(x)) < chances)
    odds = gap_odds(LogitTerms.of(x), gaps, 1 - gaps)
    assert np.abs(odds / (1 + odds) - chances).mean() < 0.02
    thinned = gap_odds(LogitTerms.of(x), gaps, 1 - gaps, every=4)
    assert np.abs(thinned / (1 + thinned) - chances).mean() < 0.04
    assert (
        gap_odds(LogitTerms.of(x[np.argsort(x[:, 0])][:, :1]), *np.tile(np.eye(2), 10_000)) is None
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": "y", "covariates": "x"},
        {"group": "arm"},
        {"weights": "w", "cluster": "school", "group": "arm"},
        {"multilevel": "school"},
        {"mechanism": bm.Shift("y", 1)},
        {"mechanism": bm.Selection("y", -0.01)},
        {"columns": [*XY, "arm"], "types": {"arm": bm.Binary()}},
    ],
    ids=lambda options: "+".join(options),
)
def test_the_complete_tables_answer_is_recovered_and_saved(full, table, options, tmp_path):
    fit = bm.fit(table, seed=1, **{"columns": XY} | options)
    y = full["y"] + table["y"].isna() * isinstance(options.get("mechanism"), bm.Shift)
    found, moves = fit.estimates().loc["sd[y]"], fit.correction.loc["sd[y]"]
    assert found["lower"] < y.std() < found["upper"]
    assert abs(moves["corrected"] - y.std()) < abs(moves["model"] - y.std()) / 2
    assert moves["corrected"] == pytest.approx(found["estimate"])
    assert float(fit.idata.posterior["sd"].sel(feature="y").median()) == pytest.approx(
        found["estimate"]
    )
    ml = bm.fiml(table, **{"columns": XY} | options)
    assert abs(ml.correction.loc["sd[y]", "corrected"] - found["estimate"]) < found["se"] / 4
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.correction, fit.correction)
    pd.testing.assert_series_equal(loaded.estimate(bm.SD("y")), fit.estimate(bm.SD("y")))


def test_every_output_has_the_corrected_draws(fit):
    summary = fit.summary()
    for label, target in TARGETS.items():
        expected = summary.loc[label, ENDS].astype(float)
        np.testing.assert_allclose(fit.estimate(target)[ENDS], expected, rtol=1e-4)
        sweep = fit.sensitivity(bm.Shift("y", [0, 1]), target=target)
        np.testing.assert_allclose(sweep.table.loc[0, ENDS].astype(float), expected, rtol=1e-4)
    draws = fit.idata.posterior["sd"].sel(feature="y")
    assert float(draws.median()) == pytest.approx(fit.sd["y"])
    slope = fit.corr.loc["x", "y"] * fit.sd["y"] / fit.sd["x"]
    assert fit.regress("y ~ x").loc["x", "estimate"] == pytest.approx(slope, rel=0.005)


@pytest.mark.slow
def test_a_shift_that_fiml_cannot_report_is_corrected_too(fit, table):
    expected = fit.estimates().loc["sd[y]"]
    doubted = bm.fit(table, XY, mechanism=bm.Shift("y", bm.Normal(0, 0.01)), seed=1)
    binary = table.assign(arm=table["arm"].mask(np.arange(3000) % 5 == 0))
    options = {"types": {"arm": bm.Binary()}, "mechanism": bm.Shift("arm", 1), "seed": 1}
    for other in (doubted, bm.fit(binary, [*XY, "arm"], **options)):
        found = other.estimates().loc["sd[y]"]
        assert abs(found["estimate"] - expected["estimate"]) < expected["se"] / 4
        assert found["se"] == pytest.approx(expected["se"], rel=0.1)


def test_under_dropout_the_weights_are_the_products_of_each_waves():
    rng = np.random.default_rng(1)
    first, second = misfit.curved(rng, 20_000).to_numpy().T
    waves = pd.DataFrame({"a": first, "b": second, "c": second + rng.normal(size=20_000)})
    staying = expit(2 - waves[["a", "b"]].to_numpy()).cumprod(axis=1)
    is_seen = rng.random((20_000, 1)) < staying
    found = correction_of(bm.fiml(waves.where(np.c_[np.ones(20_000, bool), is_seen])))
    weights = found.weighting.weights[np.argsort(found.chain.blocks.source), -1]
    assert np.abs(np.log(weights * staying[:, 1])[is_seen[:, 1]]).mean() < 0.02


def test_the_models_own_answers_stay_within_reach(fit, table):
    plain = bm.fit(table, XY, robust=False, seed=1)
    np.testing.assert_allclose(fit.idata["joint"]["sd"], plain.idata.posterior["sd"])
    np.testing.assert_allclose(fit.correction["model"], plain.estimates()["estimate"])
    assert not plain.correction["in_se"].any()
    auto, exact = (bm.fiml(table, XY, robust=robust).estimates() for robust in ("auto", False))
    pd.testing.assert_series_equal(auto["estimate"], exact["estimate"])


def test_default_imputations_agree(fit):
    frames, reported = fit.impute(20), fit.estimates().loc[list(TARGETS)]
    pooled = np.mean([[t["y"].mean(), t["y"].std(), t["x"].corr(t["y"])] for t in frames], axis=0)
    assert (np.abs(pooled - reported["estimate"]) < reported["se"]).all()
    assert (fit.correction.loc[list(TARGETS), "in_se"] > 1.5).all()


def test_the_user_is_told_what_moved(fit, table, tmp_path):
    move = "sd[y] from {model:.4g} to {corrected:.4g}"
    assert move.format(**fit.correction.loc["sd[y]"]) in " ".join(str(fit).split())
    assert "doubly robust" in fit.report(tmp_path / "fit.html").read_text()
    assert "corrected" in fit.compare("mean").loc["y", "note"]
    ml = bm.fiml(table, XY)
    assert move.format(**ml.correction.loc["sd[y]"]) in " ".join(str(ml).split())


def test_a_curve_is_a_warning_only_where_a_bias_remains(fit, full, table):
    def warns(result):
        return any(note.code == "curved" for note in result.warnings)

    assert not warns(fit)
    assert warns(bm.fiml(table, XY))
    assert warns(bm.fit(full.assign(y=full["y"].where(full["x"] < 0.5)), XY, seed=1))
    assert not warns(bm.fiml(full.assign(y=full["y"][:2000]), XY))


def test_a_fit_that_cannot_be_corrected_says_so(table, tmp_path):
    table.to_parquet(tmp_path / "rows.parquet")
    scanned = bm.fit(bm.scan(tmp_path / "rows.parquet"), XY, seed=1)
    assert "cannot be corrected, since the rows are not in memory" in " ".join(str(scanned).split())


@pytest.mark.slow
@pytest.mark.parametrize("has_dropout", [False, True], ids=["Selections", "Dropout"])
@pytest.mark.parametrize("is_skewed", [False, True], ids=["normal", "skewed"])
def test_several_selection_equations_are_corrected(has_dropout, is_skewed, monkeypatch):
    monkeypatch.setattr(estimate, "is_needed", lambda *_: True)
    draw = misfit.waves(is_skewed=is_skewed, has_dropout=has_dropout)
    full, table, options = draw(np.random.default_rng(1), 20_000)
    moves = bm.fiml(table, **options).correction.loc[["sd[u]", "sd[y]"]]
    se = (moves["corrected"] - moves["model"]) / moves["in_se"]
    errors = moves[["model", "corrected"]].sub(full[["u", "y"]].std().to_numpy(), axis=0).abs()
    assert (errors["corrected"] < MCSES * se).all()
    assert (errors["model"] > MCSES * se).all() == is_skewed


@pytest.mark.slow
def test_a_slight_dropout_is_corrected_as_mar_is(table):
    waves = table[["x", "y", "z"]].assign(z=table["z"].where(table["y"].notna()))
    waves["z"] = waves["z"].mask(np.arange(3000) % 5 == 0)
    mar = bm.fiml(waves).correction.loc["sd[z]"]
    slight = bm.fiml(waves, mechanism=bm.Dropout(-0.001, waves=[*waves])).correction.loc["sd[z]"]
    none = bm.fiml(waves, mechanism=bm.Dropout(0, waves=[*waves])).correction.loc["sd[z]"]
    pd.testing.assert_series_equal(none, mar, rtol=1e-3)
    assert mar["in_se"] > 1
    assert abs(slight["corrected"] - mar["corrected"]) < (mar["corrected"] - mar["model"]) / 10


@pytest.mark.slow
def test_selections_that_predict_each_other_are_left_as_they_are(table):
    gaps = table.assign(z=table["z"].mask(np.arange(3000) % 4 == 0))[:500]
    slopes = [bm.Selection(name, -0.5, predictors=[other]) for name, other in ("yz", "zy")]
    moves = bm.fiml(gaps, [*XY, "z"], mechanism=slopes).correction
    assert not moves["in_se"].any()
    assert "each other's columns" in moves.attrs["obstacle"]


@pytest.mark.parametrize("by_later", [0, 2])
def test_a_gap_is_weighted_only_if_a_later_column_may_have_caused_it(by_later, monkeypatch):
    monkeypatch.setattr(estimate, "is_needed", lambda *_: True)
    rng = np.random.default_rng(1)
    full = bm.simulate(100_000, 0.5 + 0.5 * np.eye(3), seed=rng).set_axis([*"xyz"], axis=1)
    table = full.assign(z=full["z"].mask(rng.random(100_000) < 0.5))
    ml = bm.fiml(misfit.hidden(table, table["x"] + by_later * table["z"].fillna(0) - 1, rng))
    found = correction_of(ml)
    of_gaps = found.weighting.weights[found.chain.is_gap[:, 2], 2]
    assert (of_gaps > 1).any() == bool(by_later)
    assert ml.correction["in_se"].abs().max() < 2


def corrected_slope_error(ml):
    return GivenCompanion.of(ml._core).corrected.ml.summarise(bm.Coef("y ~ x", "x"), 0.95)["se"]


def test_a_gap_far_past_every_value_widens_the_interval(table, monkeypatch):
    def error(rows):
        return corrected_slope_error(bm.fiml(rows, XY))

    far = pd.concat([table, pd.DataFrame({"x": [20.0]})])
    doubted = error(table), error(far)
    monkeypatch.setattr(estimate, "TURN", 0.0)
    assert doubted[0] == pytest.approx(error(table), rel=0.1)
    assert doubted[1] > 2 * error(far)


def test_a_near_copy_that_is_lost_with_a_column_leaves_its_line_in_doubt(table, monkeypatch):
    far = pd.concat([table[XY], pd.DataFrame({"x": [20.0]})])
    far["copy"] = far["y"] + 0.02 * np.random.default_rng(3).normal(size=len(far))
    error = corrected_slope_error(bm.fiml(far))
    monkeypatch.setattr(estimate, "STEEPEST", np.inf)
    assert error == pytest.approx(corrected_slope_error(bm.fiml(far)))
    monkeypatch.setattr(estimate, "TURN", 0.0)
    assert error > 2 * corrected_slope_error(bm.fiml(far))


def with_rows_of_weight_0(table, x):
    return pd.concat([table, pd.DataFrame({"x": x, "y": [np.nan, x], "w": 0.0})])


def test_the_values_in_rows_of_weight_0_do_not_reach_the_correction(table):
    far = pd.concat([table, pd.DataFrame({"x": [20.0], "w": 1.0})])
    usual, wild = (bm.fiml(with_rows_of_weight_0(far, x), XY, weights="w") for x in (0.0, 999.0))
    assert usual.correction["in_se"].any()
    np.testing.assert_allclose(wild.correction["in_se"], usual.correction["in_se"], atol=1e-3)
    assert corrected_slope_error(wild) == pytest.approx(corrected_slope_error(usual), rel=1e-3)


def test_nor_do_they_reach_that_of_an_outcome_model(table):
    def odds(x):
        rows = with_rows_of_weight_0(table, x)
        fit = bm.fit(rows, [], outcome="y ~ x", weights="w", sampler=bm.Sampler(draws=200), seed=1)
        (step,) = gap_steps(fit._core.model)
        return step.odds

    np.testing.assert_allclose(odds(999.0), odds(0.0), rtol=1e-4)


def test_the_error_of_a_steep_slope_does_not_grow_with_it():
    rng = np.random.default_rng(1)
    x = rng.normal(size=2000)
    residuals = (x**2 + 1) ** 0.5 * rng.normal(size=len(x))
    errors = []
    for slope in (10, 100):
        rows = pd.DataFrame({"x": x, "y": slope * x + residuals})
        ml = bm.fiml(misfit.hidden(rows, 2 * x - 1, np.random.default_rng(2)), XY)
        assert correction_of(ml).turn
        errors.append(corrected_slope_error(ml))
    assert errors[1] == pytest.approx(errors[0], rel=0.01)


@pytest.mark.parametrize("slope", [1, 50], ids=["logit", "cut-off"])
def test_normal_tables_are_mostly_left_alone(slope):
    runs, rng = 100, np.random.default_rng(1)
    tables = (bm.simulate(300, 0.5, seed=rng).set_axis(XY, axis=1) for _ in range(runs))
    fits = (bm.fiml(misfit.hidden(t, slope * (t["x"] - 0.7), rng)) for t in tables)
    assert np.mean([ml.correction["in_se"].any() for ml in fits]) < 0.2 + MCSES * 0.4 / runs**0.5


@pytest.mark.slow
def test_a_real_table_is_covered_where_fiml_is_not():
    held = real_populations.measure(real_populations.TUNED[5], 2000, 40, seed=1).mean(axis=1)
    assert held["fit"].mean() > 0.92 - MCSES * held["fit"].sem()
    assert held["fiml"].mean() < 0.8


def test_r_squared_is_corrected_with_the_rest(table):
    fit = bm.fit(table, XY, seed=1)
    corrected, model = fit.correction.loc["corr[x, y]", ["corrected", "model"]] ** 2
    assert abs(fit.regress("y ~ x").r_squared - corrected) < 0.1 * abs(model - corrected)
