"""Fits side by side."""

import pandas as pd

import bayes_missing as bm
from testing.datasets import load

SUMMARY = ["mean", "sd", "median", "lower", "upper"]


def test_fits_side_by_side_are_matched_by_name():
    df = load("airquality")
    fits = {"MAR": bm.fit(df, seed=1), "FIML": bm.fiml(df[["Temp", "Wind", "Ozone"]])}
    table = bm.compare_fits(fits).table
    assert len(table) == 2 * (3 + 3)
    assert table.loc["corr[Ozone, Temp]", "median"].to_dict() == {
        name: each.corr.Ozone.Temp for name, each in fits.items()
    }
    target = bm.Coef("Ozone ~ Wind", "Wind")
    row = bm.compare_fits(fits, target).table.loc[target.label, "MAR"]
    pd.testing.assert_series_equal(
        row[SUMMARY[1:]].astype(float), fits["MAR"].estimate(target)[1:], check_names=False
    )
