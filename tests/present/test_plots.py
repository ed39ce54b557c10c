"""The figures draw the numbers of the tables, and leave matplotlib as they found it."""

import io
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

import bayes_missing as bm
from bayes_missing.present.plots import save_figure
from bayes_missing.present.plots.canvas import CJK_FONTS
from bayes_missing.present.plots.kinds import KINDS
from bayes_missing.present.plots.shapes import correlation_density, density, histograms

CASES = Path(__file__).parents[1] / "cases"
METHODS = {
    "Posterior median": "median",
    "FIML": "fiml",
    "Listwise": "listwise",
    "Pairwise": "pairwise",
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:test_plots")


def gappy(n, p, rate=0.15):
    """Correlated columns. The first is complete, and its high values lose the second."""
    rng = np.random.default_rng(1)
    values = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    values[:, 1:][rng.random((n, p - 1)) < rate] = np.nan
    values[values[:, 0] > 1, 1] = np.nan
    return pd.DataFrame(values).add_prefix("v")


def artist(ax, label):
    (found,) = [each for each in ax.get_children() if str(each.get_label()).startswith(label)]
    return found


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def ticks(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.fixture(scope="module")
def data():
    return gappy(300, 3) * [1, 1e-8, 1] + [0, 0, 1e9]


@pytest.fixture(scope="module")
def fit(data):
    return bm.fit(data, seed=1)


@pytest.fixture(scope="module")
def typed():
    frame = gappy(200, 4).assign(v0=lambda d: (d.v0 > 0) * 1, site=list("ab") * 100)
    frame = frame.assign(v2=frame.v2.round().clip(-1, 1), v3=frame.v3.clip(lower=-1))
    names = ["_yes", r"$\bad{$", "grade", 7]
    return bm.fit(
        frame.set_axis([*names, "site"], axis=1),
        types={"_yes": bm.Binary(), "grade": bm.Ordinal(), 7: bm.Censored(lower=-1)},
        covariates=["site"],
        sampler=bm.Sampler(draws=100),
        seed=1,
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("levels", "paths")])
def test_every_kind_draws_every_type_and_leaves_no_trace(typed, kind):
    pyplot.switch_backend("agg")
    settings, figures = dict(mpl.rcParams), pyplot.get_fignums()
    figure = typed.plot(kind, typed.columns[:2] if kind in ("scatter", "trace") else None)
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    assert r"$\bad{$" in svg.getvalue()
    assert figure.axes[0].get_xlabel()
    assert figure.axes[0].get_ylabel()
    assert (dict(mpl.rcParams), pyplot.get_fignums()) == (settings, figures)


@pytest.mark.parametrize(("kind", "of"), [("compare", "corr"), ("mean", "mean")])
def test_densities_mark_the_numbers_of_the_table(fit, kind, of):
    for ax, (names, row) in zip(fit.plot(kind).axes, fit.compare(of).iterrows(), strict=True):
        assert ax.get_xlabel().endswith(" and ".join(np.atleast_1d(names)))
        for label, column in METHODS.items():
            assert artist(ax, label).get_xdata() == [row[column]]
        shaded = artist(ax, "95%").get_paths()[0].vertices[:, 0]
        assert (shaded.min(), shaded.max()) == (row["lower"], row["upper"])


def test_many_pairs_are_abridged_to_those_where_the_methods_part():
    wide = bm.fit(gappy(400, 12, 0.02), seed=1)
    figure, table = wide.plot(), wide.compare()
    ax = figure.axes[0]
    shown = table.loc[[tuple(label.split(" and ")) for label in ticks(ax)]]
    for label, column in METHODS.items():
        np.testing.assert_array_equal(artist(ax, label).get_xdata(), shown[column])
    ends = np.array(artist(ax, "95%").get_segments())[..., 0]
    np.testing.assert_array_equal(ends, shown[["lower", "upper"]])
    assert "45 of 66 pairs" in words(figure)
    assert (table["listwise"] - table["median"]).abs().idxmax() in shown.index


def test_what_is_not_identified_has_no_point_and_says_so():
    fit = bm.fit(CASES / "never_together.csv", seed=1)
    ax = fit.plot().axes[2]
    assert "not identified" in words(ax)
    assert not {line.get_label() for line in ax.lines} & set(METHODS)
    assert artist(fit.plot("matrix").axes[0], "Not identified").get_xydata().tolist() == [[1, 2]]
    assert "Posterior, r" not in words(fit.plot("scatter", ["form_a", "form_b"]))


def test_latent_correlations_are_named(typed):
    labels = [ax.get_xlabel() for ax in typed.plot().axes]
    assert ["(latent)" in label for label in labels] == [True] * 4 + [False, True]


def test_one_column_shows_its_mean(data):
    alone = bm.fit(data[["v1"]], seed=1)
    for kind, label in (("compare", "Posterior median"), ("forest", "Median")):
        assert list(artist(alone.plot(kind).axes[0], label).get_xdata()) == [alone.mean["v1"]]
    with pytest.raises(bm.DataError, match="2 or more columns"):
        alone.plot("matrix")


def test_matrix_follows_the_order_asked_for(fit):
    ax = fit.plot("matrix", ["v2", "v0"]).axes[0]
    row = fit.compare().loc["v0", "v2"]
    assert ticks(ax) == ["v2", "v0"]
    assert ax.images[0].get_array()[0, 1] == row["upper"] - row["lower"]
    assert ax.images[1].get_array()[1, 0] == row["median"]


def test_forest_puts_each_interval_beside_its_name(fit):
    ax = fit.plot("forest").axes[0]
    lines = [line.get_xydata() for line in ax.lines]
    for y, label in zip(ax.get_yticks(), ticks(ax), strict=True):
        row = fit.compare().loc[tuple(label.split(" and "))]
        x = np.sort(np.concatenate([points[points[:, 1] == y, 0] for points in lines]))
        assert x[::2] == pytest.approx(row[["lower", "median", "upper"]].tolist())


def test_traces_are_the_draws(fit):
    axes = {ax.get_title().split("\n")[0]: ax for ax in fit.plot("trace", ["v2", "v0"]).axes}
    for title, draws in {
        "Correlation of v0 and v2": fit.draws(bm.Corr("v0", "v2")),
        "SD of v2": fit.idata.posterior["sd"].sel(feature="v2"),
    }.items():
        np.testing.assert_array_equal([line.get_ydata() for line in axes[title].lines], draws)


def test_scatter_shows_the_selected_pair_and_both_ellipses(data, fit):
    ax = fit.plot("scatter").axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("v0", "v1")
    pair, kept = ["v0", "v1"], data.dropna()
    np.testing.assert_array_equal(artist(ax, "Observed").get_xydata(), data[pair].dropna())
    np.testing.assert_array_equal(artist(ax, "Imputed").get_xdata(), data.v0[data.v1.isna()])
    for label, mean, sd, corr in (
        ("Listwise", kept.mean(), kept.std(), kept.corr()),
        ("Posterior", fit.mean, fit.sd, fit.corr),
    ):
        z = (artist(ax, label).get_xydata() - mean[pair].to_numpy()) / sd[pair].to_numpy()
        distances = (z @ np.linalg.inv(corr.loc[pair, pair]) * z).sum(axis=1)
        assert distances == pytest.approx(5.9915, abs=1e-3)  # chi-square on 2 df


def test_imputed_values_show_the_selection(data, fit):
    ax = fit.plot("imputed").axes[0]
    observed, edges, _ = artist(ax, "Observed").get_data()
    np.testing.assert_allclose(observed * data.v1.count(), np.histogram(data.v1.dropna(), edges)[0])
    assert (artist(ax, "Imputed").get_data().values - observed) @ edges[1:] > 0.2e-8


def test_density_and_histograms():
    rng = np.random.default_rng(1)
    x, y = density(1e9 + 1e-2 * rng.standard_normal(100_000))
    exact = np.exp(-0.5 * ((x - 1e9) / 1e-2) ** 2) / np.sqrt(2 * np.pi)
    assert y * 1e-2 == pytest.approx(exact, abs=0.015)
    r, y = correlation_density(2 * rng.beta(2, 2, 100_000) - 1)
    assert y == pytest.approx(0.75 * (1 - r**2), abs=0.06)
    edges, shares = histograms(np.repeat([1.0, 2, 3], 100), rng.uniform(1, 3, (1, 10_000)))
    assert edges.tolist() == [0.5, 1.5, 2.5, 3.5]
    assert shares == pytest.approx(np.array([[1 / 3] * 3, [0.25, 0.5, 0.25]]), abs=0.02)


def test_thousands_of_patterns_account_for_every_row():
    gaps = bm.patterns(gappy(3000, 16, 0.3).rename(columns={"v3": "count", "v4": "share"}))
    assert len(gaps.table) > 2000
    top, cells, side = gaps.plot().axes
    assert [bar.get_height() for bar in top.patches] == gaps.columns["share_missing"].tolist()
    np.testing.assert_array_equal(cells.collections[0].get_array(), ~gaps.table.iloc[:20, :16])
    assert sum(bar.get_width() for bar in side.patches) == pytest.approx(1)
    assert f"{len(gaps.table) - 20:,} more patterns" in words(cells)


def test_fits_side_by_side(data, fit):
    both = bm.compare_fits({"_bayes": fit, "ML": bm.fiml(data)})
    axes = both.plot().axes
    assert ticks(axes[0]) == ["_bayes", "ML"]
    for ax in axes:
        rows = both.table.loc[ax.get_xlabel(), ["lower", "upper", "median"]]
        assert [x for line in ax.lines for x in line.get_xdata()] == rows.stack().tolist()


@pytest.mark.slow
def test_sensitivity_curve():
    sens = bm.sensitivity(gappy(200, 2), bm.Selection("v1", [-1, 0, 1]), threshold=0.2, seed=1)
    table = sens.table.assign(ok=[False, True, True])
    ax = replace(sens, table=table, bounds=(-1, 2)).plot().axes[0]
    for label, column in (("Posterior median", "median"), ("FIML", "fiml")):
        np.testing.assert_array_equal(artist(ax, label).get_xydata(), table[["value", column]])
    band = set(map(tuple, artist(ax, "95%").get_paths()[0].vertices))
    assert band == {(r.value, end) for r in table.itertuples() for end in (r.lower, r.upper)}
    stars = [line.get_xydata()[0].tolist() for line in ax.lines if line.get_marker() == "*"]
    assert [sens.tipping_point, 0.2] in stars
    assert artist(ax, "MAR").get_xydata().tolist() == [[0, sens.at_mar["median"]]]
    assert list(artist(ax, "Not converged").get_xdata()) == [-1]
    assert [line[0, 1] for line in artist(ax, "Worst").get_segments()] == [-1, 2]
    shifts = [float(label.get_text()) for label in ax.child_axes[0].get_xticklabels()]
    assert shifts == pytest.approx(table["shift"].tolist(), rel=0.01)


def test_two_way_grid_has_the_first_delta_across():
    frame, arm = gappy(200, 2), np.arange(200) < 50
    shifts = [bm.Shift("v1", [-2, 0, 2], arm), bm.Shift("v1", [-3, -1, 0, 3], ~arm)]
    sens = bm.sensitivity(frame, shifts, threshold=0, seed=1)
    ax = sens.plot().axes[0]
    medians = sens.table["median"].to_numpy().reshape(3, 4).T
    np.testing.assert_array_equal(ax.collections[0].get_array(), medians)
    assert "first group of 50 of" in ax.get_xlabel()
    assert "second group of 150 of" in ax.get_ylabel()
    points = sens.tipping_points[["value", "value_2"]]
    np.testing.assert_array_equal(artist(ax, "Tipping").get_xydata(), points)
    # The hatched regions: above, then below.
    regions = [each.get_paths()[0] for each in ax.collections if getattr(each, "filled", False)]
    assert [region.contains_point((0, 2.9)) for region in regions] == [True, False]


def test_japanese_names_lack_glyphs_only_where_no_font_has_them():
    figure = bm.fit(CASES / "japanese_names.csv", seed=1).plot("matrix")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(io.BytesIO())
    has_font = bool(set(CJK_FONTS) & set(fontManager.get_font_names()))
    assert any("Glyph" in str(each.message) for each in caught) != has_font


@pytest.mark.slow
def test_a_notebook_shows_each_figure_once_and_still_shows_its_own():
    import nbclient
    import nbformat

    cells = [
        "import bayes_missing as bm; fit = bm.fit(bm.example('airquality'), seed=1)",
        "fit.plot('scatter')",
        "fit.plot('forest')",
        "fit.plot('scatter')",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, timeout=600)
    images = [sum("image/png" in o.get("data", ()) for o in c.outputs) for c in notebook.cells]
    assert images == [0, 1, 1, 1, 1]


@pytest.mark.slow
def test_only_arviz_figures_pay_for_arviz_and_pyplot():
    code = (
        "import sys, bayes_missing.present.report, bayes_missing.present.plots;"
        "sys.exit(bool({'arviz', 'matplotlib.pyplot', 'pymc'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_mistakes_are_named_and_write_nothing(fit, tmp_path):
    with pytest.raises(bm.DataError, match="'forest'.*not 'pie'"):
        fit.plot("pie")
    with pytest.raises(bm.DataError, match="'v9' was not found"):
        fit.plot(columns=["v0", "v9"])
    with pytest.raises(bm.DataError, match="no gaps"):
        fit.plot("imputed", ["v0"])
    figure = fit.plot("matrix")
    with pytest.raises(bm.DataError, match="image format"):
        save_figure(figure, tmp_path / "figure.docx")
    saved = save_figure(figure, tmp_path / "figure.PDF")
    assert list(tmp_path.iterdir()) == [saved]
    assert saved.read_bytes().startswith(b"%PDF")
