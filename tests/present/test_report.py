"""The HTML report says what was done, holds no data, and opens offline."""

import base64
import html
import re
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.wording import cell

HOSTILE = "<script>alert('$x$')</script>"
QUICK = bm.Sampler(draws=100)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:test_report")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    values = 50 + 10 * (rng.normal(size=(200, 3)) + rng.normal(size=(200, 1)))
    values[:40, 1] = values[30:50, 2] = np.nan
    frame = pd.DataFrame(values, columns=["x", HOSTILE, "得点"])
    return frame.assign(person=[f"patient-{k}" for k in range(200)])


@pytest.fixture(scope="module")
def fit(data, tmp_path_factory):
    data.to_csv(path := tmp_path_factory.mktemp("private") / "scores.csv", index=False)
    return bm.fit(path, prior=bm.Prior(eta=2), seed=4321)


@pytest.fixture(scope="module")
def sens(fit):
    return fit.sensitivity(bm.Shift(HOSTILE), threshold=48)


@pytest.fixture(scope="module")
def report(fit, sens):
    return fit.report(fit.source.with_name("report.html"), sens)


def text(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def methods(path):
    return text(re.search('id="methods">(.*?)</p>', path.read_text("utf-8"))[1])


def table(path, caption):
    body = re.search(f"<caption>{caption}.*?</table>", path.read_text("utf-8"), re.DOTALL)[0]
    rows = [re.findall(r"<t[dh]\b.*?>(.*?)</t", row) for row in re.findall("<tr>.*", body)]
    return pd.DataFrame(rows[1:], columns=rows[0]).map(text)


def test_tables_hold_the_fit(fit, sens, report):
    for caption, expected in {
        "Means": fit.compare("mean"),
        "Correlations": fit.compare(),
        "Standard deviations": fit.summary().iloc[3:6],
        "Along the grid": sens.table,
    }.items():
        shown = table(report, caption).rename(columns=str.lower)
        names = list({"listwise", "pairwise", "fiml", "median", "lower", "upper"} & {*expected})
        np.testing.assert_allclose(shown[names].astype(float), expected[names], rtol=0.002)
    amounts = table(report, "Missing values")[["column", "missing", "share"]]
    assert amounts.to_numpy().tolist()[1:] == [[HOSTILE, "40", "20.0%"], ["得点", "20", "10.0%"]]
    assert table(report, "The commonest").iloc[1].tolist() == [HOSTILE, "30", "15.0%"]


def test_it_states_warnings_diagnostics_and_the_conclusion(fit, sens, report):
    page = text(report.read_text("utf-8"))
    assert "Left out of the analysis: 'person' (text)." in page
    for each in (fit.diagnostics, fit.patterns().little, sens.conclusion):
        assert str(each) in page
    assert f"bayes-missing {bm.__version__}" in page


def test_it_holds_no_rows_no_paths_and_no_markup_of_the_user(data, fit, report):
    page = report.read_text("utf-8")
    images = [base64.b64decode(each).decode() for each in re.findall('base64,(.*?)"', page)]
    assert len(images) == 3
    everything = re.sub('base64,.*?"', "", page) + "".join(images)
    private = ["patient-", fit.source.parent.name, *(f"{x:.8f}"[:-1] for x in data.x)]
    assert [each for each in private if each in everything] == []
    assert "<script" not in page


def test_warnings_bring_no_cell_of_an_unmodelled_column(data, tmp_path):
    frame = data.assign(weight=["1,250"] + ["3"] * 199).set_index("person")
    frame.to_csv(path := tmp_path / "scores.csv")
    path.write_text("Ward of Dr O'Neil\n" + path.read_text("utf-8"), "utf-8")
    fit = bm.fit(path, ["x", "得点"], sampler=QUICK, seed=1)
    note = bm.DataWarning(f"{cell(frame['weight'], 0)}, unlike 'x'. Pass `decimal=\".\"`.")
    fit = replace(fit, warnings=(*fit.warnings, note))
    page = text(fit.report(tmp_path / "r.html").read_text("utf-8"))
    for private in ("O'Neil", "1,250", "patient-0"):
        assert any(private in str(each) for each in fit.warnings)
        assert private not in page
    assert "'weight' holds [withheld] in data row 1, unlike 'x'." in page


def test_findings_come_first_and_nothing_is_said_twice(tmp_path):
    frame = bm.example("airquality")
    sweeps = [
        bm.sensitivity(frame, bm.Shift(name, [-1, 1]), seed=1) for name in ("Ozone", "Solar.R")
    ]
    page = bm.fit(frame, seed=1).report(tmp_path / "r.html", sweeps).read_text("utf-8")
    findings = text(page[page.index('id="findings"') : page.index("<table")])
    for said in ("Far from normal: Ozone", *(sens.conclusion for sens in sweeps)):
        assert said in findings
    assert re.search("<caption>(.*?)<", page)[1] == "Means"
    contents = re.search("(?s)<nav.*</nav>", page)[0]
    assert re.findall('href="#(.*?)"', contents) == re.findall('<h2 id="(.*?)"', page)
    prose = " ".join(map(text, re.findall(r"(?s)<(?:p|li)\b.*?</(?:p|li)>", page)))
    said = Counter(re.split(r"(?<=\.)\s+", prose))
    assert [sentence for sentence, times in said.items() if times > 1] == []


@pytest.mark.parametrize(
    ("other", "words"), [({"prior": None}, "prior"), ({"columns": ["x", HOSTILE]}, "columns")]
)
def test_a_sweep_of_another_model_is_refused(fit, data, tmp_path, other, words):
    sweep = bm.sensitivity(data, bm.Shift(HOSTILE), **{"prior": fit.prior} | other)
    with pytest.raises(bm.DataError, match=f"differ in their {words}"):
        fit.report(tmp_path / "r.html", sweep)


def test_methods_paragraph_under_mar(report):
    paragraph = methods(report)
    for said in (
        "60 (10.0%)",
        "50 rows (25.0%)",
        "at random",
        "LKJ(2)",
        "seed 4321",
        "pattern-mix",
    ):
        assert said in paragraph
    assert "data augmentation" in paragraph
    assert not re.search("latent|[sS]election|Dirichlet|U-Turn|covariate", paragraph)


def test_methods_paragraph_follows_the_model(data, tmp_path):
    frame = data.assign(high=data.x > 50, site=list("ab") * 100).drop(columns=["x", "person"])
    selection = bm.Selection(HOSTILE, -0.5, predictors=["site"])
    options = {"types": {"high": bm.Binary()}, "covariates": ["site"], "sampler": QUICK}
    path = bm.fit(frame, mechanism=selection, seed=1, **options).report(tmp_path / "r.html")
    paragraph = methods(path)
    for said in ("latent multivariate", "slope of -0.5", "Dirichlet", "conditions on site"):
        assert said in paragraph
    assert "assumed to be missing at random" not in paragraph
    assert table(path, "Slopes")["slope"].astype(float).tolist() == [-0.5]


def test_a_coin_toss_claims_only_the_prior_that_it_has(tmp_path):
    tosses = pd.DataFrame({"heads": [1, 0, 1, 1, None, 0, 1, None]})
    fit = bm.fit(tosses, types={"heads": bm.Binary()}, seed=1)
    path = fit.report(tmp_path / "r.html", None)
    assert not re.search("LKJ|Normal|multivariate", methods(path))
    assert table(path, "Worst")[["lower", "upper"]].astype(float).iloc[0].tolist() == [0.5, 0.75]


def test_data_read_in_pieces_get_a_report_without_the_checks(fit, tmp_path):
    path = bm.fit(bm.scan(fit.source), seed=1).report(tmp_path / "r.html")
    assert "read in pieces" in path.read_text("utf-8")
    assert table(path, "Means")["rows"].tolist() == ["200", "160", "180"]


def test_a_failed_run_is_not_passed_off(fit, tmp_path):
    failed = replace(fit.diagnostics, method="nuts", divergences=7, problems=("It diverged.",))
    core = replace(fit._core, run=replace(fit._core.run, diagnostics=failed))
    paragraph = methods(replace(fit, _core=core).report(tmp_path / "r.html"))
    for said in ("No-U-Turn", "7 divergent", "DID NOT CONVERGE"):
        assert said in paragraph


def test_it_refuses_the_input_file_and_a_wrong_argument(fit, tmp_path):
    with pytest.raises(bm.DataError, match="is the input file"):
        fit.report(fit.source)
    with pytest.raises(bm.DataError, match="result of bm.sensitivity"):
        fit.report(tmp_path / "r.html", bm.Shift("x"))
    assert not list(tmp_path.iterdir())


@pytest.mark.browser
def test_it_opens_offline_in_chromium(report):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not on PATH. `make chromium` installs it."
    complaints, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(offline=True)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda each: complaints.append(each))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        figures = page.locator("figure img").all()
        assert len(figures) == 3
        for figure in figures:
            assert figure.is_visible()
            assert figure.evaluate("image => image.naturalWidth") > 400
        assert page.get_by_role("cell", name=HOSTILE, exact=True).first.is_visible()
        assert page.locator("script").count() == 0
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 673, "height": 1000})  # A4 within its margins
        assert page.evaluate("document.documentElement.scrollWidth") <= 673
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]


def test_the_users_tables_come_first_and_the_methods_name_them(tmp_path):
    frame = bm.ampute(bm.simulate(300, 0.4, columns=list("abcdy"), seed=1), "a", 0.2, seed=1)
    frame["school"] = np.arange(300) // 10
    fit = bm.fit(frame, list("abcdy"), scales={"total": list("abcd")}, sampler=QUICK, seed=1)
    assert any("`cluster=" in str(note) for note in fit.warnings)
    sweep = fit.sensitivity(bm.Shift("a"), target=bm.Coef("y ~ total", "total"))
    path = fit.report(tmp_path / "r.html", sweep, tables={"Model": fit.regress("y ~ total")})
    page = path.read_text("utf-8")
    folded = re.search("<details>.*</details>", page, re.DOTALL)[0]
    assert page.index("<caption>Model") < page.index("<caption>Means, SDs") < page.index(folded)
    assert "<caption>Correlations" in folded
    assert "The linear regression y ~ total was computed from each posterior draw" in methods(path)
    assert "assessed for the coefficient of total in y ~ total" in methods(path)
    assert "'school' looks like a cluster" in text(page)
    assert not re.search(r"`|\b(bm|fit)\.\w", text(page))
