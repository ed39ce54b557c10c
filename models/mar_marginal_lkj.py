"""As `mar_lkj.py`, under the package's default prior, which makes each correlation LKJ.

python models/mar_marginal_lkj.py data.csv
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def marginal_lkj(p, eta=1, rows=3):
    """The precision matrix under the prior of Huang and Wand (2013).

    Its correlations are LKJ, and each column's SD given all the others is half-t.
    """
    df = 2 * eta + p - 1
    residual_sd = pm.HalfStudentT("residual_sd", df, np.sqrt(rows / (df * (df + 1))), shape=p)
    root = pm.LKJCorr("partial", n=p, eta=eta) / residual_sd[:, None]
    return root @ root.T


def build(df, *, eta=1, mean_scale=10, rows=3):
    """Rows are multivariate normal. The priors apply to the standardised columns."""
    centre, scale = df.mean().to_numpy(float), df.std().to_numpy(float)
    values = (df.to_numpy(float, na_value=np.nan) - centre) / scale
    gaps = np.isnan(values)

    with pm.Model(coords={"feature": df.columns, "other": df.columns}) as model:
        mu = pm.Normal("mu", 0, mean_scale, dims="feature")
        cov = pm.math.matrix_inverse(marginal_lkj(df.shape[1], eta, rows))
        sigma = pm.math.sqrt(cov.diagonal())

        # A gap is one more unknown. Its prior is flat because the rows' density is its model.
        table = pm.Data("recorded", np.nan_to_num(values))
        if gaps.any():
            table = table[gaps.nonzero()].set(pm.Flat("missing", shape=int(gaps.sum())))
        pm.Potential("rows", pm.logp(pm.MvNormal.dist(mu, cov), table))

        pm.Deterministic("mean", centre + scale * mu, dims="feature")
        pm.Deterministic("sd", scale * sigma, dims="feature")
        pm.Deterministic("corr", cov / sigma / sigma[:, None], dims=("feature", "other"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    args = parser.parse_args()
    with build(pd.read_csv(args.csv)):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
