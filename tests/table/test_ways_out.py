"""Each refusal of a table or a column recommends calls that work."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
ROWS = np.arange(240)
XY = bm.ampute(bm.simulate(240, 0.4, columns=["x", "y"], seed=1), ["y"], 0.2, "mar", seed=1)
XY += RNG.normal(size=(60, 2))[ROWS // 4]
NOISE = RNG.normal(size=240)
THREE = RNG.choice(["low", "mid", "high"], 240)
ORDER = bm.Ordinal(["low", "mid", "high"])
SCALE = {"s": ["x", "v"]}

# The columns to add, the refused arguments, a part of the message, and the arguments it names.
REFUSALS = {
    "text": (
        {"v": THREE},
        {"columns": ["x", "v"]},
        "bm.Nominal.. or bm.Ordinal",
        [{"types": {"v": bm.Nominal()}}, {"types": {"v": ORDER}}],
    ),
    "no order": (
        {"v": THREE},
        {"types": {"v": bm.Ordinal()}},
        "lowest first",
        [{"types": {"v": ORDER}}, {"types": {"v": bm.Nominal()}}],
    ),
    "three as binary": (
        {"v": ROWS % 3},
        {"types": {"v": bm.Binary()}},
        "Use bm.Ordinal",
        [{"types": {"v": bm.Ordinal()}}],
    ),
    "many categories": (
        {"v": ROWS % 80},
        {"types": {"v": bm.Ordinal()}},
        "continuous number",
        [{"columns": ["x", "v"]}],
    ),
    "constant": ({"v": 1}, {}, "Leave it out of `columns`", [{"columns": ["x", "y"]}]),
    "one category": (
        {"v": 1},
        {"types": {"v": bm.Binary()}},
        "Model it alone",
        [{"columns": ["v"], "types": {"v": bm.Binary()}}],
    ),
    "codes": (
        {"v": np.where(ROWS < 9, -99, NOISE)},
        {},
        "bm.Continuous",
        [{"types": {"v": bm.Continuous()}}],
    ),
    "all at a bound": (
        {"v": ROWS % 2},
        {"types": {"v": bm.Censored(0, 1)}},
        "Use bm.Binary",
        [{"types": {"v": bm.Binary()}}],
    ),
    "covariate with gaps": (
        {"v": np.where(ROWS < 9, None, THREE)},
        {"covariates": ["v"]},
        "moving it to `columns`",
        [{"columns": ["x", "v"], "types": {"v": bm.Nominal()}}],
    ),
    "instrument with gaps": (
        {"v": np.where(ROWS < 9, np.nan, NOISE)},
        {"mechanism": bm.Selection("y", 0.5, ["x"], instruments=["v"])},
        "name it in `predictors`",
        [{"mechanism": bm.Selection("y", 0.5, ["x", "v"])}],
    ),
    "shift beside truncation": (
        {},
        {"types": {"x": bm.Truncated(-9)}, "mechanism": bm.Shift("y", 1)},
        "Use a Selection",
        [{"types": {"x": bm.Truncated(-9)}, "mechanism": bm.Selection("y", 1)}],
    ),
    "long file": (
        {"id": ROWS // 4},
        {},
        "cluster='id'.*multilevel='id'.*name the `columns`",
        [{"cluster": "id"}, {"multilevel": "id"}, {"columns": ["x", "y"]}],
    ),
    "many groups": (
        {"v": ROWS // 4},
        {"group": "v"},
        "multilevel='v'.*cluster='v'",
        [{"multilevel": "v"}, {"cluster": "v"}],
    ),
    "clusters across strata": (
        {"v": ROWS // 4, "u": ROWS % 2},
        {"cluster": "v", "strata": "u"},
        r"leave `strata` out.*cluster=\['u', 'v'\]",
        [{"cluster": "v"}, {"cluster": ["u", "v"], "strata": "u"}],
    ),
    "two clusters": (
        {"v": ROWS % 2},
        {"multilevel": "v"},
        "as `group` or in `covariates`",
        [{"group": "v"}, {"covariates": ["v"]}],
    ),
    "group within clusters": (
        {"v": ROWS // 8, "u": ROWS % 2},
        {"multilevel": "v", "group": "u"},
        r"cluster='v'.*as a column.*multilevel=\['u', 'v'\]",
        [
            {"cluster": "v", "group": "u"},
            {"multilevel": "v"},
            {"multilevel": ["u", "v"], "group": "u"},
        ],
    ),
    "levels and weights": (
        {"v": ROWS // 4, "u": 1 + ROWS % 2},
        {"multilevel": "v", "weights": "u"},
        "Use `cluster` with `weights`",
        [{"cluster": "v", "weights": "u"}],
    ),
    "item in words": (
        {"v": THREE},
        {"scales": SCALE},
        r"bm.Ordinal\(levels",
        [{"scales": SCALE, "types": {"v": ORDER}}],
    ),
    "censored item": (
        {"v": ROWS % 4},
        {"scales": SCALE, "types": {"v": bm.Censored(0)}},
        "Declare it bm.Ordinal",
        [{"scales": SCALE, "types": {"v": bm.Ordinal()}}, {"scales": SCALE}],
    ),
}


def fit(data, **arguments):
    return bm.fit(data, sampler=bm.Sampler(40, 1), seed=1, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("name", REFUSALS)
def test_arguments_that_a_refusal_recommends(name):
    columns, refused, message, ways_out = REFUSALS[name]
    data = XY.assign(**columns)
    with pytest.raises(bm.DataError, match=message):
        fit(data, **refused)
    for arguments in ways_out:
        assert np.isfinite(fit(data, **arguments).summary()["lower"]).all()


@pytest.mark.parametrize(
    ("columns", "arguments", "message", "mend"),
    [
        (
            {"v": np.resize(["f", "f ", "m", "m"], 240)},
            {"group": "v"},
            r"astype\('str'\).str.split\(\).str.join\(' '\)",
            lambda v: v.astype("str").str.split().str.join(" "),
        ),
        (
            {"v": np.resize(["Europe", "NA"], 240)},
            {"group": "v"},
            "make the column a categorical",
            lambda v: v.astype("category"),
        ),
    ],
)
def test_changes_to_a_column_that_a_refusal_recommends(columns, arguments, message, mend):
    data = XY.assign(**columns)
    with pytest.raises(bm.DataError, match=message):
        bm.fiml(data, **arguments)
    assert len(bm.fiml(data.assign(v=mend(data["v"])), **arguments).groups) == 2


def test_a_gap_in_a_truncated_column_can_be_censored():
    data = XY.assign(x=XY.x.where(XY.x > -1))
    with pytest.raises(bm.DataError, match="fill in the bound and use bm.Censored"):
        bm.fiml(data, types={"x": bm.Truncated(-1)})
    mean = bm.fiml(data.fillna({"x": -1}), types={"x": bm.Censored(-1)}).estimate(bm.Mean("x"))
    assert abs(mean["estimate"] - XY.x.mean()) < mean["se"]


@pytest.mark.parametrize(
    ("lines", "message", "options"),
    [
        (["kg,cm"], r"`skip_lines` \(2 if", {"skip_lines": [2]}),
        (["1,2"] * 5 + ["<5,3"], "declare it in `na_values`", {"na_values": "<5"}),
        (["-99,2"] * 5, "Declare them in `na_values`", {"na_values": -99}),
    ],
)
def test_reading_options_that_a_refusal_recommends(tmp_path, lines, message, options):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["x,y", *lines, XY.to_csv(index=False, header=False)]))
    with pytest.raises(bm.DataError, match=message):
        bm.fiml(path)
    assert bm.fiml(bm.read(path, **options)).columns == ["x", "y"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "made", "formula", "term"),
    [
        ("product_a.csv", "demand_x_control", "burnout ~ demand + control", "demand * control"),
        ("product_a_square.csv", "agesq", "sbp ~ age", "I(age**2)"),
    ],
)
def test_the_term_for_a_ready_made_column(request, file, made, formula, term):
    data = pd.read_csv(request.path.parent / "samples" / file)
    with pytest.raises(bm.DataError) as raised:
        bm.fit(data, outcome=f"{formula} + {made}")
    assert f"Write {term} in" in str(raised.value)
    assert bm.fit(data.drop(columns=made), outcome=f"{formula} + {term}", seed=1).diagnostics.ok


def test_levels_keep_na_as_a_category(tmp_path, run):
    data = XY.assign(v=np.resize(["Europe", "NA", "NA"], 240))
    data.to_csv(path := tmp_path / "table.csv", index=False, na_rep="NA")
    for source in (data, path):
        ml = bm.fiml(source, ["v"], types={"v": bm.Binary(["Europe", "NA"])})
        assert ml.mean["v"] == pytest.approx(2 / 3)
    assert "0.667" in run("fiml", path, "--columns", "v", "--binary", "v=Europe,NA")
