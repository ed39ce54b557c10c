"""Coverage and ranks of structural models: python -m calibration structural"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import chisquare

import bayes_missing as bm
from bayes_missing.model.problem import recorded_blocks
from bayes_missing.preparation.specify import specify
from bayes_missing.structural.posterior import sample_structural
from bayes_missing.structural.preparation import prepare_structural
from testing.structural import factors, growth

SAMPLER = bm.Sampler(draws=400, chains=1)
CUTS = (-1.0, 0.2, 1.3)
BAND = (92.0, 97.0)
REPEATS = 200
KEPT, BINS = 39, 8  # draws among which the truth is ranked, and the bins of its 40 ranks


def _coverage(design, rows, cuts, rng) -> str:
    covered = {"posterior": [], "FIML": []}
    for _ in range(REPEATS):
        case = design(rows, rng, cuts)
        arguments = {"model": case.model, "types": case.types}
        tables = {"posterior": bm.fit(case.data, **arguments, sampler=SAMPLER, seed=1).parameters()}
        if cuts is None:
            tables["FIML"] = bm.fiml(case.data, **arguments).parameters()
        for method, table in tables.items():
            truth = pd.Series(case.truth)
            covered[method].append(
                truth.between(*table.loc[truth.index, ["lower", "upper"]].T.values)
            )
    by_fit, by_term = (100 * np.mean(covered["posterior"], axis=k) for k in (1, 0))
    of_fiml = f"{100 * np.mean(covered['FIML']):.1f}" if covered["FIML"] else ""
    verdict = "" if BAND[0] <= by_fit.mean() <= BAND[1] else " FAILED"
    return (
        f"| {design.__name__.capitalize()}, {rows} rows | {'Ordinal' if cuts else 'Continuous'} | "
        f"{by_fit.mean():.1f} ± {by_fit.std() / np.sqrt(REPEATS):.1f}{verdict} | "
        f"{by_term.min():.1f} | {of_fiml} |"
    )


def _from_prior(is_ordinal, rng):
    """Two factors of three items under bm.Prior(1, 1, 1): a table of 50 rows, and its truth."""
    loadings, sds, r = rng.standard_normal(6), np.abs(rng.standard_normal(6)), rng.uniform(-1, 1)
    loadings[[0, 3]] = np.abs(loadings[[0, 3]])
    scores = np.repeat(rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 50), 3, axis=1)
    truth = {
        "f ~~ f": loadings[0] ** 2,
        "f ~~ g": r * loadings[0] * loadings[3],
        "f =~ b": loadings[1] / loadings[0],
        "g =~ z": loadings[5] / loadings[3],
    }
    if is_ordinal:
        cuts, latent = (
            np.sort(rng.standard_normal((6, 2))),
            scores * loadings + rng.standard_normal((50, 6)),
        )
        values = (latent[:, :, None] > cuts).sum(axis=2).astype(float)
        truth |= {"a | t1": cuts[0, 0], "z | t2": cuts[5, 1]}
    else:
        means = rng.standard_normal(6)
        values = means + scores * loadings + sds * rng.standard_normal((50, 6))
        truth |= {"a ~~ a": sds[0] ** 2, "z ~ 1": means[5]}
    values[rng.random(values.shape) < 0.15] = np.nan
    return pd.DataFrame(values, columns=list("abcxyz")), truth


def _ranks(is_ordinal, rng) -> str:
    """Simulation-based calibration (Talts et al. 2018), with the prior in the data's own units."""
    types = dict.fromkeys("abcxyz" if is_ordinal else "", bm.Ordinal())
    model, ranks = "f =~ a + b + c; g =~ x + y + z", []
    spec = specify(model=model, types=types, prior=bm.Prior(1.0, 1.0, 1.0), robust=False)
    while len(ranks) < REPEATS:
        data, truth = _from_prior(is_ordinal, rng)
        if data.nunique().min() < 3:  # a choice by the data leaves the ranks uniform
            continue
        problem, centre, scale = prepare_structural(data, spec), np.zeros(6), np.ones(6)
        recorded = recorded_blocks(problem.table.values, centre, scale, problem.covariates)
        problem = replace(problem, centre=centre, scale=scale, recorded=recorded)
        core = sample_structural(problem, SAMPLER, seed=1)
        draws = {name: core.draws(bm.Param(name))[0, 10::10] for name in truth}
        ranks.append([(draws[name] < value).sum() for name, value in truth.items()])
    counts = [
        np.bincount(of_term * BINS // (KEPT + 1), minlength=BINS) for of_term in np.transpose(ranks)
    ]
    p = min(1.0, len(counts) * min(chisquare(each).pvalue for each in counts))
    return f"| {'Ordinal' if is_ordinal else 'Continuous'} | {p:.2f}{' FAILED' * bool(p < 0.01)} |"


def _lines() -> Iterator[str]:
    rng = np.random.default_rng(1)
    yield f"| Design, {REPEATS} tables each | Items | Posterior, % | Its worst parameter | FIML |"
    yield "| --- | --- | --- | --- | --- |"
    for cuts, rows in ((None, 200), (CUTS, 300)):
        for design in (factors, growth):
            yield _coverage(design, rows, cuts, rng)
    yield f"\n| Items, {REPEATS} tables from the prior | p of uniform ranks, over six parameters |"
    yield "| --- | --- |"
    yield from (_ranks(is_ordinal, rng) for is_ordinal in (False, True))


def table() -> str:
    return "\n".join(_lines())
