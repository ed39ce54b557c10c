"""What can be done with the fit of an outcome model, in Python and at the command line."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from testing.outcomes import REGIONS, missing_given, moderated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FORMULA = "y ~ x * z + I(x**2) + region"
QUICK = bm.Sampler(200, 2)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    table = missing_given(rng, moderated(rng, 300, square=0.2), "x")
    table["region"] = np.where(rng.random(300) < 0.2, None, rng.choice(REGIONS, 300))
    is_yes = table.y + rng.normal(size=300) > 0
    table["yes"] = pd.Categorical.from_codes(is_yes * 1, ["<b>no</b>", "<b>yes</b>"], ordered=True)
    table["smokes"] = np.where(rng.random(300) < 0.2, np.nan, rng.integers(1, 3, 300))
    return table.set_axis(range(900, 600, -1))


@pytest.fixture(scope="module")
def fit(table):
    return bm.fit(table, outcome=FORMULA, robust=False, sampler=QUICK, seed=1)


def test_simple_slopes_are_the_derivative(fit):
    x, product, square = (bm.Coef(FORMULA, term) for term in ("x", "z:x", "I(x**2)"))
    slopes = fit.regress().simple_slopes("x", at={"z": [-1, 2], "x": [0.5]})
    for z in (-1, 2):
        expected = fit.estimate(x + z * product + 2 * 0.5 * square)
        np.testing.assert_allclose(
            slopes.loc[(z, 0.5)], expected[["median", "sd", "lower", "upper"]]
        )
    assert len(slopes.plot().axes[0].lines) == 2
    assert fit.regress().simple_slopes("x").index.names == ["x", "z"]
    regions = fit.regress().simple_slopes("region")
    assert regions.loc["west", "estimate"].item() == pytest.approx(
        fit.regress().loc["region[T.west]", "estimate"]
    )
    assert len(regions.plot().axes[0].get_xticks()) == 4


def test_imputations_keep_the_table_and_take_possible_values(table, fit):
    first, second = fit.impute(2, bounds={"x": (-5, 5)}, derived={"xz": "x * z"})
    pd.testing.assert_frame_equal(first[list(table)].where(table.notna()), table)
    assert first.notna().all().all()
    assert not first.equals(second)
    assert set(first.smokes) == {1, 2}
    assert set(first.region) == set(REGIONS)
    np.testing.assert_allclose(first.xz, first.x * first.z)
    cells = fit.missing()
    assert all(
        pd.isna(table.loc[row, name]) for row, name in zip(cells.row, cells.column, strict=True)
    )


def test_a_normal_outcome_with_two_values_is_imputed_as_them(table):
    fit = bm.fit(table, ["z"], outcome="smokes ~ z", sampler=bm.Sampler(100, 1), seed=1)
    completed = fit.impute(1)[0].smokes
    assert set(completed) == {1, 2}
    assert (completed == table.smokes)[table.smokes.notna()].all()
    assert fit.estimate(bm.SD("smokes"))["median"] == pytest.approx(0.5, abs=0.05)


def test_a_seed_repeats_the_fit_in_any_units(table, fit):
    again = bm.fit(table, **fit.spec.arguments(), sampler=QUICK, seed=1)
    pd.testing.assert_frame_equal(again.summary(), fit.summary())
    scaled = bm.fit(
        table.assign(y=1e9 + 1e3 * table.y), outcome=FORMULA, robust=False, sampler=QUICK, seed=1
    )
    apart = (scaled.regress()["estimate"] / 1e3 - fit.regress()["estimate"]) / fit.regress()["se"]
    assert apart.iloc[1:].abs().max() < 4.5 * np.sqrt(
        2 * 1.6 / 100
    )  # medians of 100 effective draws


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [bm.Shift("x", 0.5), bm.Selection("smokes", 0.3, ["y"])])
def test_a_saved_or_pickled_fit_gives_the_same_answers(table, tmp_path, mechanism):
    outcome = bm.Outcome("yes ~ x * region + log(z + 9)", "logit")
    fit = bm.fit(table, outcome=outcome, mechanism=mechanism, sampler=bm.Sampler(60, 2), seed=1)
    for copy in (bm.load(fit.save(tmp_path / "fit.nc")), pickle.loads(pickle.dumps(fit))):
        assert repr(copy) == repr(fit)
        assert copy.outcome == outcome
        pd.testing.assert_frame_equal(copy.impute(2)[1], fit.impute(2)[1])
        pd.testing.assert_frame_equal(copy.means(), fit.means())


@pytest.mark.slow
def test_a_sweep_passes_through_the_fits_and_finds_its_tipping_point(table):
    arguments = {"columns": ["y"], "outcome": "y ~ x * z", "seed": 1}
    target = bm.Coef("y ~ x * z", "x")
    at = {
        d: bm.fit(table, mechanism=bm.Shift("x", d), **arguments).estimate(target) for d in (0, -1)
    }
    threshold = at[-1]["lower"]
    sens = bm.sensitivity(
        table, bm.Shift("x", [-1.5, 0]), target=target, threshold=threshold, **arguments
    )
    assert sens.at_mar["median"] == pytest.approx(at[0]["median"])
    assert sens.tipping_point == pytest.approx(-1, abs=0.01)
    assert "FIML" not in repr(sens)
    slopes = bm.sensitivity(table, bm.Selection("x", [-0.5, 0, 0.5]), **arguments).table
    assert slopes["shift"].is_monotonic_decreasing
    assert slopes["shift"][1] == 0
    assert slopes["median"].is_monotonic_decreasing


def test_checks_find_a_missing_power_and_a_skewed_outcome():
    rng = np.random.default_rng(2)
    table = missing_given(rng, moderated(rng, 1500, square=0.5), "x")
    quick = {"sampler": bm.Sampler(200, 1), "seed": 1, "robust": False}
    assert bm.fit(table, outcome="y ~ x + z", **quick).check().loc["y", "curved"]
    right = bm.fit(table, outcome="y ~ x * z + I(x**2)", **quick).check()
    assert not right[["curved", "far_from_normal"]].any().any()
    skewed = bm.fit(table.assign(y=np.exp(table.y / 2)), outcome="y ~ x * z", **quick)
    assert "far_from_normal" in [note.code for note in skewed.warnings]


@pytest.mark.slow
def test_the_report_has_the_ratios_and_keeps_labels_as_text(table, tmp_path):
    outcome = bm.Outcome("yes ~ x + z", "logit")
    fit = bm.fit(table, ["z"], outcome=outcome, sampler=bm.Sampler(50, 2), seed=1)
    sens = fit.sensitivity(bm.Selection("x", [0, 0.5]), target=bm.Coef("yes ~ x + z", "x"))
    tables = {"Models": bm.regression_table([fit.regress()])}
    page = fit.report(tmp_path / "report.html", sens, tables=tables).read_text()
    assert "Odds ratios" in page
    assert "logistic regression yes ~ x + z" in page
    assert "Models" in page
    assert "<b>" not in page
    assert "FIML" not in page
    other = bm.fit(table, ["z"], outcome=bm.Outcome("yes ~ x * z", "logit"), sampler=fit.sampler)
    with pytest.raises(bm.DataError, match="differ in their `outcome`"):
        other.report(tmp_path / "other.html", sens)


def test_fits_are_compared_and_drawn(fit):
    target = bm.Coef(FORMULA, "x:z")
    table = bm.compare_fits({"one": fit, "two": fit}, target).table
    assert table["median"].tolist() == [fit.estimate(target)["median"]] * 2
    assert [len(fit.plot(kind).axes) for kind in ("compare", "trace", "mean")] == [8, 8, 8]


def test_a_complete_table_with_a_nominal_column(table):
    complete = table[["y", "region"]].dropna()
    fit = bm.fit(complete, types={"region": bm.Nominal()}, seed=1)
    assert fit.mean["region[east]"] == pytest.approx((complete.region == "east").mean(), abs=0.005)
    assert fit.missing().empty
    assert "No value is missing" in repr(fit)
    pd.testing.assert_frame_equal(fit.impute(1)[0], complete)


@pytest.mark.slow
def test_the_command_line(table, tmp_path, capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    path, saved, figure = (tmp_path / name for name in ("data.csv", "fit.nc", "slopes.png"))
    table.to_csv(path, index=False)
    model = (
        "--outcome",
        "y ~ x * z + region",
        "--nominal",
        "region=west",
        "--columns",
        "y",
        "--seed",
        1,
    )
    slopes = "--slopes", "x", "--at", "z=-1,1", "--plot", figure
    status, out, _ = run("fit", path, *model, *slopes, "--format", "json", "--out", saved)
    found = json.loads(out)
    expected = bm.load(saved).regress()
    assert status == 0
    assert figure.stat().st_size
    assert [row["estimate"] for row in found["coefficients"]] == expected["estimate"].tolist()
    assert "region[T.east]" in expected.index
    assert [row["z"] for row in found["slopes"]] == [-1, 1]
    assert run("impute", saved, "-m", 2, "--out", tmp_path / "long.csv")[0] == 0
    assert pd.read_csv(tmp_path / "long.csv")["region"].iloc[300:].notna().all()
    assert "FIML has no --outcome" in run("fiml", path, *model[:2])[2]
    assert "--outcome 'y ~ x * z'" in run("fiml", path, "--regress", "y ~ x * z")[2]
