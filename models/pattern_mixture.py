"""A pattern-mixture model: the missing values of y lie delta from their MAR prediction.

python models/pattern_mixture.py data.csv y -5
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, column, delta, *, eta=1, mean_scale=10, sd_scale=2.5):
    """`delta` is in the column's units. Results describe the population after the shift."""
    y = df.columns.get_loc(column)
    centre, scale = df.mean().to_numpy(float), df.std().to_numpy(float)
    values = (df.to_numpy(float, na_value=np.nan) - centre) / scale
    gaps = np.isnan(values)

    with pm.Model(coords={"feature": df.columns, "other": df.columns}) as model:
        mu = pm.Normal("mu", 0, mean_scale, dims="feature")
        chol, _, _ = pm.LKJCholeskyCov(
            "chol", n=df.shape[1], eta=eta, sd_dist=pm.HalfNormal.dist(sd_scale)
        )

        # A gap is one more unknown. Its prior is flat because the rows' density is its model.
        rows = pm.Data("recorded", np.nan_to_num(values))
        if gaps.any():
            rows = rows[gaps.nonzero()].set(pm.Flat("missing", shape=int(gaps.sum())))
        pm.Potential("rows", pm.logp(pm.MvNormal.dist(mu, chol=chol), rows))

        # The shifted population is a mixture, not a normal. Dirichlet weights on the completed
        # rows (the Bayesian bootstrap) give its moments, with the uncertainty of who is missing.
        shifted = centre + scale * rows + delta * (gaps & (np.arange(df.shape[1]) == y))
        # They are normalised exponentials, made from normals because pm.Dirichlet diverges here.
        exponentials = -pm.logcdf(pm.Normal.dist(), pm.Normal("weight_score", shape=len(df)))
        weights = exponentials / exponentials.sum()
        mean = pm.Deterministic("mean", weights @ shifted, dims="feature")
        cov = (weights * (shifted - mean).T) @ (shifted - mean)
        sd = pm.Deterministic("sd", pm.math.sqrt(cov.diagonal()), dims="feature")
        pm.Deterministic("corr", cov / sd / sd[:, None], dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("column")
    parser.add_argument("delta", type=float)
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.column, args.delta):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
