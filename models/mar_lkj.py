"""Means, SDs and correlations of a table whose gaps are missing at random.

python models/mar_lkj.py data.csv
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, *, eta=1, mean_scale=10, sd_scale=2.5):
    """Rows are multivariate normal. The priors apply to the standardised columns."""
    centre, scale = df.mean().to_numpy(float), df.std().to_numpy(float)
    values = (df.to_numpy(float, na_value=np.nan) - centre) / scale
    gaps = np.isnan(values)

    with pm.Model(coords={"feature": df.columns, "other": df.columns}) as model:
        mu = pm.Normal("mu", 0, mean_scale, dims="feature")
        chol, corr, sigma = pm.LKJCholeskyCov(
            "chol", n=df.shape[1], eta=eta, sd_dist=pm.HalfNormal.dist(sd_scale)
        )

        # A gap is one more unknown. Its prior is flat because the rows' density is its model.
        rows = pm.Data("recorded", np.nan_to_num(values))
        if gaps.any():
            rows = rows[gaps.nonzero()].set(pm.Flat("missing", shape=int(gaps.sum())))
        pm.Potential("rows", pm.logp(pm.MvNormal.dist(mu, chol=chol), rows))

        pm.Deterministic("mean", centre + scale * mu, dims="feature")
        pm.Deterministic("sd", scale * sigma, dims="feature")
        pm.Deterministic("corr", corr, dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    args = parser.parse_args()
    with build(pd.read_csv(args.csv)):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
