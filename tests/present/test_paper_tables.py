"""Tables for a paper hold the right numbers, and users' text stays text in Word and Excel."""

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bayes_missing as bm
from testing.montecarlo import normal_table

NAMES = ["=1+1", "#N/A", "<w:b/>&", "bell\x07"]


@pytest.fixture(scope="module")
def data():
    return normal_table(np.random.default_rng(1), 300, "xyz") * [1, 20, 0.1] + 50


@pytest.fixture(scope="module")
def ml(data):
    return bm.fiml(data, robust=False)


@pytest.fixture(scope="module")
def odd():
    return bm.fiml(normal_table(np.random.default_rng(1), 100, NAMES))


def test_standardised_slopes_are_those_of_z_scores(data, ml):
    found = ml.regress("y ~ x + z", standardize=True)
    expected = smf.ols("y ~ x + z", (data - data.mean()) / data.std()).fit()
    np.testing.assert_allclose(found["estimate"], expected.params[["x", "z"]])
    assert found.r_squared == pytest.approx(expected.rsquared)
    assert "Standardised" in repr(found)
    with pytest.raises(bm.DataError, match="no slope"):
        ml.regress("y ~ 1", standardize=True)


def test_a_lone_standardised_slope_has_a_correlations_error(data, ml):
    r = data.x.corr(data.y)
    assert ml.regress("y ~ x", standardize=True).loc["x", "se"] == pytest.approx(
        (1 - r**2) / np.sqrt(300), rel=1e-4
    )
    fit = bm.fit(data, seed=1)
    assert fit.regress("y ~ x", standardize=True).loc["x", "estimate"] == pytest.approx(
        fit.corr.x.y
    )


def test_descriptives_equal_pandas(data, ml):
    table = ml.descriptives(["z", "x", "y"])
    frame = data[["z", "x", "y"]]
    assert list(table.index) == ["1. z", "2. x", "3. y"]
    np.testing.assert_allclose(table[["mean", "sd"]].T, [frame.mean(), frame.std(ddof=0)])
    below = np.where(np.tri(3, k=-1), frame.corr(), np.nan)
    np.testing.assert_allclose(table[["1", "2"]], below[:, :2])
    with pytest.raises(bm.DataError, match="'w' was not found"):
        ml.descriptives(["w"])


def test_models_stand_side_by_side(ml):
    small, large = ml.regress("y ~ x"), ml.regress("y ~ z + x")
    table = bm.regression_table([small, large])
    assert list(table.index) == ["Intercept", "x", "z", "Outcome", "R²", "Rows"]
    assert table.loc["z", "Model 1"] == ""
    estimate, se = (float(each.strip("()")) for each in table.loc["x", "Model 2"].split())
    assert [estimate, se] == pytest.approx(list(large.loc["x", ["estimate", "se"]]), abs=0.005)
    assert table.loc["R²", "Model 2"] == f"{large.r_squared:.3f}"
    mixed = {"b": small, "β": ml.regress("y ~ x", standardize=True)}
    table = bm.regression_table(mixed, intervals=True)
    assert list(table.loc["Standardised"]) == ["no", "yes"]
    assert "[" in table.loc["x", "β"]
    assert r"$\beta$" in bm.to_latex(table)
    assert "| R²" in bm.to_markdown(table)
    with pytest.raises(bm.DataError, match="results of fit.regress"):
        bm.regression_table([ml.corr])


def test_excel_has_exact_numbers_and_no_formula(odd, tmp_path):
    tables = {"=a/b" * 10: odd.corr, "=A/B" * 10: odd.descriptives()}
    book = openpyxl.load_workbook(bm.to_excel(tables, tmp_path / "t.xlsx"))
    assert len({name.lower() for name in book.sheetnames}) == 2
    assert max(map(len, book.sheetnames)) == 31
    first, second = book.worksheets
    assert [cell.value for cell in first[1]][1:] == [*NAMES[:3], r"bell\x07"]
    assert {cell.data_type for cell in (*first[1][1:], *first["A"][1:])} == {"s"}
    assert first["C2"].value == pytest.approx(odd.corr.iloc[0, 1], rel=1e-14)
    assert first["C2"].number_format == "0.000"
    assert second["D2"].value is None
    assert "100 rows" in second["A7"].value


def test_word_has_the_printed_cells_and_notes(odd, tmp_path):
    model = odd.regress("`=1+1` ~ `<w:b/>&`")
    document = docx.Document(bm.to_word({"<T>": model, "r": odd.corr}, tmp_path / "t.docx"))
    rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert rows[0] == ["term", "estimate", "se", "lower", "upper", "p"]
    assert rows[2][:2] == ["<w:b/>&", f"{model['estimate'].iloc[1]:.3f}"]
    texts = [paragraph.text for paragraph in document.paragraphs]
    assert {"<T>", model.footer} <= set(texts)


@pytest.mark.parametrize(("write", "suffix"), [(bm.to_word, ".docx"), (bm.to_excel, ".xlsx")])
def test_only_our_own_unedited_files_are_replaced(ml, tmp_path, write, suffix):
    path = write(ml.corr, tmp_path / f"t{suffix}")
    write(ml.mean, path)
    (docx.Document if suffix == ".docx" else openpyxl.load_workbook)(path).save(path)
    edited = path.read_bytes()
    with pytest.raises(bm.DataError, match="exists and is not"):
        write(ml.corr, path)
    assert path.read_bytes() == edited
    with pytest.raises(bm.DataError, match="must end in"):
        write(ml.corr, tmp_path / "t.txt")
    with pytest.raises(bm.DataError, match="no tables"):
        write({}, path)


def test_a_huge_table_is_refused_for_word(tmp_path):
    with pytest.raises(bm.DataError, match="to_excel"):
        bm.to_word(pd.DataFrame(np.ones((3000, 10))), tmp_path / "t.docx")
