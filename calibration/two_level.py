"""Two levels: how often intervals hold the truth, and whether the ranks are uniform."""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import bayes_missing as bm
from bayes_missing.model.moments import pair_correlations
from bayes_missing.model.problem import Problem
from bayes_missing.multilevel.components import Components
from bayes_missing.multilevel.gibbs.chains import Chains, standardise_latent
from bayes_missing.preparation.prepare import prepare
from bayes_missing.preparation.specify import specify
from calibration.generative import LKJ, MARGINAL, draw_covariance
from calibration.ranks import ALPHA, DRAWS, uniformity
from testing.two_levels import Schools

KINDS = ["mean", "ICC", "within", "between SD", "between corr", "slopes"]
AVERAGE_BAND = (0.93, 0.97)
LEAST = 0.9  # for any kind in any design, give or take three Monte Carlo errors
SAMPLER = bm.Sampler(chains=2, draws=750)
DELTA = 1.5


class Design(NamedTuple):
    name: str
    schools: Schools
    repeats: int
    variant: str = "normal"


GRID = [
    Design(f"{clusters} clusters, ICC {icc}", Schools(clusters, icc), repeats)
    for clusters, repeats in ((20, 150), (50, 100), (200, 60))
    for icc in (0.02, 0.15, 0.5)
]
OTHERS = [
    Design("100 clusters of 2 rows, ICC 0.3", Schools(100, 0.3, 2), 60),
    Design("50 clusters, y ordinal", Schools(50, 0.15), 50, "ordinal"),
    Design("50 clusters, y shifted", Schools(50, 0.15), 60, "shifted"),
    Design("200 clusters, skewness 1.4", Schools(200, 0.15), 60, "skewed"),
]


