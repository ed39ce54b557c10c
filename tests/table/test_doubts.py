"""What would give a wrong number that looks right is refused, settled or pointed out."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayes_missing as bm
from bayes_missing.files import sources
from bayes_missing.table import outliers
from bayes_missing.table.checks import check

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def normal(rows=400):
    values = np.random.default_rng(0).normal(size=(rows, 2))
    return pd.DataFrame({"x": values[:, 0], "y": values.sum(axis=1)})


def said(notes):
    return " ".join(map(str, notes))


@pytest.mark.parametrize("limit", [0.2, 0.7])  # rounded up, and rounded down
@pytest.mark.parametrize("stored", ["float32", "Float32", "float64"])
def test_a_limit_in_single_precision_still_censors(limit, stored):
    exact = normal().assign(y=lambda d: d["y"].clip(lower=limit))
    single = exact.assign(y=exact["y"].astype("float32").astype(stored))
    expected = bm.fiml(exact, types={"y": bm.Censored(lower=limit)})
    for bound in (limit, float(single["y"].min())):
        found = bm.fiml(single, types={"y": bm.Censored(lower=bound)})
        assert found.mean["y"] == pytest.approx(expected.mean["y"], abs=1e-5)


def test_measurements_near_a_large_bound_are_not_moved_onto_it():
    frame = pd.DataFrame({"t": 1e9 + np.arange(0.0, 60, 3)})
    assert check(frame, bounds={"t": (1e9, np.inf)}).values[:, 0].tolist() == frame["t"].tolist()


@pytest.mark.parametrize("name", [".imp", "Imputation_", "_Imputation_", "_mi_m", "imputation"])
def test_stacked_imputations_are_refused(name):
    stack = pd.concat([normal(20).assign(**{name: k}) for k in range(3)])
    for data in (stack, dd.from_pandas(stack.reset_index(drop=True), npartitions=2)):
        with pytest.raises(bm.DataError, match="stacked imputations"):
            bm.patterns(data, ["x", "y"])
    assert check(stack[stack[name] == 0], ["x", "y"]).rows == 20


def test_a_variable_that_is_merely_called_imp_is_modelled():
    assert "imp" in check(normal().assign(imp=np.repeat([0, 1], 200))).columns


def test_a_guessed_order_of_two_categories_is_told():
    frame = normal(4).assign(risk=["red", "blue", "blue", "red"])
    for typed in ({}, {"risk": bm.Binary().categories}):
        assert "'red' counts as 1" in said(check(frame, ["risk"], discrete=typed).notes)
    assert (
        check(frame, ["risk"], discrete={"risk": bm.Binary(["red", "blue"]).categories}).notes == ()
    )
    with pytest.raises(bm.DataError, match="no known order.*levels"):
        check(frame, discrete={"risk": bm.Ordinal().categories})


@pytest.mark.parametrize("wild", [{5: 1000}, {399: -60}, {7: 500, 300: 510, 301: -400}])
def test_a_wild_value_is_named_by_its_row_whole_or_in_pieces(wild):
    frame = normal()
    frame.loc[list(wild), "y"] = list(wild.values())
    for data in (frame, dd.from_pandas(frame, npartitions=7)):
        text = said(bm.patterns(data).warnings)
        assert text.count("data row") == len(wild)
        assert all(f"{value} in 'y' (data row {row + 1})" in text for row, value in wild.items())


@pytest.mark.parametrize("rows", [30, 300, 30_000])
def test_skewed_data_are_seldom_called_wild(rows):
    rng = np.random.default_rng(0)
    shape = (100, rows)
    columns = [
        *rng.lognormal(0, 1, shape),
        *-rng.lognormal(0, 2, shape),
        *rng.exponential(1, shape),
        *rng.poisson(0.1, shape).astype(float),
    ]
    alarms = sum(bool(outliers.wild_cells(outliers.extremes(each))) for each in columns)
    assert alarms <= 0.01 * len(columns)


def test_the_reference_data_have_no_wild_value():
    paths = list((Path(__file__).parents[1] / "reference").glob("*.csv"))
    paths = [path for path in paths if ".imp" not in pd.read_csv(path, nrows=0)]
    assert paths
    assert not any("Outliers" in said(check(path).notes) for path in paths)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", np.r_[[1, 2] * 5, 100:490]),  # an identifier only by the later rows
        ("visit", np.r_[[np.nan] * 10, 1:391]),
        ("X", np.r_[1:11, [3, 1] * 195]),  # an identifier only by the first rows
        (".imp", np.repeat([0, 1], 200)),
    ],
)
def test_first_rows_that_mislead_never_do_so_silently(monkeypatch, name, values):
    monkeypatch.setattr(sources, "HEAD_ROWS", 10)
    found = bm.patterns(dd.from_pandas(normal().assign(**{name: values}), npartitions=4))
    doubts = [str(note) for note in found.warnings if " may " in str(note)]
    assert repr(name) in said(doubts)
    assert bm.patterns(dd.from_pandas(normal(), npartitions=4)).warnings == ()


def test_a_dask_mask_from_another_frame_is_aligned_or_refused(tmp_path):
    frame = normal(60).assign(y=lambda d: d["y"].where(d.index % 3 > 0), arm=np.arange(60) < 20)
    for k in range(3):
        frame[20 * k : 20 * k + 20].to_csv(tmp_path / f"{k}.csv", index=False)
    unindexed = dd.read_csv(tmp_path / "*.csv")

    def summary(data, where):
        return bm.fiml(data, ["x", "y"], mechanism=bm.Shift("y", 3, where=where)).summary()

    expected = summary(frame, frame["arm"])
    assert_frame_equal(summary(unindexed, unindexed["arm"]), expected)
    for parts in (2, 3):
        other = dd.from_pandas(frame, npartitions=parts)["arm"]
        assert_frame_equal(summary(dd.from_pandas(frame, npartitions=4), other), expected)
        with pytest.raises(bm.DataError, match="do not line up"):
            summary(unindexed, other)
