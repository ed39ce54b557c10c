"""Small problems that between them use every kind of cell, mechanism and prior."""

import numpy as np
import pandas as pd

import bayes_missing as bm
from testing.montecarlo import normal_table, with_gaps


def scenario(name, seed=0, n=60):
    """The data and the keyword arguments of `bm.fit`."""
    rng = np.random.default_rng(seed)
    full = normal_table(rng, n, r=0.5)
    df = with_gaps(rng, full)
    site = rng.choice(["a", "b", "c"], n)
    grades = df.assign(
        y=np.where(df.y.isna(), np.nan, df.y > 0.3),
        z=np.where(df.z.isna(), np.nan, np.digitize(df.z, [-0.8, 0, 0.5])),
    )
    types = {"y": bm.Binary(), "z": bm.Ordinal()}
    two = [bm.Selection("y", -0.7, ["x"]), bm.Selection("z", 0.5, ["x", "y"])]
    return {
        "mar": (df, {}),
        "covariates": (df.assign(site=site), {"covariates": ["site"]}),
        "selection": (df, {"mechanism": bm.Selection("y", -0.8, ["x"])}),
        "two selections": (df, {"mechanism": two}),
        "slope prior": (df, {"mechanism": bm.Selection("y", bm.Normal(-0.5, 0.3), ["x"])}),
        "free slope": (
            df.assign(u=rng.normal(size=n) + df.y.isna()),
            {"mechanism": bm.Selection("y", "free", ["x"], ["u"])},
        ),
        "categories": (grades, {"types": types}),
        "categories, covariates": (grades.assign(s=site), {"types": types, "covariates": ["s"]}),
        "categories, selection": (
            grades.assign(x=df.x > 0),
            {"types": types | {"x": bm.Binary()}, "mechanism": bm.Selection("y", -0.6, ["x"])},
        ),
        "censored": (
            df.assign(x=df.x.clip(-0.5), y=df.y.clip(-1, 0.8)),
            {"types": {"x": bm.Censored(lower=-0.5), "y": bm.Censored(-1, 0.8)}},
        ),
        "truncated": (
            df.assign(z=full.z)[(full.x > -1.2) & (full.z < 1.5)],
            {"types": {"x": bm.Truncated(lower=-1.2), "z": bm.Truncated(upper=1.5)}},
        ),
    }[name]


def design(name, n=120):
    """As `scenario`, for the models that have a result or a target of their own."""
    rng = np.random.default_rng(0)
    df, unit = with_gaps(rng, normal_table(rng, n, r=0.5)), np.arange(n) % 20
    region = pd.Series(rng.choice(["east", "north", "west"], n)).mask(rng.random(n) < 0.2)
    by_school = df + normal_table(rng, 20).to_numpy()[unit]
    return {
        "scale": (df, {"scales": {"total": bm.Scale(["x", "y", "z"])}}),
        "weighted groups": (
            df.assign(arm=np.where(unit % 2, "a", "b"), w=rng.uniform(1, 3, n)),
            {"group": "arm", "weights": "w"},
        ),
        "two levels": (by_school.assign(school=unit), {"multilevel": "school"}),
        "outcome": (
            df.assign(region=region),
            {"outcome": "y ~ x * z + region", "types": {"region": bm.Nominal()}},
        ),
    }[name]


def cut_off(rng):
    """A design for `bm.study` that another process can import."""
    return bm.ampute(bm.simulate(200, 0.6, seed=rng), "x2", 0.5, "cutoff", seed=rng)


AUGMENTED = [
    "mar", "covariates", "selection", "two selections",
    "categories", "categories, covariates", "censored",
]  # fmt: skip
ALL = [*AUGMENTED, "slope prior", "free slope", "categories, selection", "truncated"]
DESIGNS = {
    "scale": bm.Alpha("total"),
    "weighted groups": bm.Mean("y", group="a"),
    "two levels": bm.ICC("y"),
    "outcome": bm.Coef("y ~ x * z + region", "x:z"),
}
