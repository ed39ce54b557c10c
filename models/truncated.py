"""A truncated column: rows whose y lies outside the bounds never entered the table.

python models/truncated.py data.csv y --lower 60
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, column, lower=None, upper=None, *, eta=1, mean_scale=10, sd_scale=2.5):
    """Results describe the whole population. Other columns may have gaps, missing at random."""
    low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
    if df[column].isna().any() or not df[column].between(low, high).all():
        raise ValueError(f"{column!r} must be complete and within its bounds.")
    y = df.columns.get_loc(column)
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

        # Each row is here given that it passed, so its density is divided by the chance of passing.
        # That is the ratio of the truncated density of y to the plain one, at any value inside.
        low, high = (
            None if bound is None else (bound - centre[y]) / scale[y] for bound in (lower, upper)
        )
        passed = pm.TruncatedNormal.dist(mu[y], sigma[y], lower=low, upper=high)
        anyone = pm.Normal.dist(mu[y], sigma[y])
        pm.Potential("truncation", len(df) * (pm.logp(passed, 0.0) - pm.logp(anyone, 0.0)))

        pm.Deterministic("mean", centre + scale * mu, dims="feature")
        pm.Deterministic("sd", scale * sigma, dims="feature")
        pm.Deterministic("corr", corr, dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("column")
    parser.add_argument("--lower", type=float)
    parser.add_argument("--upper", type=float)
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.column, args.lower, args.upper):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
