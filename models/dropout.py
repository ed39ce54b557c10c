"""A trial whose subjects leave by a probit in their current outcome (Diggle and Kenward 1994).

P(seen at visit t | still in) = Φ(a[arm, t] + g × the last observed outcome + slope × y_t),
with the outcomes standardised over all visits.

python models/dropout.py long.csv PATIENT VISIT CHANGE THERAPY -0.5 --covariates BASVAL
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm


def build(long, subject, visit, outcome, arm, slope, covariates=()):
    """Visits sort in their order. Covariates are numeric."""
    wide = long.pivot(index=subject, columns=visit, values=outcome)
    centre, scale = long[outcome].mean(), long[outcome].std()
    y = ((wide - centre) / scale).to_numpy()
    seen, (n, visits) = ~np.isnan(y), y.shape
    baseline = long.groupby(subject)[[arm, *covariates]].first()
    group, arms = pd.factorize(baseline[arm], sort=True)

    terms = np.column_stack([np.eye(len(arms))[group, 1:], baseline[list(covariates)]])
    terms = terms - terms.mean(axis=0)
    orthogonaliser = np.linalg.inv(np.linalg.cholesky(terms.T @ terms / (n - 1)))
    # One subject for each arm, with everyone's average covariates.
    typical = np.zeros((len(arms), terms.shape[1]))
    typical[:, : len(arms) - 1] = np.eye(len(arms))[:, 1:] - np.bincount(group)[1:] / n

    leaves = np.arange(visits) == (seen * np.arange(1, visits + 1)).max(axis=1)[:, None]
    last = pd.DataFrame(y).ffill(axis=1).shift(axis=1).fillna(0.0).to_numpy()
    who, when = np.nonzero(seen | leaves)  # a gap that a subject returns from has no term

    with pm.Model(coords={"arm": arms, "visit": wide.columns}) as model:
        sd = np.nanstd(y, axis=0, ddof=1)
        mu = pm.Normal("mu", np.nanmean(y, axis=0), 10 * sd)
        effect = orthogonaliser.T @ pm.Normal("effect", 0, 10 * sd, shape=(terms.shape[1], visits))
        # The prior of Huang and Wand (2013), as in mar_marginal_lkj.py.
        df = visits + 1
        residual_sd = pm.HalfStudentT("residual_sd", df, sd * np.sqrt(3 / (df * (df + 1))))
        root = pm.LKJCorr("partial", n=visits, eta=1) / residual_sd[:, None]

        # A gap is one more unknown. Its prior is flat because the rows' density is its model.
        rows = pm.Data("recorded", np.nan_to_num(y))
        rows = rows[(~seen).nonzero()].set(pm.Flat("missing", shape=int((~seen).sum())))
        whitened = (rows - mu - terms @ effect) @ root
        pm.Potential("rows", n * pm.math.log(root.diagonal()).sum() - (whitened**2).sum() / 2)

        a, g = pm.Normal("a", 0, 2.5, dims=("arm", "visit")), pm.Normal("g", 0, 2.5)
        index = a[group[who], when] + g * last[who, when] + slope * rows[who, when]
        sign = np.where(seen[who, when], 1, -1)
        pm.Potential("staying", pm.logcdf(pm.Normal.dist(), sign * index))

        pm.Deterministic("mean", centre + scale * (mu + typical @ effect), dims=("arm", "visit"))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("csv", "subject", "visit", "outcome", "arm"):
        parser.add_argument(name)
    parser.add_argument("slope", type=float)
    parser.add_argument("--covariates", nargs="*", default=())
    args = vars(parser.parse_args())
    with build(pd.read_csv(args.pop("csv")), **args):
        idata = pm.sample(1000, chains=4, nuts_sampler="nutpie", random_seed=1)
    print(az.summary(idata, var_names=["mean"], ci_prob=0.95).to_string())