def _sample(design: Design, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    def skewed(shape: tuple[int, int]) -> np.ndarray:
        return (rng.standard_gamma(2, shape) - 2) / np.sqrt(2)

    table = design.schools.draw(rng, skewed if design.variant == "skewed" else None)
    if design.variant == "ordinal":
        table["y"] = pd.cut(table["y"], [-np.inf, -0.8, 0, 0.8, np.inf], labels=False) - 1.5
        return table, {"types": {"y": bm.Ordinal()}}
    return table, {"mechanism": bm.Shift("y", DELTA)} if design.variant == "shifted" else {}


@cache
def _moments(design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true means, W and B. Under a shift they come from a very large, balanced table."""
    schools = design.schools
    if design.variant != "shifted":
        return np.zeros(3), schools.within, schools.between
    rng, count, size = np.random.default_rng(0), 100_000, 20
    rows = rng.multivariate_normal(np.zeros(2), schools.within, (count, size))
    values = rng.multivariate_normal(np.zeros(3), schools.between, (count, 1))
    values = values + np.pad(rows, ((0, 0), (0, 0), (0, 1)))
    values[..., 1] += DELTA * (rng.random((count, size)) < 1 / (1 + np.exp(1 - values[..., 0])))
    means = values.mean(axis=1)
    within = np.cov((values - means[:, None]).reshape(-1, 3).T) * size / (size - 1)
    return means.mean(axis=0), within[:2, :2], np.cov(means.T) - within / size


def _held(design: Design, result: Any) -> dict[str, float]:
    """The share of each kind of interval that holds the truth, among those that are given."""
    mean, within, between = _moments(design)
    inner, outer = within.diagonal(), between.diagonal()
    levels = result.by_level()
    slopes = [result.regress("y ~ x", level="within").iloc[1:]]
    true_slopes = [within[0, 1] / within[0, 0]]
    if design.variant == "ordinal":  # a probit is in residual SDs
        true_slopes[0] /= np.sqrt(within[1, 1] - true_slopes[0] * within[0, 1])
    else:
        slopes.append(result.regress("y ~ x + z", level="between").iloc[1:])
        true_slopes += list(np.linalg.solve(between[::2, ::2], between[::2, 1]))
    parts = {
        "mean": (result.estimates().iloc[:3], mean),
        "ICC": (levels.loc["both"], outer[:2] / (outer[:2] + inner)),
        "within": (levels.loc["within"], np.r_[np.sqrt(inner), pair_correlations(within)]),
        "between SD": (levels.loc["between"].iloc[:3], np.sqrt(outer)),
        "between corr": (levels.loc["between"].iloc[3:], pair_correlations(between)),
        "slopes": (pd.concat(slopes), np.array(true_slopes)),
    }
    held = {
        kind: ((rows["lower"] <= truth) & (truth <= rows["upper"]))[rows["lower"].notna()]
        for kind, (rows, truth) in parts.items()
    }
    every = np.concatenate(list(held.values()))
    asked = sum(len(rows) for rows, _ in parts.values())
    shares = {kind: each.mean() for kind, each in held.items()}
    return shares | {"all": every.mean(), "withheld": 1 - len(every) / asked}


def measure(design: Design, verb: Callable[..., Any], seed: int) -> pd.DataFrame:
    rows = []
    for rng in np.random.default_rng([seed, *design.name.encode()]).spawn(design.repeats):
        table, options = _sample(design, rng)
        if verb is bm.fit:
            options |= {"sampler": SAMPLER, "seed": int(rng.integers(2**31))}
        try:
            rows.append(_held(design, verb(table, multilevel="school", **options)))
        except bm.DataError:  # no maximum
            rows.append({"withheld": 1.0})
    return pd.DataFrame(rows)


def coverage(verb: Callable[..., Any], seed: int) -> pd.DataFrame:
    def row(name: str, means: pd.Series, errors: pd.Series, passes: bool) -> dict[str, str]:
        cells = {kind: f"{100 * means[kind]:.1f} ({100 * errors[kind]:.1f})" for kind in KINDS}
        found = {"design": name, **cells}
        found["all"] = f"{100 * means['all']:.1f} ({100 * errors['all']:.1f})"
        found |= {"withheld": f"{means['withheld']:.0%}", "verdict": _verdict(passes)}
        print(*found.values(), sep=", ", file=sys.stderr, flush=True)
        return found

    def judged(design: Design) -> tuple[dict[str, str], pd.Series, pd.Series]:
        fits = measure(design, verb, seed)
        means, errors = fits.mean(), fits.sem()
        passes = bool(((means + 3 * errors)[KINDS] >= LEAST).all())
        return row(design.name, means, errors, passes), means, errors

    rows, means, errors = zip(*map(judged, GRID), strict=True)
    average = pd.DataFrame(means).mean()
    error = np.sqrt((pd.DataFrame(errors) ** 2).sum()) / len(GRID)
    passes = AVERAGE_BAND[0] <= average["all"] <= AVERAGE_BAND[1]
    total = row("Average of the above", average, error, passes)
    others = [each for each in OTHERS if verb is bm.fit or each.variant in ("normal", "skewed")]
    return pd.DataFrame([*rows, total, *(judged(design)[0] for design in others)])


class Case(NamedTuple):
    """Columns a and b vary within clusters, and c does not."""

    name: str
    prior: Any = MARGINAL
    levels: dict[int, int] = {}  # the number of categories of each discrete column
    size: int = 5
    fitted_prior: Any = None  # a wrong one, which the check must catch


CASES = [
    Case("A wrong prior", fitted_prior=replace(MARGINAL, eta=6)),
    Case("Continuous"),
    Case("Continuous, 2 rows a cluster", size=2),
    Case("Continuous, under Prior", prior=LKJ),
    Case("Ordinal and binary", levels={1: 4, 2: 2}),
    Case("Binary and ordinal, under Prior", prior=LKJ, levels={0: 2, 2: 3}),
]


def _simulated(case: Case, rng: np.random.Generator) -> Iterator[tuple[Problem, Components]]:
    """Tables from the prior. One is rejected by its data alone, which leaves the ranks uniform."""
    prior, clusters = case.prior, 12
    cluster = np.repeat(np.arange(clusters), case.size)
    while True:
        mean = rng.normal(0, prior.mean_scale, 3)
        within, between = draw_covariance(prior, 2, rng), draw_covariance(prior, 3, rng)
        values = rng.multivariate_normal(mean, between, clusters)[cluster]
        values[:, :2] += rng.multivariate_normal(np.zeros(2), within, len(cluster))
        sd, edges, types = np.sqrt(between.diagonal() + np.r_[within.diagonal(), 0]), [], {}
        for j, count in case.levels.items():
            alpha = 1 if count == 2 or isinstance(prior, bm.Prior) else 1 / count
            cuts = mean[j] + sd[j] * ndtri(rng.dirichlet([alpha] * count).cumsum()[:-1].clip(max=1))
            values[:, j] = np.searchsorted(cuts, values[:, j])
            edges += [-np.inf, *cuts, np.inf]
            types["abc"[j]] = bm.Binary((0, 1)) if count == 2 else bm.Ordinal(range(count))
        values[rng.random(len(cluster)) < 0.15 + 0.3 * (values[:, 0] > 0.5), 1] = np.nan
        values[(rng.random(clusters) < 0.2)[cluster], 2] = np.nan
        table = pd.DataFrame(values, columns=list("abc")).assign(cluster=cluster)
        spec = specify(types=types, prior=case.fitted_prior or prior, multilevel="cluster")
        try:
            problem = prepare(table, spec)
        except bm.DataError:
            continue
        if problem.clusters.own_columns == ["c"] and len(problem.structure.edges) == len(edges):
            problem = replace(problem, centre=np.zeros(3), scale=np.ones(3))
            truth = Components(mean, within, between, np.array(edges))
            yield problem, standardise_latent(problem, truth)


def _summaries(problem: Problem, sets: Components) -> np.ndarray:
    is_number = ~problem.discrete
    # A cluster's latent variable has a variance of exactly 1.
    is_free = is_number | problem.clusters.varies
    parts = [sets.mean[:, is_number], sets.edges[:, np.isfinite(problem.structure.edges)]]
    parts += [np.diagonal(sets.within, 0, 1, 2), np.diagonal(sets.between, 0, 1, 2)[:, is_free]]
    for cov in (sets.within, sets.between):
        parts += [pair_correlations(cov), np.abs(pair_correlations(cov))]
    # Draws from the prior would pass on parameters alone, but not on a function of the data too.
    first = np.nan_to_num(problem.table.values[:, 0])
    misfit = np.log(sets.within[:, :1, 0] / problem.clusters.centred(first[:, None]).var())
    return np.hstack([*parts, np.abs(misfit)])


def ranks(case: Case, repeats: int, seed: int) -> float:
    """The least p-value of uniformity over all quantities, after Bonferroni's correction."""
    rng, found = np.random.default_rng([seed, *case.name.encode()]), []
    for _, (problem, truth) in zip(range(repeats), _simulated(case, rng), strict=False):
        chain = Chains(problem, [np.random.SeedSequence(int(rng.integers(2**63)))])
        draws = chain.sample(DRAWS * 10, 6 if case.levels else 2).at((0, slice(9, None, 10)))
        found.append((_summaries(problem, draws) < _summaries(problem, truth.at(None))).sum(axis=0))
    p = uniformity(np.array(found))
    return min(1.0, p.min() * len(p))


def rank_table(seed: int, repeats: int = 500) -> pd.DataFrame:
    rows = []
    for case in CASES:
        p = ranks(case, repeats, seed)
        passes = (p < ALPHA / len(CASES)) == bool(case.fitted_prior)
        rows.append([case.name, repeats, f"{p:.2g}", _verdict(passes)])
        print(*rows[-1], sep=", ", file=sys.stderr, flush=True)
    return pd.DataFrame(rows, columns=["model", "tables", "p", "verdict"])


def _verdict(passes: bool) -> str:
    return "passed" if passes else "FAILED"


def table(seed: int = 1) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        tables = {
            "Ranks": rank_table(seed),
            "Coverage of the posterior, in percent": coverage(bm.fit, seed),
            "Coverage of FIML, in percent": coverage(bm.fiml, seed),
        }
    failures = sum((each["verdict"] == "FAILED").sum() for each in tables.values())
    parts = [f"### {title}\n\n{bm.to_markdown(each)}" for title, each in tables.items()]
    return "\n\n".join([*parts, f"Verdict: {_verdict(not failures)}."])


if __name__ == "__main__":
    print(text := table())
    sys.exit("FAILED" in text)
