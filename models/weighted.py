"""Sampling weights: each row's likelihood is raised to its weight. Gaps are missing at random.

The result is centred on the population, but its width takes no account of the design.

python models/weighted.py data.csv weight
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, weights, *, eta=1, mean_scale=10, sd_scale=2.5):
    """`weights` names a column. The others are modelled."""
    power = (df[weights] / df[weights].mean()).to_numpy(float)
    df = df.drop(columns=weights)
    centre, scale = df.mean().to_numpy(float), df.std().to_numpy(float)
    values = (df.to_numpy(float, na_value=np.nan) - centre) / scale
    seen = ~np.isnan(values)

    with pm.Model(coords={"feature": df.columns, "other": df.columns}) as model:
        mu = pm.Normal("mu", 0, mean_scale, dims="feature")
        chol, corr, sigma = pm.LKJCholeskyCov(
            "chol", n=df.shape[1], eta=eta, sd_dist=pm.HalfNormal.dist(sd_scale)
        )
        # The weight belongs to what was observed, so a gap is left out and is not a variable.
        for k, pattern in enumerate(np.unique(seen[seen.any(axis=1)], axis=0)):
            rows, known = (seen == pattern).all(axis=1), pattern.nonzero()[0]
            margin = pm.MvNormal.dist(mu[known], cov=chol[known] @ chol[known].T)
            pm.Potential(f"pattern_{k}", power[rows] @ pm.logp(margin, values[rows][:, known]))

        pm.Deterministic("mean", centre + scale * mu, dims="feature")
        pm.Deterministic("sd", scale * sigma, dims="feature")
        pm.Deterministic("corr", corr, dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("weights")
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.weights):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
