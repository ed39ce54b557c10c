"""Tables go into a paper without editing: decimals, p-values, ratios, labels, notes and width."""

import gc
import re
import resource
import sys

import docx
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import bayes_missing as bm
from testing.montecarlo import normal_table


def model(rows, **attrs):
    """A pooled table from each term's estimate, standard error and p."""
    table = pd.DataFrame(rows, ["estimate", "se", "p"]).T
    margin = 2 * table["se"]
    table = table.assign(lower=table["estimate"] - margin, upper=table["estimate"] + margin)
    table.attrs = attrs
    return table


WAGES = {"Intercept": (12.3, 1.5, 1e-9), "age": (-0.25, 0.1, 0.012), "pay": (5.959e-4, 4e-4, 0.14)}


def word_rows(table, path):
    document = docx.Document(bm.to_word(table, path / "t.docx"))
    return [[cell.text for cell in row.cells] for row in document.tables[0].rows]


def test_a_column_has_one_number_of_decimals_and_no_power_of_ten(tmp_path):
    table = bm.regression_table([model(WAGES), model({"age": WAGES["age"]})])
    assert list(table["Model 1"]) == [
        "12.30000 (1.50000)",
        "-0.25000 (0.10000)",
        "0.00060 (0.00040)",
    ]
    assert table.loc["age", "Model 2"] == "-0.250 (0.100)"
    _, *rows = word_rows(model(WAGES), tmp_path)
    assert [row[1] for row in rows] == ["12.30000", "-0.25000", "0.00060"]
    assert [row[3] for row in rows] == ["<0.001", "0.012", "0.140"]
    for export in (bm.to_markdown, bm.to_latex):
        assert "0.00060" in export(model(WAGES))


def test_a_correlation_near_zero_is_rounded_like_the_others(tmp_path):
    table = pd.DataFrame(
        {
            "mean": [0.0004, 41234.5678, 3.21],
            "sd": [1.0123, 15000.123, 0.9],
            "1": [np.nan, 0.4321, -2e-5],
            "2": [np.nan, np.nan, 5.959e-4],
        },
        ["1. a", "2. b", "3. c"],
    )
    assert word_rows(table, tmp_path)[1:] == [
        ["1. a", "0.000", "1.012", "", ""],
        ["2. b", "41234.568", "15000.123", "0.432", ""],
        ["3. c", "3.210", "0.900", "0.000", "0.001"],
    ]


def test_p_values_and_marks_come_together_or_apart():
    def row(p):
        return bm.regression_table([model(WAGES)], p=p, digits=2).to_numpy().tolist()

    assert row(True) == [
        ["12.30*** (1.50)", "<0.001"],
        ["-0.25* (0.10)", "0.012"],
        ["0.00 (0.00)", "0.140"],
    ]
    assert row("marks")[1] == ["-0.25* (0.10)"]
    assert row("values")[1] == ["-0.25 (0.10)", "0.012"]
    assert "** p < 0.01" in bm.regression_table([model(WAGES)], p=True).attrs["notes"][0]


def test_ratios_stand_beside_a_linear_models_coefficients():
    logs = model({"Intercept": (1, 1, 0.3), "age": (np.log(2), np.log(1.25) / 2, 0)}, m=5, n=80)
    ratios = logs.copy()
    ratios[["estimate", "lower", "upper"]] = np.exp(logs[["estimate", "lower", "upper"]])
    ratios.attrs["exponentiated"] = True
    linear = model(WAGES, r_squared=0.256)
    table = bm.regression_table([logs, ratios, linear], ratios=True, digits=2)
    assert list(table.loc["age"]) == ["2.00 [1.60, 2.50]", "2.00 [1.60, 2.50]", "-0.25 (0.10)"]
    assert list(table.loc["Estimate"]) == ["ratio", "ratio", "coefficient"]
    assert list(table.loc["R²"]) == ["", "", "0.26"]
    assert list(table.loc["Imputations"]) == ["5", "5", ""]
    # Its standard error is that of the log, so a ratio always has its interval.
    assert bm.regression_table([ratios], digits=2).loc["age"].item() == "2.00 [1.60, 2.50]"


def test_ratios_have_two_decimals_unless_an_interval_would_close():
    terms = {"sex[T.m]": (np.log(2.5), 0.12, 0), "age": (0.03, 0.008, 0)}
    table = bm.regression_table([model(terms, events=31)], ratios=True)["Model 1"]
    assert table[["sex: m", "age", "Events"]].tolist() == [
        "2.50 [1.97, 3.18]",
        "1.03 [1.01, 1.05]",
        "31",
    ]
    table = bm.regression_table([model(terms | {"age": (0.003, 0.001, 0)})], ratios=True)
    assert table.loc["age"].item() == "1.003 [1.001, 1.005]"


@pytest.mark.slow
def test_an_outcome_models_ratios_are_its_own():
    data = normal_table(np.random.default_rng(1), 200, "xy")
    data["y"] = (data["y"] > 0).astype(float)
    logit = bm.fit(data, outcome=bm.Outcome("y ~ x", "logit"), seed=1).regress()
    table = bm.regression_table([logit], ratios=True)
    expected = "{:.2f} [{:.2f}, {:.2f}]".format(
        *np.exp(logit.loc["x", ["estimate", "lower", "upper"]])
    )
    assert table.loc[["x", "Estimate"], "Model 1"].tolist() == [expected, "odds ratio"]


