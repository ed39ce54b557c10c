"""A predictor that was computed from incomplete ones is named, with the term to write."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.table.checks import check
from bayes_missing.table.ready_made import require_no_ready_made

SAMPLES = Path(__file__).parent / "samples"


def predictors(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(50, 10, (rows, 3)), columns=["x", "z", "w"])
    return table.assign(x=table.x.mask(rng.random(rows) < 0.3), d=rng.integers(1, 3, rows))


def judge(table):
    require_no_ready_made(check(table), list(table))


@pytest.mark.parametrize(
    ("made", "term"),
    [
        (lambda t: t.x * t.z, "x * z"),
        (lambda t: ((t.x - 50) * (t.z - 48) / 100).round(2), "x * z"),
        (lambda t: t.x * (t.d == 2), "x * d"),
        (lambda t: (t.x**2 / 100).round(1), "I(x**2)"),
        (lambda t: t.x**3, "I(x**3)"),
        (lambda t: np.log10(t.x), "log(x)"),
        (lambda t: t.x / t.z, "z * made"),
        (lambda t: t.x / t.z**2, "made:I(z**2)"),
    ],
)
def test_a_computed_column_is_refused_only_with_gaps(made, term):
    table = predictors().assign(made=made)
    with pytest.raises(bm.DataError, match=re.escape(f"Write {term} in")):
        judge(table)
    judge(table.dropna())


def test_it_is_found_without_complete_rows():
    table = predictors().assign(made=lambda t: t.x * t.z)
    halves = {"u": table.w.iloc[:100] % 1, "v": table.w.iloc[100:] % 1}
    with pytest.raises(bm.DataError, match=r"x \* z"):
        judge(table.assign(**halves))


@pytest.mark.parametrize("seed", range(5))
def test_measured_columns_pass(seed):
    table, rng = predictors(60, seed), np.random.default_rng(seed + 10)
    table["close"] = table.x + rng.normal(0, 0.5, 60)
    table["amount"] = (table.d - 1) * rng.lognormal(0, 2, 60)
    table["year"], table["month"] = 1990 + table.index // 12, table.index % 12
    table["time"], table["other"] = table.index, 2 - table.d
    table.loc[table.x.first_valid_index(), ["z", "w"]] = 1e4, 1e8
    judge(table)
