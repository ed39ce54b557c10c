"""A probit selection model: whether y is observed depends on y itself.

P(y is observed) = Φ(a + g·(predictors, instruments) + slope × y), all standardised

python models/selection.py data.csv y -0.5 --predictors x --instruments z
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(
    df, column, slope, predictors=None, instruments=(), *, eta=1, mean_scale=10, sd_scale=2.5
):
    """`predictors` are modelled columns; `instruments` are complete and affect selection only."""
    outside, df = df[list(instruments)].astype(float), df.drop(columns=list(instruments))
    if outside.isna().any(axis=None):
        raise ValueError("Instruments must be complete.")
    if predictors is None:
        predictors = df.columns.drop(column)
        if df[predictors].isna().any(axis=None):
            raise ValueError("Other columns have gaps too, so name the `predictors`.")
    outside = ((outside - outside.mean()) / outside.std()).to_numpy()
    inside = [df.columns.get_loc(name) for name in predictors]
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

        index = pm.Normal("a", 0, 2.5) + slope * rows[:, y]
        if terms := [*predictors, *instruments]:
            model.add_coord("term", terms)
            design = pm.math.concatenate([rows[:, np.array(inside, int)], outside], axis=1)
            index += design @ pm.Normal("g", 0, 2.5, dims="term")
        # A row has probability Φ(index) if y is observed, and Φ(−index) if not.
        pm.Potential("selection", pm.logcdf(pm.Normal.dist(), np.where(gaps[:, y], -1, 1) * index))

        pm.Deterministic("mean", centre + scale * mu, dims="feature")
        pm.Deterministic("sd", scale * sigma, dims="feature")
        pm.Deterministic("corr", corr, dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("column")
    parser.add_argument("slope", type=float)
    parser.add_argument("--predictors", nargs="*")
    parser.add_argument("--instruments", nargs="*", default=())
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.column, args.slope, args.predictors, args.instruments):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
