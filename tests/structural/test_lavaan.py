"""FIML against lavaan's stored fits of one simulated table, by `tests/reference/structural.R`."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.errors.Caution")

FOLDER = Path(__file__).parents[1] / "reference"
DATA = pd.read_csv(FOLDER / "structural.csv")
STORED = json.loads((FOLDER / "structural.json").read_text())
CASES = [name for name in STORED if name not in ("lavaan", "auxiliary")]


@cache
def fitted(name, robust=True):
    case = STORED[name]
    return bm.fiml(
        DATA if "group" in case else DATA.drop(columns="site"),
        model=case["model"],
        group=case.get("group"),
        equal=case.get("group.equal"),
        weights=case.get("sampling.weights"),
        cluster=case.get("cluster"),
        robust=robust,
    )


def stored_table(name):
    table = pd.DataFrame(STORED[name]["parameters"])
    return table.set_index(["group", "term"] if "group" in table else "term")


def in_order(table, expected):
    """lavaan may write a covariance the other way round."""

    def key(label):
        *group, term = label if isinstance(label, tuple) else (label,)
        return (*group, *sorted(term.split(" ~~ ")))

    places = {key(label): k for k, label in enumerate(table.index)}
    return table.iloc[[places[key(label)] for label in expected.index]]


@pytest.mark.parametrize("name", CASES)
def test_parameters(name):
    expected, found = stored_table(name), fitted(name).parameters()
    assert len(found) == len(expected)
    found, tolerance = in_order(found, expected), 0.01 * expected["se_robust"].to_numpy() + 1e-7
    assert (abs(found["estimate"].to_numpy() - expected["estimate"]) < tolerance).all()
    assert (abs(found["se"].to_numpy() - expected["se_robust"]) < tolerance).all()
    np.testing.assert_allclose(found["standardized"], expected["standardized"], atol=1e-3)
    if "se" in expected:
        plain = in_order(fitted(name, False).parameters(), expected)
        assert (abs(plain["se"].to_numpy() - expected["se"]) < tolerance).all()


@pytest.mark.parametrize("name", CASES)
def test_fit_indices(name):
    found = fitted(name).fit_indices
    for key, value in STORED[name]["fit"].items():
        ours = key.replace("logl", "loglik").replace(".ci", "").replace(".", "_")
        if fitted(name).spec.weights and ours.endswith("scaled"):
            # The variance under weights has a factor n / (n − 1), which lavaan's lacks.
            assert ours != "chisq_scaled" or found[ours] == pytest.approx(value, rel=3 / len(DATA))
        elif value != "NA":
            assert found[ours] == pytest.approx(value, rel=1e-5, abs=2e-4), key


def test_an_auxiliary_is_a_saturated_correlate():
    ml = bm.fiml(DATA, ["x7"], model=STORED["weights"]["model"], robust=True)
    found, expected = ml.parameters(), stored_table("auxiliary")
    assert not found.index.str.contains("x7").any()
    expected = expected.loc[found.index, ["estimate", "se_robust"]]
    np.testing.assert_allclose(found[["estimate", "se"]], expected, rtol=1e-3, atol=1e-4)
    assert ml.fit_indices["chisq"] == pytest.approx(STORED["auxiliary"]["fit"]["chisq"], abs=1e-3)


def test_modification_indices():
    expected = pd.DataFrame(STORED["factors"]["modification"]).set_index("term")
    found = fitted("factors").modification_indices()
    assert found["mi"].is_monotonic_decreasing
    np.testing.assert_allclose(found.loc[expected.index], expected, rtol=2e-3, atol=1e-3)
    assert len(found) == len(expected)


def test_a_modification_index_foretells_the_gain_from_releasing_an_equality():
    model = STORED["metric"]["model"]
    freed = model.replace("x5", "c(p, q, p)*x5")
    gain = (
        bm.fiml(DATA, model=freed, group="site", equal="loadings").loglik - fitted("metric").loglik
    )
    index = fitted("metric").modification_indices().loc[("east", "b =~ x5"), "mi"]
    assert index == pytest.approx(2 * gain, rel=0.15)


def test_scores_and_residual_correlations():
    ml, stored = fitted("factors"), STORED["factors"]
    np.testing.assert_allclose(ml.scores()[["a", "b", "c"]][:12], stored["scores"], atol=1e-4)
    np.testing.assert_allclose(ml.residual_corr, stored["residual_corr"], atol=1e-4)


def test_the_scaled_difference_test():
    table = bm.compare_models({"metric": fitted("metric"), "configural": fitted("configural")})
    assert list(table.index) == ["configural", "metric"]
    assert table.loc["metric", "chisq_diff"] == pytest.approx(STORED["metric"]["chisq_diff"], 1e-4)
    plain = bm.compare_models({name: fitted(name, False) for name in ("configural", "metric")})
    assert plain.loc["metric", "chisq_diff"] == pytest.approx(plain["chisq"].diff().iloc[1])
