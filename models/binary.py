"""Binary and ordinal columns, cut from latent normal variables, beside continuous ones.

python models/binary.py data.csv --discrete installed item
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, discrete, *, eta=1, mean_scale=10, sd_scale=2.5):
    """`corr` is latent. A discrete column's `mean` and `sd` are those of its codes 0, 1, 2, ...

    Its categories, with probabilities `prob_<name>`, are those of a pandas Categorical or else
    its sorted values. Gaps are missing at random.
    """
    discrete = {name: pd.Categorical(df[name]) for name in discrete}

    with pm.Model(coords={"feature": df.columns, "other": df.columns}) as model:
        columns = [
            categorical(name, discrete[name])
            if name in discrete
            else continuous(name, df[name], mean_scale, sd_scale)
            for name in df
        ]
        scores, means, sds = (pm.math.stack(part) for part in zip(*columns, strict=True))

        # Each column has brought its own density. The Gaussian copula ties them together.
        chol = pm.LKJCorr("chol", n=df.shape[1], eta=eta)
        joint = pm.logp(pm.MvNormal.dist(0, chol=chol), scores.T)
        pm.Potential("copula", joint - pm.logp(pm.Normal.dist(), scores).sum(axis=0))

        pm.Deterministic("mean", means, dims="feature")
        pm.Deterministic("sd", sds, dims="feature")
        pm.Deterministic("corr", chol @ chol.T, dims=("feature", "other"))
    return model


def continuous(name, column, mean_scale, sd_scale):
    """Add a normal column to the model; give its standard normal scores, mean and SD."""
    centre, scale, gaps = column.mean(), column.std(), column.isna().to_numpy()
    mu, sigma = pm.Normal(f"mu_{name}", 0, mean_scale), pm.HalfNormal(f"sigma_{name}", sd_scale)
    values = ((column - centre) / scale).to_numpy(float, na_value=0)
    pm.Normal(f"observed_{name}", mu, sigma, observed=values[~gaps])
    scores = (values - mu) / sigma
    if gaps.any():
        scores = scores[gaps.nonzero()].set(pm.Normal(f"missing_{name}", shape=int(gaps.sum())))
    return scores, centre + scale * mu, scale * sigma


def categorical(name, column):
    """Add a discrete column to the model; give its latent scores, mean and SD."""
    codes, gaps, levels = column.codes, column.isna(), np.arange(len(column.categories))
    prob = pm.Dirichlet(f"prob_{name}", np.ones(levels.size))
    pm.Categorical(f"observed_{name}", prob, observed=codes[~gaps])

    # Thresholds are the probits of the cumulative probabilities. Sampling where a value lies
    # within its category, not the value itself, lets the thresholds move freely.
    start = pm.math.where(gaps, 0, (prob.cumsum() - prob)[codes])
    width = pm.math.where(gaps, 1, prob[codes])
    scores = pm.math.probit(start + width * pm.Uniform(f"position_{name}", shape=len(codes)))
    mean = prob @ levels
    return scores, mean, pm.math.sqrt(prob @ (levels - mean) ** 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("--discrete", nargs="+", required=True)
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.discrete):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean", "sd", "corr"], ci_prob=0.95).to_string())
