"""A simulated survey, with lavaan's and survey's answers from ``tests/reference/survey.R``."""

import json

import pandas as pd

import bayes_missing as bm
from testing.datasets import FOLDER

FILE = FOLDER / "survey.csv"
ANSWERS = json.loads((FOLDER / "survey.json").read_text())
DESIGN = {"weights": "w", "cluster": "psu", "strata": "stratum"}
XYZ = ["x", "y", "z"]
SHORT = bm.Sampler(chains=2, draws=1000)


def survey() -> pd.DataFrame:
    return pd.read_csv(FILE)
