"""The example trial's roles, and simulated trials with a known effect."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

ANTIDEPRESSANT = {
    "subject": "PATIENT",
    "visit": "VISIT",
    "outcome": "CHANGE",
    "arm": "THERAPY",
    "reference": "PLACEBO",
    "covariates": ["BASVAL"],
}
SIMULATED = {
    "subject": "id",
    "visit": "week",
    "outcome": "y",
    "arm": "arm",
    "reference": "arm 0",
    "covariates": ["baseline"],
}


def simulated_trial(
    rng, per_arm, visits=4, effects=(0.0,), *, stay=1.3, on_last=-0.4, on_current=0.0, gaps=0.0
):
    """The observed rows. Each arm's effect grows evenly to its entry of `effects`.

    From the second visit, a subject stays with probability
    Φ(stay + on_last × the previous outcome + on_current × this one).
    """
    arm = np.repeat(np.arange(len(effects) + 1), per_arm)
    time, n = np.arange(1, visits + 1) / visits, len(arm)
    sd = 0.7 + 0.4 * time
    cov = (0.3 + 0.7 * 0.3 ** np.abs(time - time[:, None])) * np.outer(sd, sd)
    baseline = rng.standard_normal(n)
    y = rng.multivariate_normal(-0.5 * time, cov, n) + 0.5 * baseline[:, None]
    y += np.array([0.0, *effects])[arm, None] * time
    stays = rng.random((n, visits - 1)) < ndtr(stay + on_last * y[:, :-1] + on_current * y[:, 1:])
    seen = np.cumprod(np.column_stack([np.ones(n), stays]), axis=1).astype(bool)
    seen[:, 1:-1] &= rng.random(seen[:, 1:-1].shape) >= gaps
    who, when = np.nonzero(seen)
    columns = {"id": who, "week": when + 1, "y": y[seen], "baseline": baseline[who]}
    return pd.DataFrame(columns).assign(arm=[f"arm {k}" for k in arm[who]])


def simulated_discrete_trial(
    rng, family, per_arm, visits=3, effect=0.0, *, strategy="MAR", stay=0.9, on_last=-0.5
):
    """A binary or count trial of two arms, with every row: `y` is `full` until dropout.

    The effect, in probits or log rates, grows evenly to `effect`. From the second visit a subject
    stays with probability Φ(stay + on_last × whether the previous outcome was above 0). The active
    arm's dropouts then follow `strategy`, which is written here apart from the package's own.
    """
    arm, time = np.repeat([0, 1], per_arm), np.arange(1, visits + 1) / visits
    baseline, n = rng.standard_normal(2 * per_arm), 2 * per_arm
    reference = -0.6 + 0.5 * time + 0.4 * baseline[:, None]
    assigned = reference + effect * arm[:, None] * time
    corr = 0.4 + 0.6 * 0.2 ** np.abs(time - time[:, None])
    noise, frailty = rng.multivariate_normal(np.zeros(visits), corr, n), rng.gamma(2, 0.5, (n, 1))
    exposure = rng.uniform(1.5, 2.5, (n, 1)) * np.ones(visits)
    full = assigned + noise > 0
    if family == "negbin":
        full = rng.poisson(frailty * exposure * np.exp(assigned))
    stays = rng.random((n, visits - 1)) < ndtr(stay + on_last * (full[:, :-1] > 0))
    seen = np.cumprod(np.column_stack([np.ones(n), stays]), axis=1).astype(bool)

    last = seen.sum(axis=1, keepdims=True) - 1
    gained = np.take_along_axis(assigned - reference, last, axis=1)
    later = {
        "MAR": assigned,
        "JR": reference,
        "CR": reference,
        "CIR": reference + gained,
        "LMCF": np.take_along_axis(assigned, last, axis=1) * np.ones(visits),
    }[strategy]
    if strategy == "CR" and family == "logit":
        # Each dropout goes on as a subject of the reference arm with the same outcomes so far.
        waiting = np.flatnonzero(~seen[:, -1])
        while len(waiting):
            noise[waiting] = rng.multivariate_normal(np.zeros(visits), corr, len(waiting))
            differs = (reference[waiting] + noise[waiting] > 0) != full[waiting]
            waiting = waiting[(differs & seen[waiting]).any(axis=1)]
    elif strategy == "CR":  # and with the frailty that their counts would suggest in that arm
        expected = (exposure * np.exp(reference) * seen).sum(axis=1, keepdims=True)
        frailty = rng.gamma(2 + (full * seen).sum(axis=1, keepdims=True), 1 / (2 + expected))
    if family == "negbin":
        full = np.where(seen, full, rng.poisson(frailty * exposure * np.exp(later)))
    else:
        full = np.where(seen, full, later + noise > 0).astype(int)
    who, when = np.divmod(np.arange(n * visits), visits)
    return pd.DataFrame(
        {
            "id": who,
            "week": when + 1,
            "y": np.where(seen, full, np.nan).ravel(),
            "full": full.ravel(),
            "years": exposure.ravel(),
            "baseline": baseline[who],
            "arm": np.array(["arm 0", "arm 1"])[arm[who]],
        }
    )


def discrete_options(family):
    return SIMULATED | {"family": family, "exposure": "years" if family == "negbin" else None}


def true_discrete_effect(family, **settings):
    """At the last visit: the risk difference, or the rate ratio, of 500,000 subjects an arm."""
    long = simulated_discrete_trial(np.random.default_rng(0), family, 500_000, **settings)
    totals = long[long["week"] == long["week"].max()].groupby("arm")[["full", "years"]].mean()
    if family == "logit":
        return totals["full"].diff().iloc[1]
    rates = totals["full"] / totals["years"]
    return rates.iloc[1] / rates.iloc[0]


def adam_files():
    """Synthetic ADEFF and ADSL tables: two parameters, with baseline and unscheduled rows.

    S-001 and S-031 have nothing after baseline, and S-091 was never randomised.
    """
    rng = np.random.default_rng(3)
    names = np.array([f"S-{k:03d}" for k in range(1, 92)])
    adsl = pd.DataFrame(
        {
            "USUBJID": names,
            "TRT01P": [*np.repeat(["Placebo", "5 mg", "10 mg"], 30).tolist(), None],
            "SITEID": rng.choice(["101", "102", "205", "310"], 91),
            "SEX": np.resize(["F", "M"], 91),
        }
    )
    parts = []
    for parameter, level in (("HBA1C", 8.0), ("FPG", 10.0)):
        long = simulated_trial(rng, 30, 3, [-0.6, -1.0], stay=1.1)
        first = long[long["week"] == 1]
        later = long[~long["id"].isin([0, 30])]
        rows = pd.concat([first.assign(week=0, y=np.nan), later, first.iloc[1:4].assign(week=4)])
        weeks = np.array([0, 4, 12, 24, 99])[rows["week"]]
        special = {0: "Baseline", 99: "Unscheduled"}
        columns = {
            "USUBJID": names[rows["id"]],
            "PARAMCD": parameter,
            "AVISIT": [special.get(week, f"Week {week}") for week in weeks],
            "AVISITN": weeks,
            "BASE": (level + rows["baseline"]).round(1).to_numpy(),
            "CHG": rows["y"].round(2).to_numpy(),
            "ANL01FL": np.where(np.isin(weeks, list(special)), "", "Y"),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True), adsl