def test_the_files_labels_name_terms_and_the_users_come_first():
    terms = ["age", "arm[T.2]", "age:C(arm)[T.3.0]", "q1", "q2", "x:z"]
    labels = {"age": "Age", "arm": "Arm", "q1": "Mood", "q2": "Mood"}
    codes = {"arm": {2.0: "Low", 3.0: "High"}}
    fitted = model(dict.fromkeys(terms, (1, 1, 1)), labels=labels, value_labels=codes)
    assert list(bm.regression_table([fitted], labels={"age": "Years"}).index) == [
        *("Years", "Arm: Low", "Years × Arm: High", "Mood (q1)", "Mood (q2)", "x:z")
    ]
    assert list(bm.regression_table([fitted], labels=False).index) == terms
    assert "| Arm: Low " in bm.to_markdown(fitted)


def test_a_term_of_one_equation_among_several_names_both():
    fitted = model({("bus", "age"): (1, 1, 1), ("car", "age"): (2, 1, 1)})
    assert list(bm.regression_table([fitted], labels={"age": "Age"}).index) == [
        "bus: Age",
        "car: Age",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratios": True}, "None of these models has ratios"),
        ({"p": "stars"}, "`p` is True"),
        ({"digits": -1}, "digits"),
        ({"digits": 10**9}, "at most 15"),
        ({"labels": ["Age"]}, "maps names to labels"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(bm.DataError, match=message):
        bm.regression_table([model(WAGES, r_squared=0.3)], **options)


def test_notes_go_below_markdown_and_latex_and_stay_text():
    table = model(WAGES, notes=("# 5% of <b>", "1. first")).assign(note=["", "Why *so*.", ""])
    html = MarkdownIt().enable("table").render(bm.to_markdown(table))
    below = re.findall("<p>(.*)</p>", html.partition("</table>")[2])
    assert below == ["[1] Why *so*.", "# 5% of &lt;b&gt;", "1. first"]
    assert r"\# 5\% of \textless{}b" in bm.to_latex(table).partition(r"\end{tabular}")[2]


def test_the_correlations_of_15_columns_are_one_table_within_the_page(tmp_path):
    names = [f"satisfaction_{k}" for k in range(15)]
    ml = bm.fiml(normal_table(np.random.default_rng(1), 200, names) * np.resize([1, -1], 15))
    for table in (ml.descriptives(), ml.corr):
        document = docx.Document(bm.to_word(table, tmp_path / "t.docx"))
        (found,), (page,) = document.tables, document.sections
        room = page.page_width - page.left_margin - page.right_margin
        assert sum(column.width for column in found.columns) <= room * 1.001
        assert found.cell(15, 0).text == "15. satisfaction_14"
        assert f"{ml.corr.iloc[14, 13]:.3f}" in [cell.text for cell in found.rows[15].cells]


@pytest.mark.parametrize(("write", "name"), [(bm.to_word, "t.docx"), (bm.to_excel, "t.xlsx")])
def test_characters_that_xml_bans_are_spelled_out(tmp_path, write, name):
    path = write({"\ufffe": pd.DataFrame({"a\uffff": ["b\uffff"]})}, tmp_path / name)
    if write is bm.to_word:
        assert docx.Document(path).tables[0].cell(1, 0).text == r"b\uffff"
    else:
        assert bm.read(path).to_dict("list") == {r"a\uffff": [r"b\uffff"]}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame(np.ones((1, 17_000))), "17,000 columns"),
        (pd.DataFrame({"a": np.ones(1_100_000)}), "1,100,000 rows"),
        (pd.DataFrame({"a": ["x" * 40_000]}), "cell A2 has 40,000 characters"),
    ],
)
def test_what_excel_cannot_hold_is_refused(tmp_path, table, message):
    with pytest.raises(bm.DataError, match=message):
        bm.to_excel(table, tmp_path / "t.xlsx")


@pytest.mark.parametrize("room", [100, 3000])
@pytest.mark.parametrize(("write", "name"), [(bm.to_word, "t.docx"), (bm.to_excel, "t.xlsx")])
def test_a_failed_write_is_one_line(tmp_path, monkeypatch, write, name, room):
    table, tracebacks = pd.DataFrame(np.random.default_rng(1).random((100, 3))), []
    monkeypatch.setattr(sys, "unraisablehook", tracebacks.append)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(bm.DataError, match="Free some space"):
            write(table, tmp_path / name)
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not tracebacks
    assert not list(tmp_path.iterdir())


def test_the_models_sentences_for_the_methods_go_with_the_table():
    models = [model(WAGES, analyses=(text,)) for text in ("One.", "Two.", "One.")]
    assert bm.regression_table(models).attrs["analyses"] == ("One.", "Two.")


def test_an_error_is_rounded_with_its_estimate_whatever_its_name():
    table = pd.DataFrame({"complete_case": [1.23456, 0.5], "complete_case_se": [0.4321, 0.049361]})
    assert "0.04936" not in bm.to_markdown(table)
