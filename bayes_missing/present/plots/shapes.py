"""The curves and outlines that the figures draw: densities, histograms and ellipses."""

from typing import NamedTuple

import numpy as np

from bayes_missing.inference.imputation import as_scores, completed_scores
from bayes_missing.inference.posterior import Posterior, Stream, generator
from bayes_missing.model.moments import correlation, fisher_z, square

GRID, MOST_POINTS, IMPUTATIONS = 200, 2000, 20


def density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A binned Gaussian kernel estimate. It is reflected at the ends, so keeps within bounds."""
    low, first, third, high = np.quantile(draws, [0.001, 0.25, 0.75, 0.999])
    counts = np.histogram((draws - low) / (high - low), GRID, (0, 1))[0]
    step = (high - low) / GRID
    width = max(1.06 * min(draws.std(), (third - first) / 1.34) * draws.size**-0.2 / step, 1)
    kernel = np.exp(-0.5 * (np.arange(-GRID, GRID + 1) / width) ** 2)
    smooth = np.convolve(np.pad(counts, GRID, "symmetric"), kernel / kernel.sum(), "valid")
    return low + step * (np.arange(GRID) + 0.5), smooth / draws.size / step


def correlation_density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed on Fisher's scale, which keeps the steep fall near ±1."""
    z, height = density(fisher_z(draws))
    r, (low, high) = np.tanh(z), np.quantile(draws, [0.002, 0.998])
    # Where the draws pile up against ±1, the way back would magnify noise into a spike.
    kept = (r >= low) & (r <= high) & (1 - r**2 > 0.05 * (1 - np.median(draws) ** 2))
    return r[kept], (height * np.cosh(z) ** 2)[kept]


def histograms(observed: np.ndarray, simulated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Common edges, and the share in each bin: of `observed`, then of each row of `simulated`."""
    values = np.unique(observed)
    low, high = np.quantile(simulated, [0.002, 0.998])
    low, high = min(low, values[0]), max(high, values[-1])
    step = (high - low) / np.clip(np.sqrt(len(observed)), 8, 30) or 1.0
    if len(values) > 1 and (unit := np.diff(values).min()) > step / 10:
        step = unit * max(round(step / unit), 1)  # or some bins would hold more categories
    else:
        unit = step
    start = values[0] - unit / 2
    edges = start + step * np.arange((low - start) // step, (high - start) // step + 2)
    return edges, np.array([np.histogram(v, edges)[0] / len(v) for v in (observed, *simulated)])


class Ellipse(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    r: float

    def outline(self, prob: float = 0.95) -> np.ndarray:
        """x and y of the contour that holds `prob` of a normal population with these moments."""
        angle = np.linspace(0, 2 * np.pi, 121) + np.array([[0], [np.arccos(self.r)]])
        return self.mean[:, None] + np.sqrt(-2 * np.log1p(-prob)) * self.sd[:, None] * np.cos(angle)


class Cloud(NamedTuple):
    """Two columns, with categories as their scores."""

    observed: np.ndarray  # (point, 2), from at most MOST_POINTS random rows; categories jittered
    imputed: np.ndarray  # (imputation, point, 2), from those that lack either value
    listwise: Ellipse | None
    posterior: Ellipse | None


def cloud(result: Posterior, a: int, b: int) -> Cloud:
    problem, p, pair = result.problem, result.problem.p, [a, b]
    recorded, discrete = as_scores(problem, problem.table.values), problem.discrete[pair]
    filled = [values[:, pair] for values in completed_scores(result, IMPUTATIONS)]
    medians = result.headline()["median"].to_numpy()
    r = square(medians[2 * p :], problem.columns, 1.0).to_numpy()[a, b]
    whole: Ellipse | None = Ellipse(medians[pair], medians[p:][pair], r)
    if np.isnan([*medians[pair], *medians[p:][pair], r]).any():
        whole = None
    elif discrete.any():  # a latent ellipse has no place among category scores
        whole = _ellipse(np.concatenate(filled))

    rng = generator(result.seed, Stream.CHECKS)
    rows = np.sort(rng.permutation(problem.rows)[:MOST_POINTS])
    points = np.array(filled)[:, rows] + discrete * rng.uniform(
        -0.2, 0.2, (len(filled), len(rows), 2)
    )
    gaps = np.isnan(recorded[rows][:, pair]).any(axis=1)
    return Cloud(
        points[0, ~gaps],
        points[: 1 + 40 // max(int(gaps.sum()), 1), gaps],  # one draw of a few gaps would mislead
        _ellipse(recorded[~np.isnan(recorded).any(axis=1)][:, pair]),
        whole,
    )


def _ellipse(rows: np.ndarray) -> Ellipse | None:
    if len(rows) < 3 or not np.ptp(rows, axis=0).all():
        return None
    r = correlation(np.cov(rows.T))[0, 1].clip(-1, 1)
    return Ellipse(rows.mean(axis=0), rows.std(axis=0, ddof=1), r)
