"""Every registered kind does everything. `tests/bayes/test_density.py` holds their densities."""

import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing import registry
from testing.scenarios import ALL, DESIGNS, design, scenario

MORE = {
    "shift": {"mechanism": bm.Shift("y", bm.Normal(0.5, 0.2))},
    "dropout": {"mechanism": bm.Dropout(-0.5, ["x", "y", "z"])},
    "textbook prior": {"prior": bm.Prior(), "types": {"y": bm.Continuous()}},
}
TARGETS = [
    bm.Mean("y"),
    bm.Corr("y", "z", given=["x"]),
    bm.Coef("y ~ x + z", "z"),
    bm.Indirect("x", "y", "z"),
    bm.SD("y"),
    bm.Mean("y") - 2 * bm.Mean("z"),
]
OF_OTHER_MODELS = [bm.Effect("x"), bm.Omega("f")]  # which their own tests fit
BY_NAME = [bm.Param("sd[y]"), bm.Mean("y").named("the mean")]


def model(name):
    return (scenario("mar")[0], MORE[name]) if name in MORE else scenario(name)


def built_in(family):
    kinds = registry.registered(family).values()
    return {kind for kind in kinds if kind.__module__.startswith("bayes_missing.")}


@pytest.fixture(scope="module", params=[*ALL, *MORE])
def fit(request):
    df, options = model(request.param)
    return bm.fit(df, seed=1, **options)


def test_no_kind_is_left_out():
    used = [bm.MAR(), bm.MarginalLKJ(), *TARGETS]
    used += [*DESIGNS.values(), *BY_NAME, *OF_OTHER_MODELS]
    for _, options in [*map(model, [*ALL, *MORE]), *map(design, DESIGNS)]:
        given = options.get("mechanism", [])
        used += [*options.get("types", {}).values(), options.get("prior")]
        used += given if isinstance(given, list) else [given]
    for family in (bm.CovariancePrior, bm.ColumnType, bm.Mechanism, bm.Target):
        assert built_in(family) <= set(map(type, used))


@pytest.mark.parametrize(
    "target",
    [*TARGETS, *DESIGNS.values(), *BY_NAME, *OF_OTHER_MODELS],
    ids=lambda target: target.key,
)
def test_a_target_is_stored_whole(target):
    assert registry.restore(bm.Target, registry.store(target)) == target


@pytest.mark.slow
class TestEveryFit:
    def test_converges_and_answers(self, fit):
        assert fit.diagnostics.ok
        compared = fit.compare(also="all")[["pairwise", "multiple_imputation", "median"]]
        assert compared.notna().all(axis=None)
        for target in [*TARGETS, *BY_NAME]:
            is_selected = any(each.equation() for each in fit.mechanism)
            if (
                target.key == "indirect"
                and is_selected
                and isinstance(fit.types.get("y"), bm.Binary)
            ):
                with pytest.raises(bm.DataError, match="acts on its latent variable"):
                    fit.estimate(target)
                continue
            found = fit.estimate(target)
            assert found["lower"] < found["median"] < found["upper"]
        assert fit.check()["skew_p"].between(0, 1).all()
        assert fit.patterns().n == fit.n_rows

    def test_imputes(self, fit):
        filled = fit.impute(1)[0]
        assert len(fit.missing()) == fit.data.isna().sum(axis=None)
        assert filled.notna().all(axis=None)
        pd.testing.assert_frame_equal(filled.where(fit.data.notna()), fit.data, check_dtype=False)

    def test_prints_its_assumptions(self, fit):
        text = " ".join(str(fit).split())
        assert fit.prior.describe_covariance(3) in text
        for kind in fit.types.values():
            assert kind.describe() in text
        for mechanism in fit.spec.mechanisms:
            assert mechanism.describe(fit.types) in text

    def test_saves_and_loads(self, fit, tmp_path):
        loaded = bm.load(fit.save(tmp_path / "fit.nc"))
        assert repr(loaded.spec) == repr(fit.spec)
        pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
        assert str(loaded) == str(fit)


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_fits_imputes_prints_saves_and_loads(name, tmp_path):
    (df, options), target = design(name), DESIGNS[name]
    fit = bm.fit(df, seed=1, **options)
    assert fit.diagnostics.ok
    assert fit.impute(1)[0].notna().all(axis=None)
    loaded = bm.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_series_equal(loaded.estimate(target), fit.estimate(target))
    assert str(loaded) == str(fit)
