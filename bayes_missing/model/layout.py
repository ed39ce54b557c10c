"""Where each part lies in a row z, as the kernels hold it."""

from typing import NamedTuple


class Layout(NamedTuple):
    """z = (modelled columns, selection indices, 1, covariates, selectors)."""

    p: int
    equations: int
    covariate_terms: int
    selector_terms: int

    @property
    def columns(self) -> slice:
        return slice(self.p)

    @property
    def indices(self) -> slice:
        return slice(self.p, self.constant)

    @property
    def constant(self) -> int:
        """The position of the 1. All before it are random, and all from it on are known."""
        return self.p + self.equations

    @property
    def covariates(self) -> slice:
        return slice(self.constant + 1, self.design.stop)

    @property
    def design(self) -> slice:
        """The terms of the model for the means: the 1 and the covariates."""
        return slice(self.constant, self.constant + 1 + self.covariate_terms)

    @property
    def selectors(self) -> slice:
        return slice(self.design.stop, self.width)

    @property
    def width(self) -> int:
        return self.design.stop + self.selector_terms
