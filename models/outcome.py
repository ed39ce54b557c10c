"""A regression with an interaction, whose predictor x has gaps: p(x | z) p(y | x, z).

python models/outcome.py data.csv --y score --x income --z age --family normal
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, y, x, z, family="normal"):
    """`coef` has the intercept and the coefficients of x, z and x·z, in the data's units.

    Only x may have gaps, which are missing at random. The priors suit columns of about unit size.
    """
    outcome, predictor, moderator = (df[name].to_numpy(float) for name in (y, x, z))
    gaps = np.isnan(predictor)

    with pm.Model(coords={"term": ["Intercept", x, z, f"{x}:{z}"]}) as model:
        line = pm.Normal("line", 0, 10, shape=2)
        mean, sd = line[0] + line[1] * moderator, pm.HalfCauchy("sd", 1)
        pm.Normal("observed", mean[~gaps], sd, observed=predictor[~gaps])
        missing = pm.Normal("missing", mean[gaps], sd, shape=int(gaps.sum()))
        completed = pm.math.as_tensor(np.nan_to_num(predictor))[gaps.nonzero()].set(missing)

        coef = pm.Normal("coef", 0, 10, dims="term")
        eta = coef[0] + coef[1] * completed + coef[2] * moderator + coef[3] * completed * moderator
        if family == "logit":
            pm.Bernoulli("outcome", logit_p=eta, observed=outcome)
        elif family == "poisson":
            pm.Poisson("outcome", pm.math.exp(eta), observed=outcome)
        else:
            pm.Normal("outcome", eta, pm.HalfCauchy("sigma", 1), observed=outcome)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    for role in "yxz":
        parser.add_argument(f"--{role}", required=True)
    parser.add_argument("--family", choices=["normal", "logit", "poisson"], default="normal")
    args = parser.parse_args()
    with build(pd.read_csv(args.csv), args.y, args.x, args.z, args.family):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["coef"], ci_prob=0.95).to_string())
