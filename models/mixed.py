"""A random slope with a cross-level interaction, whose predictor x has gaps.

python models/mixed.py data.csv --y score --x study --w funding --cluster school
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, y, x, w, cluster):
    """y ~ x * w + (1 + x | cluster), where w has one value a cluster and x a latent mean in each.

    Only x may have gaps, which are missing at random. The priors suit columns of about unit size.
    """
    outcome, predictor, moderator = (df[name].to_numpy(float) for name in (y, x, w))
    gaps, (of_row, clusters) = np.isnan(predictor), pd.factorize(df[cluster])
    count = len(clusters)

    with pm.Model(coords={"term": ["Intercept", x, w, f"{x}:{w}"]}) as model:
        line = pm.Normal("line", 0, 10, shape=2)
        of_clusters = moderator[np.unique(of_row, return_index=True)[1]]
        means = pm.Normal("means", line[0] + line[1] * of_clusters, pm.HalfCauchy("between", 1))
        mean, within = means[of_row], pm.HalfCauchy("within", 1)
        pm.Normal("observed", mean[~gaps], within, observed=predictor[~gaps])
        missing = pm.Normal("missing", mean[gaps], within, shape=int(gaps.sum()))
        completed = pm.math.as_tensor(np.nan_to_num(predictor))[gaps.nonzero()].set(missing)

        sds = pm.HalfCauchy.dist(1, shape=2)
        root, corr, sds = pm.LKJCholeskyCov("root", n=2, eta=1, sd_dist=sds)
        pm.Deterministic("random", pm.math.stack([sds[0], sds[1], corr[0, 1]]))
        effects = (root @ pm.Normal("white", shape=(2, count)))[:, of_row]
        coef = pm.Normal("coef", 0, 10, dims="term")
        slope = coef[1] + coef[3] * moderator + effects[1]
        eta = coef[0] + coef[2] * moderator + effects[0] + slope * completed
        pm.Normal("outcome", eta, pm.HalfCauchy("sigma", 1), observed=outcome)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    for role in ("y", "x", "w", "cluster"):
        parser.add_argument(f"--{role}", required=True)
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.y, args.x, args.w, args.cluster):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["coef", "random"], ci_prob=0.95).to_string())
