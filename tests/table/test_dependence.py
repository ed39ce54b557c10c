"""Rows that are not an independent, equally weighted sample do not pass in silence."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.standard_normal((120, 2)), columns=["x", "y"])
REPEATS = np.tile(np.arange(30), 4)
POSITIVE = RNG.lognormal(size=120)


def said(data, *columns, **options):
    notes = bm.fiml(data, *columns, **options).warnings
    return " ".join(str(note) for note in notes if note.code == "dependence")


@pytest.mark.parametrize("name", ["id", "Subject", "PATIENT", "participant_id"])
@pytest.mark.parametrize("values", [REPEATS, [f"p{k}" for k in REPEATS]])
def test_a_repeating_identifier_is_refused_with_every_way_out(name, values):
    ways = f"120 rows have 30 values.*bm.trial.*bm.widen.*cluster='{name}'.*multilevel='{name}'"
    with pytest.raises(bm.DataError, match=ways):
        bm.fit(TABLE.assign(**{name: values}))


def test_naming_the_columns_leaves_a_warning_and_naming_the_cluster_none():
    long = TABLE.assign(id=REPEATS)
    assert "'id' repeats" in said(long, ["x", "y"])
    assert not said(long, cluster="id")


def test_pupils_numbered_within_schools_point_to_the_school_and_are_not_modelled():
    pupils = TABLE.assign(school=np.arange(120) // 20, student_no=np.arange(120) % 20)
    with pytest.raises(bm.DataError, match="If each 'school' numbers its own people"):
        bm.fiml(pupils)
    assert list(bm.fiml(pupils, cluster="school").columns) == ["x", "y"]


def test_a_file_that_is_read_in_pieces_is_checked_too(tmp_path):
    TABLE.assign(id=REPEATS).to_csv(tmp_path / "long.csv", index=False)
    with pytest.raises(bm.DataError, match="'id' repeats"):
        bm.fiml(bm.scan(tmp_path / "long.csv"))


@pytest.mark.parametrize(
    ("name", "values", "argument"),
    [
        ("school", REPEATS, "cluster"),
        ("clinic_id", [f"c{k}" for k in REPEATS], "cluster"),
        ("WTMEC2YR", 1000 * POSITIVE, "weights"),
        ("weight", POSITIVE / POSITIVE.mean(), "weights"),
    ],
)
def test_a_column_like_part_of_a_design_is_named_with_its_argument(name, values, argument):
    data = TABLE.assign(**{name: values})
    assert f"`{argument}='{name}'`" in said(data)
    assert f"`{argument}='{name}'`" in said(data, ["x", "y"])
    assert not said(data, **{argument: name})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(120)),
        ("weight", 60 + POSITIVE),
        ("student", REPEATS % 2),
        ("party_id", REPEATS % 7),
        ("PID", REPEATS % 7),
        ("family", POSITIVE),
        ("subject", np.take(["maths", "art", "music"], REPEATS % 3)),
    ],
)
def test_an_ordinary_column_passes(name, values):
    assert not said(TABLE.assign(**{name: values}))


def test_a_modelled_identifier_is_named():
    assert "'id' looks like an identifier" in said(TABLE.assign(id=range(120)), ["id", "x"])


@pytest.mark.parametrize(
    "dtype", ["Int64", "Float32", "double[pyarrow]", "int8[pyarrow]", "category", "str", object]
)
@pytest.mark.parametrize("name", ["school", "unit"])
def test_a_cluster_of_any_dtype_is_found(name, dtype):
    unit = np.arange(120) // 6
    data = TABLE.assign(**{name: pd.Series(unit).astype(dtype)}, y=TABLE.y + 5 * POSITIVE[unit])
    assert f"`cluster='{name}'`" in said(data, ["x", "y"])
    assert not said(data.assign(half=(unit % 2).astype(float)), ["x", "y"], cluster=name)


def test_an_infinite_value_in_another_column_is_passed_over():
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert not said(TABLE.assign(other=np.r_[np.inf, REPEATS[1:]]), ["x", "y"])
