"""The simulated tables of `bm.example`. As a script, it writes their files again."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayes_missing as bm

FOLDER = Path(bm.__file__).parent / "files" / "example_data"


def applicants() -> pd.DataFrame:
    whole = bm.simulate(1000, 0.6, mean=[100, 50], sd=[15, 10], columns=["IQ", "test"], seed=1)
    whole = whole.round().astype("Int64")
    return whole.assign(test=whole["test"].where(whole["IQ"] >= 100))


def questionnaire() -> pd.DataFrame:
    columns = ["A1", "A2", "A3", "A4", "mood"]
    whole = bm.simulate(400, 0.5, mean=3, sd=1, columns=columns, seed=1).round().clip(1, 5)
    whole["A1"] = 6 - whole["A1"]
    return bm.ampute(whole, ["A1", "A2"], 0.2, "mar", seed=1).astype("Int64")


def survey() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    corr = [[1, -0.4, 0.3], [-0.4, 1, -0.4], [0.3, -0.4, 1]]
    whole = bm.simulate(600, corr, mean=[5, 5, 7], columns=["support", "stress", "sleep"], seed=1)
    return bm.ampute(whole.round(2), "sleep", 0.25, "mar", seed=1).assign(
        sex=rng.choice(["f", "m"], 600),
        w=rng.uniform(1, 5, 600).round(2),
        psu=rng.integers(1, 4, 600),
        region=1 + np.arange(600) // 60,
    )


def pupils() -> pd.DataFrame:
    school = np.repeat(np.arange(60), 15)
    between = bm.simulate(60, -0.3, sd=0.5, columns=["ses", "score", "size"], seed=1)
    within = bm.simulate(900, 0.5, columns=["ses", "score"], seed=2).assign(size=0.0)
    whole = (within + between.iloc[school].reset_index(drop=True)).round(2)
    whole["size"] = (400 + 200 * whole["size"]).round().astype(int)
    return bm.ampute(whole, "score", 0.25, "mar", seed=1).assign(school=school + 1)


if __name__ == "__main__":
    for simulate in (applicants, questionnaire, survey, pupils):
        simulate().to_csv(FOLDER / f"{simulate.__name__}.csv", index=False)
