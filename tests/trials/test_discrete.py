"""Binary outcomes and counts."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayes_missing as bm
from bayes_missing.trials import frailty, probit
from bayes_missing.trials.regressions import logistic, negative_binomial
from bayes_missing.trials.roles import Roles
from bayes_missing.trials.strategies import Course
from bayes_missing.trials.subjects import subjects_of
from testing.montecarlo import MCSES, assert_same_distribution
from testing.trials import SIMULATED, discrete_options, simulated_discrete_trial

FAMILIES = ["logit", "negbin"]
INFLATION = np.sqrt(160 / 157)  # of an error, with 160 subjects and 3 terms
QUICK = {"sampler": bm.Sampler(draws=200, chains=1), "seed": 1}

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.ConvergenceWarning")


def simulated(family, per_arm=80, **settings):
    return simulated_discrete_trial(np.random.default_rng(1), family, per_arm, **settings)


def run(long, family, /, **options):
    return bm.trial(long, **discrete_options(family) | QUICK | options)


@cache
def jumped(family):
    return run(simulated(family, effect=-1.0), family, strategy="JR")


def test_with_no_gaps_a_binary_outcome_has_the_logistic_regression():
    import statsmodels.formula.api as smf

    long = simulated("logit", effect=0.5, stay=50)
    trial, last = run(long, "logit"), long[long["week"] == 3]
    fit = smf.logit("y ~ arm + baseline", last).fit(disp=False)
    ratio = trial.ratios.loc["arm 1", 3]
    assert np.log(ratio["estimate"]) == pytest.approx(fit.params.iloc[1], rel=1e-4)
    assert ratio["se"] / ratio["estimate"] == pytest.approx(INFLATION * fit.bse.iloc[1], rel=1e-3)
    risks = [fit.predict(last.assign(arm=arm)).mean() for arm in ("arm 0", "arm 1")]
    np.testing.assert_allclose(trial.means["estimate"].xs(3, level="visit"), risks, rtol=1e-4)
    assert trial.effects.loc[("arm 1", 3), "estimate"] == pytest.approx(np.diff(risks), rel=1e-4)

    unadjusted = run(long, "logit", covariates=[]).effects.loc["arm 1", 3]
    binomial = last.groupby("arm")["y"].var(ddof=0).sum() / 80 * (160 / 158) ** 2
    assert unadjusted["se"] == pytest.approx(np.sqrt(binomial), rel=1e-4)


@pytest.mark.parametrize("visits", [[3], [1, 2, 3]])
@pytest.mark.parametrize("times", [1, 40])
def test_with_no_gaps_a_count_has_the_negative_binomial_regression(visits, times):
    import statsmodels.formula.api as smf

    long = simulated("negbin", effect=-0.5, stay=50)
    long["y"] = np.random.default_rng(2).poisson(times * long["y"] + 0.1)
    sums = {"y": "sum", "years": "sum", "arm": "first", "baseline": "first"}
    totals = long[long["week"].isin(visits)].groupby("id").agg(sums)
    model = smf.negativebinomial("y ~ arm + baseline", totals, exposure=totals["years"])
    fit = model.fit(disp=False, method="bfgs", gtol=1e-6, maxiter=500)
    trial = run(long, "negbin")
    found = trial.contrast("arm 1", visits=visits)
    assert np.log(found["estimate"]) == pytest.approx(fit.params.iloc[1], abs=1e-3)
    # Ours is from the expected information, and theirs from the observed.
    assert found["se"] / found["estimate"] == pytest.approx(INFLATION * fit.bse.iloc[1], rel=0.02)
    rates = trial.means["estimate"].unstack("visit")
    np.testing.assert_allclose(rates.iloc[1] / rates.iloc[0], trial.effects["estimate"])
    assert trial.ratios.equals(trial.effects)


def test_a_binary_gap_has_the_models_chance_and_a_delta_moves_its_log_odds():
    long = pd.DataFrame({"id": [0, 0, 1, 1, 1], "week": [1, 3, 1, 2, 3], "y": [0, 1, 1, 0, 0]})
    long["arm"] = long["id"]
    subjects, _ = subjects_of(long, Roles("id", "week", "y", "arm", ()), 0, None, "logit")
    means, corr, m = np.array([0.3, -0.2, -0.5]), 0.2 * np.eye(3) + 0.8, 40_000
    coef = np.tile(np.column_stack([means, np.zeros(3)]), (m, 1, 1))
    course, rng = Course(coef, np.tile(corr, (m, 1, 1))), np.random.default_rng(1)
    log_odds, uniforms = (
        x[:, 0, 1] for x in probit.draw_gaps(subjects, np.array([0]), course, rng)
    )

    def chance(signs):
        return stats.multivariate_normal(-signs * means, corr * np.outer(signs, signs)).cdf([0] * 3)

    one, zero = chance(np.array([-1, 1, 1])), chance(np.array([-1, -1, 1]))
    for delta in (0, 1, -2):
        expected = expit(logit(one / (one + zero)) + delta)
        found = probit.outcomes_at(log_odds + delta, uniforms).mean()
        assert abs(found - expected) < MCSES * np.sqrt(expected * (1 - expected) / m)


def test_imputed_counts_are_poisson_quantiles():
    rng = np.random.default_rng(1)
    log_means, uniforms = rng.uniform(-5, 9, 5000), rng.random(5000)
    errors = frailty.outcomes_at(log_means, uniforms) - stats.poisson.ppf(
        uniforms, np.exp(log_means)
    )
    assert not errors[log_means < np.log(frailty.LARGE_MEAN)].any()
    assert np.abs(errors).max() <= 1
    assert np.abs(errors).mean() < 0.005


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_each_strategy_recovers_the_trial_that_follows_it(family):
    """The trials share their observed outcomes, and differ in what the dropouts went on to have."""
    settings = {"per_arm": 2000, "effect": -1.5, "stay": 0.6}
    estimates = run(simulated(family, **settings), family).strategies().table.droplevel("arm")
    for strategy, row in estimates.iterrows():
        whole = simulated(family, **settings, strategy=strategy)
        last = whole[whole["week"] == 3].groupby("arm")[["full", "years"]].mean()
        rates = last["full"] / last["years"]
        truth = last["full"].diff().iloc[1] if family == "logit" else rates.iloc[1] / rates.iloc[0]
        assert abs(row["estimate"] - truth) < 3 * row["se"], strategy
    assert estimates.loc["JR", "estimate"] - estimates.loc["MAR", "estimate"] > 6 * row["se"]


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_pymc_has_the_same_posterior(family):
    long = simulated(family, 25, effect=0.5)
    long.loc[[1, 4, 7], "y"] = np.nan
    options = {"covariates": [], "main_effects": ["baseline"]}
    ours, declared = (
        run(long, family, **options, sampler=bm.Sampler(1500, 2, method)).idata.posterior
        for method in ("auto", "pymc")
    )
    for name in ours.data_vars:
        first, second = (draws[name].to_numpy().reshape(2, 1500, -1) for draws in (ours, declared))
        for k in np.flatnonzero(first.std(axis=(0, 1)) > 1e-9):
            assert_same_distribution(first[..., k], second[..., k])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sweep_gives_the_trial_at_each_delta_and_tips_at_no_effect(family):
    sens = jumped(family).sensitivity(delta={"arm 1": [0, 2, 4]})
    assert sens.threshold == (family == "negbin")
    long = simulated(family, effect=-1.0)
    at_two, tipped = (
        run(long, family, strategy="JR", delta={"arm 1": delta}).effects.iloc[-1]
        for delta in (2, sens.tipping_point)
    )
    assert sens.table["mean"][1] == pytest.approx(at_two["estimate"])
    assert tipped["upper"] == pytest.approx(sens.threshold, abs=1e-3)
    assert {"logit": "log odds", "negbin": "log rate"}[family] in sens.conclusion


def test_a_delta_multiplies_the_imputed_rate():
    long = simulated("negbin", effect=-1.0)
    moved = run(long, "negbin", strategy="JR", delta={"arm 1": np.log(3)})
    gaps = moved.incomplete["y"].isna() & (moved.incomplete["arm"] == "arm 1")
    plain, tripled = (
        np.array([table["y"][gaps].sum() for table in trial.impute(100)])
        for trial in (jumped("negbin"), moved)
    )
    excess = tripled - 3 * plain
    assert abs(excess.mean()) < MCSES * excess.std() / 10


@pytest.mark.parametrize("words", [("N", "Y"), ("no", "yes"), (False, True), (1, 2)])
def test_imputations_are_the_outcomes_own_two_values(words):
    long = simulated("logit", effect=-1.0)
    trial = run(long.assign(y=long["y"].map(dict(enumerate(words)))), "logit", strategy="JR")
    assert set(trial.impute(1)[0]["y"]) == set(words)
    assert trial.effects.equals(jumped("logit").effects)
    assert f"y being {words[1]}" in trial.methods


def test_imputed_counts_are_whole_and_have_an_exposure():
    long = simulated("negbin").dropna()
    table = run(long, "negbin").impute(1)[0]
    assert ((table["y"] >= 0) & (table["y"] % 1 == 0)).all()
    added = table[table["full"].isna() & (table["week"] == 3)]
    assert (added["years"] == long["years"][long["week"] == 3].median()).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_an_arm_with_no_events_has_no_ratio(family):
    long = simulated(family)
    long.loc[(long["week"] == 1) & (long["arm"] == "arm 0"), "y"] = 0
    with pytest.warns(bm.IdentificationWarning, match="At visit 1 an arm has"):
        trial = run(long, family)
    assert trial.ratios.iloc[0].isna().all()
    assert trial.ratios.iloc[1:].notna().all(axis=None)
    if family == "logit":
        assert trial.means["estimate"].iloc[0] == 0
        assert trial.effects["lower"].iloc[0] > 0


@pytest.mark.parametrize(
    ("family", "options", "message", "way_out"),
    [
        ("logit", {"family": None}, "has two values", {"family": "normal"}),
        ("logit", {"variance": "frequentist"}, 'variance="anchored"', {"variance": "anchored"}),
        ("logit", {"covariance": "by_arm"}, 'covariance="common"', {"covariance": "common"}),
        ("logit", {"strategy": bm.Dropout(1)}, "Use a `delta`", {"delta": {"arm 1": 1}}),
        ("logit", {"sampler": bm.Sampler(method="nuts")}, 'method="auto"', {}),
        ("negbin", {"family": "normal"}, 'Add family="negbin"', {}),
        ("negbin", {"family": "poisson"}, "is one of", {}),
        ("negbin", {"family": "logit", "exposure": None}, "with two values", {}),
        ("negbin", {"outcome": "baseline", "covariates": []}, "needs counts", {}),
        ("negbin", {"exposure": "baseline", "covariates": []}, "not its logarithm", {}),
        ("negbin", {"delta": {"arm 1": 100}}, "give a smaller one", {"delta": {"arm 1": 1}}),
    ],
)
def test_refusals_and_their_ways_out(family, options, message, way_out):
    long = simulated(family, 30)
    with pytest.raises(bm.DataError, match=message):
        run(long, family, **options)
    assert run(long, family, **way_out).effects.notna().all(axis=None)


def test_dropout_that_shows_only_in_the_exposure_needs_periods():
    long = simulated("negbin").dropna()
    sums = {"y": "sum", "years": "sum", "arm": "first", "baseline": "first"}
    totals = long.groupby("id", as_index=False).agg(sums).assign(week=1)
    for departure in ({"strategy": "JR"}, {"delta": {"arm 1": 1}}):
        with pytest.raises(bm.DataError, match="Split the follow-up into periods"):
            run(totals, "negbin", **departure)
        assert len(run(long, "negbin", **departure).events)
    with pytest.raises(bm.DataError, match="Split the follow-up into periods"):
        run(totals, "negbin").strategies()
    with pytest.raises(bm.DataError, match="Split the follow-up into periods"):
        run(totals.assign(y=totals["y"].mask(totals["id"] == 99)), "negbin", strategy="JR")
    long.loc[long.drop_duplicates("id", keep="last").index[:5], "years"] = 1.3
    with pytest.warns(bm.AssumptionWarning, match="For 5 subjects the last period"):
        run(long, "negbin", strategy="JR")


def leaving_at_any_time(visits, per_arm):
    """Periods of one year at rates of 3 and 1. Those who leave have 3 in `jumped`."""
    rng, n = np.random.default_rng(1), 2 * per_arm
    who, when = np.divmod(np.arange(n * visits), visits)
    leaves = np.where(rng.random(n) < 0.4, rng.uniform(0, visits - 0.1, n), visits)
    years, frailty = (leaves[who] - when).clip(0, 1), rng.gamma(2, 0.5, n)[who]
    counts = rng.poisson(frailty * years * np.where(who < per_arm, 3, 1))
    columns = {"id": who, "week": when + 1, "y": counts, "years": years}
    return pd.DataFrame(columns).assign(
        arm=np.where(who < per_arm, "arm 0", "arm 1"),
        jumped=counts + frailty * (1 - years) * 3,  # the expected count
    )


@pytest.mark.slow
@pytest.mark.parametrize("visits", [1, 2])
def test_the_rest_of_a_period_follows_the_strategy(visits):
    long = leaving_at_any_time(visits, 1500)
    rates = long.groupby("arm")["jumped"].mean()
    ratios = {"MAR": 1 / 3, "JR": rates.iloc[1] / rates.iloc[0]}
    for strategy, expected in ratios.items():
        trial = run(long[long["years"] > 0], "negbin", covariates=[], strategy=strategy)
        found = trial.contrast("arm 1", visits=range(1, visits + 1))
        assert abs(found["estimate"] - expected) < 3 * found["se"] < (ratios["JR"] - 1 / 3) / 2
    assert "the rest of the period" in trial.methods


def test_a_count_that_was_cut_short_is_added_to(tmp_path):
    long = leaving_at_any_time(2, 80)
    trial = run(long, "negbin", covariates=[], strategy="JR")
    is_cut = long["years"].between(0, 0.9, "neither")
    table = trial.impute(1)[0]
    assert (table["years"][is_cut] == 1).all()
    assert (table["y"] >= long["y"]).all()
    assert (table["y"] > long["y"])[is_cut].any()
    assert trial.incomplete["y"].isna().equals(is_cut | (long["years"] == 0))
    assert trial.reasons.index.tolist() == ["Dropout"]
    first_gaps = long[long["years"] == 0].drop_duplicates("id")[["id", "week"]]
    last_cuts = long[is_cut & (long["week"] == 2)][["id", "week"]]
    for events in (trial.events, pd.concat([first_gaps, last_cuts])):
        for after in ("keep", "set_aside"):
            again = run(
                long, "negbin", covariates=[], strategy="JR", events=events, after_event=after
            )
            assert again.effects.equals(trial.effects)
    loaded = bm.load(trial.save(tmp_path / "trial.nc", other_columns=True))
    assert loaded.impute(1)[0].equals(table)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_site_with_no_events_changes_no_ratio(family):
    long = simulated(family, stay=50, effect=0.5)
    long["site"] = np.where(long["id"] % 20 == 0, "quiet", "usual")
    long.loc[long["site"] == "quiet", "y"] = 0
    found = run(long, family, main_effects=["site"]).ratios
    expected = run(long, family, where="site == 'usual'").ratios
    np.testing.assert_allclose(found["estimate"], expected["estimate"], rtol=1e-3)
    np.testing.assert_allclose(found["se"], expected["se"], rtol=0.005)  # n / (n − p) differs


@pytest.mark.parametrize("family", FAMILIES)
def test_many_small_sites_keep_the_type_one_error(family):
    rng, trials = np.random.default_rng(1), 2000
    long = simulated(family, 100, visits=1).assign(site=rng.permutation(200) % 30)
    roles = Roles("id", "week", "y", "arm", (), ("site",), categorical=("site",))
    subjects, _ = subjects_of(long, roles, "arm 0", None, family)
    if family == "logit":
        fit = logistic(subjects, [(rng.random((trials, 200)) < 0.4).astype(float)])
    else:
        counts = rng.negative_binomial(2, 0.5, (trials, 200)).astype(float)
        fit = negative_binomial(subjects, counts, np.ones(200))
    for by_arm in fit:
        estimates, variances = by_arm.combined(np.array([[-1.0, 1.0]]))
        rate = (np.abs(estimates) > stats.t.ppf(0.975, 169) * np.sqrt(variances)).mean()
        assert abs(rate - 0.05) < 3 * np.sqrt(0.05 * 0.95 / trials)


def test_two_words_that_do_not_say_which_is_the_event_are_refused():
    long = simulated("logit")
    with pytest.raises(bm.DataError, match="would be a guess"):
        run(long.assign(y=long["y"].map({0: "control", 1: "case"})), "logit")


def test_each_family_has_its_own_tables():
    with pytest.raises(bm.DataError, match="MMRM is for a normal outcome"):
        _ = jumped("logit").mmrm
    with pytest.raises(bm.DataError, match="Ratios are for"):
        _ = bm.trial(simulated("negbin"), **SIMULATED, **QUICK).ratios
    found = jumped("logit").contrast("arm 0", "arm 1", ratio=True)
    assert found["upper"] == pytest.approx(1 / jumped("logit").ratios["lower"].iloc[-1])
    average = jumped("logit").contrast("arm 1", visits=[2, 3])
    rows = jumped("logit").effects.iloc[1:]
    assert average["estimate"] == pytest.approx(rows["estimate"].mean())
    assert np.hypot(*rows["se"]) / 2 < average["se"] < rows["se"].mean()


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_it_is_saved_and_reported(family, tmp_path):
    trial = jumped(family)
    loaded = bm.load(trial.save(tmp_path / "trial.nc", other_columns=True))
    for copy in (loaded, pickle.loads(pickle.dumps(trial))):
        assert str(copy) == str(trial)
        assert copy.impute(1)[0].equals(trial.impute(1)[0])
        assert copy.contrast("arm 1", visits=[2, 3]).equals(trial.contrast("arm 1", visits=[2, 3]))
    page = loaded.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert {"logit": "odds ratio to arm 0", "negbin": "rate ratio to arm 0"}[family] in page
    assert "REML" not in page
