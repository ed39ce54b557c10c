"""The population's means and covariances, of which every reported number is a function."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from bayes_missing.wording import require_columns


@dataclass(frozen=True, eq=False)
class Moments:
    """One set of moments, or many along leading axes, in the data's units.

    The modelled columns come first, then the terms of the covariates. Means are held as distances
    from `centre`, so that a column near 1e9 keeps the digits that its standard error needs.
    For a discrete column `mean` and `cov` describe its latent variable, while `location` and
    `spread` are the mean and SD of its category scores. For the others the two agree.
    """

    names: tuple[Hashable, ...]
    owners: tuple[Hashable, ...]  # the column behind each name
    p: int
    centre: np.ndarray
    mean: np.ndarray
    cov: np.ndarray
    location: np.ndarray
    spread: np.ndarray

    def positions(self, name: Hashable) -> list[int]:
        """Where a column or term is; a categorical covariate has several terms."""
        require_columns(dict.fromkeys(self.owners + self.names), [name], "Modelled column")
        return [
            k for k, both in enumerate(zip(self.names, self.owners, strict=True)) if name in both
        ]

    def only(self, positions: Sequence[int]) -> "Moments":
        keep = sorted(set(positions))
        return Moments(
            tuple(self.names[k] for k in keep),
            tuple(self.owners[k] for k in keep),
            sum(k < self.p for k in keep),
            self.centre[keep],
            self.mean[..., keep],
            self.cov[..., keep, :][..., keep],
            self.location[..., keep],
            self.spread[..., keep],
        )

    def reshaped(self, *batch: int) -> "Moments":
        size = len(self.names)
        return replace(
            self,
            mean=self.mean.reshape(*batch, size),
            cov=self.cov.reshape(*batch, size, size),
            location=self.location.reshape(*batch, size),
            spread=self.spread.reshape(*batch, size),
        )

    @property
    def corr(self) -> np.ndarray:
        return correlation(self.cov[..., : self.p, : self.p])


def correlation(cov: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    corr = cov / sd[..., :, None]
    corr /= sd[..., None, :]
    corr[..., range(sd.shape[-1]), range(sd.shape[-1])] = 1.0
    return corr


def fisher_z(r: np.ndarray) -> np.ndarray:
    """Finite even at ±1."""
    return np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15))


def headline(moments: Moments) -> np.ndarray:
    """Each column's mean less its centre, then each SD, then the correlation of each pair."""
    p, (a, b) = moments.p, np.triu_indices(moments.p, 1)
    sd = np.sqrt(np.diagonal(moments.cov, axis1=-2, axis2=-1))
    corr = moments.cov[..., a, b] / sd[..., a] / sd[..., b]
    return np.concatenate([moments.location[..., :p], moments.spread[..., :p], corr], axis=-1)


def headline_offsets(moments: Moments) -> np.ndarray:
    p = moments.p
    return np.r_[moments.centre[:p], np.zeros(p * (p + 1) // 2)]


def headline_labels(columns: Sequence[Hashable]) -> list[str]:
    return [f"{kind}[{name}]" for kind in ("mean", "sd") for name in columns] + [
        f"corr[{a}, {b}]" for a, b in combinations(columns, 2)
    ]


def column_index(columns: Sequence[Hashable], name: str | None = None) -> pd.Index:
    return pd.Index(list(columns), name=name, tupleize_cols=False)


def pair_index(columns: Sequence[Hashable]) -> pd.MultiIndex:
    index = column_index(columns)
    a, b = np.triu_indices(len(columns), 1)
    return pd.MultiIndex.from_arrays([index[a], index[b]], names=["feature", "other"])


def square(pairs: np.ndarray, columns: Sequence[Hashable], diagonal: float) -> pd.DataFrame:
    """A symmetric table from one value per pair."""
    matrix = np.full((len(columns),) * 2, diagonal)
    a, b = np.triu_indices(len(columns), 1)
    matrix[a, b] = matrix[b, a] = pairs
    return pd.DataFrame(matrix, column_index(columns), column_index(columns))
