"""Groups and weights in `bm.build_model`, and in the plain programs."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import bayes_missing as bm
import groups
import weighted
from testing.montecarlo import assert_same_posterior, sample_model
from testing.survey import survey

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")]

PRIOR = bm.Prior(eta=2, mean_scale=0.5, sd_scale=1)


def test_the_built_model_has_each_groups_weighted_likelihood():
    data = survey()
    model = bm.build_model(data, ["x", "z"], group="sex", weights="w")
    rng = np.random.default_rng(0)
    point = {name: at + rng.normal(0, 0.3, at.shape) for name, at in model.initial_point().items()}
    names = ["group_mean", "group_sd", "group_corr", "group_share", "sd", "group_1::observed"]
    outputs = model.replace_rvs_by_values([model[name] for name in names])
    options = {"inputs": model.value_vars, "mode": "FAST_COMPILE", "on_unused_input": "ignore"}
    means, sds, corrs, shares, sd, loglik = model.compile_fn(outputs, **options)(point)

    men = data[data["sex"] == "m"]
    both = multivariate_normal(means[1], corrs[1] * np.outer(sds[1], sds[1]))
    alone = multivariate_normal(means[1, 0], sds[1, 0] ** 2)
    rows = np.where(men["z"].isna(), alone.logpdf(men["x"]), both.logpdf(men[["x", "z"]].fillna(0)))
    standardising = men[["x", "z"]].notna() @ np.log(men[["x", "z"]].std())
    assert loglik == pytest.approx(men["w"] / men["w"].mean() @ (rows + standardising))
    assert sd**2 == pytest.approx(shares @ (sds**2 + means**2) - (shares @ means) ** 2)


def test_the_plain_weighted_program_has_the_same_joint_draws():
    data = survey().iloc[::8][["x", "z", "w"]]
    theirs = sample_model(weighted.build(data, "w", **vars(PRIOR)))
    assert_same_posterior(theirs, bm.fit(data, weights="w", prior=PRIOR, seed=1).idata["joint"])


def test_the_plain_program_for_groups_has_the_same_posterior():
    data = survey().iloc[::8][["x", "z", "sex"]]
    theirs = sample_model(groups.build(data, "sex", **vars(PRIOR)))
    ours = bm.fit(data, group="sex", prior=PRIOR, robust=False, seed=1).idata.posterior
    assert_same_posterior(theirs, ours, ["mean", "sd", "corr", "group_mean", "group_share"])
