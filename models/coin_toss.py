"""The rate of heads, when some tosses were not recorded.

A toss is heads (1) when a standard normal z falls in the top `rate` of its distribution, and is
recorded with probability Φ(a + slope × z). A slope of 0 is MAR: the rate's posterior is then
Beta(1 + heads, 1 + tails).

    python models/coin_toss.py data.csv heads --slope -0.5
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(df, column, slope=0.0):
    """`column` holds 0, 1 and gaps. A negative `slope` means that heads tend to go unrecorded."""
    tosses = df[column].to_numpy(float, na_value=np.nan)
    gaps, heads = np.isnan(tosses), tosses == 1
    if not (gaps | heads | (tosses == 0)).all():
        raise ValueError(f"{column!r} must hold only 0, 1 and gaps.")

    with pm.Model(coords={"feature": [column]}) as model:
        rate = pm.Uniform("rate")
        pm.Bernoulli("tosses", rate, observed=heads[~gaps])

        # Each z lies somewhere in the share of the distribution that its toss allows.
        start = heads * (1 - rate)
        width = gaps + heads * rate + (tosses == 0) * (1 - rate)
        z = pm.math.probit(start + width * pm.Uniform("position", shape=len(df)))

        index = pm.Normal("a", 0, 2.5) + slope * z
        pm.Potential("selection", pm.logcdf(pm.Normal.dist(), np.where(gaps, -1, 1) * index))

        pm.Deterministic("mean", rate[None], dims="feature")
        pm.Deterministic("sd", pm.math.sqrt(rate * (1 - rate))[None], dims="feature")
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    parser.add_argument("column")
    parser.add_argument("--slope", type=float, default=0.0)
    args = parser.parse_args()
    with build(pd.read_csv(args.csv, skip_blank_lines=False), args.column, args.slope):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["rate"], ci_prob=0.95).to_string())
