"""The population's means and covariances, of which every reported number is a function."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayes_missing.errors import DataError
from bayes_missing.model.column_type import Types
from bayes_missing.model.scale import Composite
from bayes_missing.wording import listed, quoted, require_modelled

BATCHED = ("mean", "cov", "location", "spread", "threshold")  # the fields with leading axes


@dataclass(frozen=True, eq=False)
class Moments:
    """One set of moments, or many along leading axes, in the data's units.

    The modelled columns come first, then the terms of the covariates. Means are held as distances
    from `centre`, so that a column near 1e9 keeps the digits that its standard error needs.
    For a discrete column `mean` and `cov` describe its latent variable, while `location` and
    `spread` are the mean and SD of its category scores. For the others the two agree.

    A fit with groups, or with two levels, holds each one's own moments in `groups` or `levels`.
    They have the same leading axes, and all or some of the same names.
    """

    names: tuple[Hashable, ...]
    owners: tuple[Hashable, ...]  # the column behind each name
    p: int
    centre: np.ndarray
    mean: np.ndarray
    cov: np.ndarray
    location: np.ndarray
    spread: np.ndarray
    threshold: np.ndarray  # the lowest of a discrete column, on its latent scale; else 0
    types: Types
    groups: Mapping[Hashable, "Moments"] = field(default_factory=dict)
    levels: Mapping[str, "Moments"] = field(default_factory=dict)  # "within" and "between"
    composites: Mapping[Hashable, Composite] = field(default_factory=dict)  # the scales
    # A model's named parameters that are no function of these moments, along the same axes.
    parameters: Mapping[str, np.ndarray] = field(default_factory=dict)
    parameter_scales: Mapping[str, str] = field(default_factory=dict)  # where it is not "plain"

    def part(self, group: Hashable | None = None, level: str | None = None) -> "Moments":
        """Those of one group, of one level, or of both. With neither, everyone's."""
        if group is not None:
            if not self.groups:
                raise DataError(
                    f"The target is for the group {quoted(group)}, but this result has no groups. "
                    "Ask a fit that has `group=`, or leave `group` out of the target."
                )
            if not isinstance(group, Hashable) or group not in self.groups:
                known = listed(self.groups)
                raise DataError(f"There is no group {quoted(group)}. The groups are {known}.")
            return self.groups[group].part(level=level)
        if level is None:
            return self
        if not self.levels:
            raise DataError(
                f"The target is for the level {quoted(level)}, but this result has one level. "
                "Ask a fit that has `multilevel=`, or leave `level` out of the target."
            )
        if not isinstance(level, str) or level not in self.levels:
            known = listed(self.levels)
            raise DataError(f"There is no level {quoted(level)}. The levels are {known}.")
        return self.levels[level]

    def _with_parts(self, change: Callable[["Moments"], "Moments"]) -> dict[str, Any]:
        return {
            "groups": {name: change(part) for name, part in self.groups.items()},
            "levels": {name: change(part) for name, part in self.levels.items()},
        }

    def positions(self, name: Hashable) -> list[int]:
        """Where a column or term is; a categorical covariate has several terms."""
        require_modelled(dict.fromkeys(self.owners + self.names), name)
        return [
            k for k, both in enumerate(zip(self.names, self.owners, strict=True)) if name in both
        ]

    def position(self, name: Hashable) -> int:
        """Where a column is, or a covariate of a single term."""
        first, *more = self.positions(name)
        if more:
            terms = listed(self.names[k] for k in (first, *more))
            raise DataError(f"{name!r} has several categories. Name one of {terms}.")
        return first

    def only(self, positions: Sequence[int]) -> "Moments":
        keep = sorted(set(positions))
        names = tuple(self.names[k] for k in keep)
        return Moments(
            names,
            tuple(self.owners[k] for k in keep),
            sum(k < self.p for k in keep),
            self.centre[keep],
            self.mean[..., keep],
            self.cov[..., keep, :][..., keep],
            self.location[..., keep],
            self.spread[..., keep],
            self.threshold[..., keep],
            self.types,
            composites=self.composites,
            parameters=self.parameters,
            parameter_scales=self.parameter_scales,
            **self._with_parts(lambda part: part.only(part.places(names))),
        )

    def places(self, names: Sequence[Hashable]) -> list[int]:
        """Where those of `names` are that these moments have."""
        return [self.names.index(name) for name in names if name in self.names]

    def reshaped(self, *batch: int) -> "Moments":
        size = len(self.names)
        return replace(
            self,
            mean=self.mean.reshape(*batch, size),
            cov=self.cov.reshape(*batch, size, size),
            location=self.location.reshape(*batch, size),
            spread=self.spread.reshape(*batch, size),
            threshold=self.threshold.reshape(*batch, size),
            parameters={name: values.reshape(batch) for name, values in self.parameters.items()},
            **self._with_parts(lambda part: part.reshaped(*batch)),
        )

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Moments":
        """Apply a function, such as an average over a batch, to every array and every part."""
        arrays: dict[str, Any] = {key: function(getattr(self, key)) for key in BATCHED}
        return replace(
            self,
            parameters={name: function(values) for name, values in self.parameters.items()},
            **arrays,
            **self._with_parts(lambda part: part.mapped(function)),
        )

    @property
    def corr(self) -> np.ndarray:
        return correlation(self.cov[..., : self.p, : self.p])


def normal_moments(like: Moments, mean: np.ndarray, cov: np.ndarray) -> Moments:
    """Those of plain numbers, with the names and centres of `like`."""
    sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    nothing = np.zeros_like(mean)
    return replace(like, mean=mean, cov=cov, location=mean, spread=sd, threshold=nothing, types={})


def correlation(cov: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    corr = cov / sd[..., :, None]
    corr /= sd[..., None, :]
    corr[..., range(sd.shape[-1]), range(sd.shape[-1])] = 1.0
    return corr


def pair_correlations(cov: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The upper triangle of `correlation`, row by row."""
    sd = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    p = cov.shape[-1]
    pairs = np.empty((*cov.shape[:-2], p * (p - 1) // 2)) if out is None else out
    start = 0
    for a in range(p - 1):  # by rows, which needs no other array as large
        row = pairs[..., start : start + p - 1 - a]
        np.divide(cov[..., a, a + 1 :], sd[..., a, None] * sd[..., a + 1 :], out=row)
        start += p - 1 - a
    return pairs


def fisher_z(r: np.ndarray) -> np.ndarray:
    """Finite even at ±1."""
    return np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15))
