"""Rows within clusters: a random intercept for every column, and gaps that are missing at random.

python models/two_level.py data.csv --cluster school
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, cluster, *, eta=1, mean_scale=10, sd_scale=2.5):
    """Every column but `cluster` is modelled, and must vary within clusters."""
    codes, labels = pd.factorize(df[cluster])
    df = df.drop(columns=cluster)
    centre, scale = df.mean().to_numpy(), df.std().to_numpy()
    values = (df.to_numpy(float) - centre) / scale
    gaps = np.isnan(values).nonzero()

    with pm.Model(coords={"feature": df.columns, "other": df.columns}) as model:
        mu = pm.Normal("mu", 0, mean_scale, dims="feature")
        within = level("within", scale, eta, sd_scale)
        between = level("between", scale, eta, sd_scale)

        # Not centred, since the variance between clusters can be near 0.
        intercepts = mu + pm.Normal("white", shape=(len(labels), len(scale))) @ between.T
        rows = pm.math.as_tensor(np.nan_to_num(values))
        rows = rows[gaps].set(pm.Flat("missing", shape=len(gaps[0])))
        pm.Potential("rows", pm.logp(pm.MvNormal.dist(intercepts[codes], chol=within), rows))

        total = within @ within.T + between @ between.T
        sd = pm.math.sqrt(total.diagonal())
        pm.Deterministic("mean", centre + scale * mu, dims="feature")
        pm.Deterministic("sd", scale * sd, dims="feature")
        pm.Deterministic("corr", total / sd[:, None] / sd, dims=("feature", "other"))
        pm.Deterministic("icc", (between**2).sum(axis=1) / sd**2, dims="feature")
    return model


def level(name, scale, eta, sd_scale):
    """Add one level's SDs and correlations to the model; give its covariance's Cholesky factor."""
    sigma = pm.HalfNormal(f"{name}_sigma", sd_scale, dims="feature")
    chol = pm.LKJCorr(f"{name}_chol", n=len(scale), eta=eta)
    pm.Deterministic(f"{name}_sd", scale * sigma, dims="feature")
    pm.Deterministic(f"{name}_corr", chol @ chol.T, dims=("feature", "other"))
    return sigma[:, None] * chol


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("--cluster", required=True)
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.cluster):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", target_accept=0.9, random_seed=1)
    names = ["mean", "icc", "within_corr", "between_corr"]
    print(az.summary(idata, var_names=names, ci_prob=0.95).to_string())
