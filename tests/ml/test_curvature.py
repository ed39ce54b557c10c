"""Influence values from the row scores, against lavaan's sandwich and the jackknife."""

import pickle

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.likelihood.parameters import stacked
from bayes_missing.ml.maximum import STEP
from testing.datasets import DESIGNS, load
from testing.scenarios import scenario


def fitted(df, **options):
    core = bm.fiml(df, **options)._core
    return core.problem, core.maximum


def moments(problem, sets):
    """The intercepts, SDs and correlations of each set of parameters, in the data's units."""
    centre, scale = problem.units
    sd = np.sqrt(np.diagonal(sets.cov, axis1=1, axis2=2))
    a, b = np.triu_indices(problem.p, 1)
    corr = sets.cov[:, a, b] / (sd[:, a] * sd[:, b])
    return np.hstack([centre + scale * sets.coef[..., 0], scale * sd, corr])


def estimates(problem, maximum):
    return moments(problem, stacked([maximum.parameters]))[0]


def influence_values(problem, maximum):
    curvature = maximum.curvature
    nearby = np.vstack([moments(problem, sets) for sets in curvature.perturbations()])
    jacobian = (nearby - estimates(problem, maximum)) / STEP
    return curvature.row_scores(problem) @ curvature.loadings(jacobian)


# A limit that censors nothing gives the same likelihood to the numerical optimiser.
@pytest.mark.filterwarnings("ignore::bayes_missing.AssumptionWarning")
@pytest.mark.parametrize("types", [{}, {"Ozone": bm.Censored(lower=-5)}])
def test_influence_values_give_lavaans_sandwich(types):
    stored = DESIGNS["robust"]
    influence = influence_values(*fitted(load("airquality"), types=types))
    np.testing.assert_allclose(
        np.linalg.norm(influence, axis=0),
        stored["mean_se"] + stored["sd_se"] + stored["corr_se"],
        rtol=1e-4,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mar", "censored", "categories", "truncated", "selection"])
def test_influence_values_match_the_jackknife(name):
    """Dropping a row moves an estimate by −u + O(1/n²), and repeating it by u + O(1/n²).

    Those second terms are equal, so half the difference between the two is u within O(1/n³).
    """
    df, options = scenario(name, n=300)
    influence = influence_values(*fitted(df, **options))

    def refitted(rows):
        other = df.iloc[rows]
        if name != "selection":
            return estimates(*fitted(other, **options))
        # A slope is per observed SD, so the same assumption is another number in other rows.
        slope = options["mechanism"].slope * other.y.std() / df.y.std()
        return estimates(*fitted(other, mechanism=bm.Selection("y", slope, ["x"])))

    every_row = np.arange(len(df))
    for row in range(0, len(df), 25):
        without = refitted(np.delete(every_row, row))
        twice = refitted(np.append(every_row, row))
        error = np.abs((twice - without) / 2 - influence[row])
        assert (error < 0.01 * np.abs(influence[row]).max()).all()


@pytest.mark.filterwarnings("ignore:1 of 60 rows have no value")
@pytest.mark.parametrize("name", ["covariates", "censored"])
def test_scores_sum_to_zero_in_any_chunks_and_skip_empty_rows(name):
    df, options = scenario(name)
    df.loc[7, ["x", "y", "z"]] = np.nan
    problem, maximum = fitted(df, **options)
    scores = maximum.curvature.row_scores(problem)
    assert np.flatnonzero(~scores.any(axis=1)).tolist() == [7]
    np.testing.assert_allclose(scores.sum(axis=0), 0, atol=1e-5)
    chunks = [maximum.curvature.row_scores(problem, slice(at, at + 25)) for at in (0, 25, 50)]
    np.testing.assert_allclose(np.vstack(chunks), scores, atol=1e-8)


@pytest.mark.parametrize("name", ["mar", "categories"])
def test_a_maximum_can_be_pickled(name):
    df, options = scenario(name)
    problem, maximum = fitted(df, **options)
    copy = pickle.loads(pickle.dumps(maximum))
    np.testing.assert_array_equal(
        influence_values(problem, copy), influence_values(problem, maximum)
    )
