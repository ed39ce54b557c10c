"""Groups with their own means and covariances, and their mixture. Gaps are missing at random.

python models/groups.py data.csv sex
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def one_group(df, eta, mean_scale, sd_scale):
    """The group's means and covariances, in the data's units."""
    centre, scale = df.mean().to_numpy(float), df.std().to_numpy(float)
    values = (df.to_numpy(float, na_value=np.nan) - centre) / scale
    gaps = np.isnan(values)
    mu = pm.Normal("mu", 0, mean_scale, dims="feature")
    chol, _, _ = pm.LKJCholeskyCov(
        "chol", n=df.shape[1], eta=eta, sd_dist=pm.HalfNormal.dist(sd_scale)
    )
    rows = pm.Data("recorded", np.nan_to_num(values))
    if gaps.any():
        rows = rows[gaps.nonzero()].set(pm.Flat("missing", shape=int(gaps.sum())))
    pm.Potential("rows", pm.logp(pm.MvNormal.dist(mu, chol=chol), rows))
    return centre + scale * mu, chol @ chol.T * np.outer(scale, scale)


def build(df, group, *, eta=1, mean_scale=10, sd_scale=2.5):
    """`group` names a column. The others are modelled."""
    tables = {label: rows.drop(columns=group) for label, rows in df.groupby(group)}
    names = df.columns.drop(group)

    with pm.Model(coords={"feature": names, "other": names, "group": list(tables)}) as model:
        moments = []
        for k, table in enumerate(tables.values()):
            with pm.Model(f"group_{k}"):
                moments.append(one_group(table, eta, mean_scale, sd_scale))
        means, covs = (pm.math.stack(each) for each in zip(*moments, strict=True))
        pm.Deterministic("group_mean", means, dims=("group", "feature"))

        # Everyone's covariance is the average of the groups', plus that of their means.
        sizes = np.array([len(table) for table in tables.values()])
        share = pm.Dirichlet("group_share", sizes, dims="group")
        mean = pm.Deterministic("mean", share @ means, dims="feature")
        apart = means - mean
        cov = (share[:, None, None] * covs).sum(axis=0) + (share * apart.T) @ apart
        sd = pm.Deterministic("sd", cov.diagonal() ** 0.5, dims="feature")
        pm.Deterministic("corr", cov / sd[:, None] / sd, dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("group")
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.group):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["group_mean", "mean", "corr"], ci_prob=0.95).to_string())
