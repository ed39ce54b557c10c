"""One file for each thing that a user can assume. Importing this registers them all."""

from bayes_missing.assumptions.columns.binary import Binary
from bayes_missing.assumptions.columns.censored import Censored
from bayes_missing.assumptions.columns.nominal import Nominal
from bayes_missing.assumptions.columns.ordinal import Ordinal
from bayes_missing.assumptions.columns.truncated import Truncated
from bayes_missing.assumptions.mechanisms.dropout import Dropout
from bayes_missing.assumptions.mechanisms.mar import MAR
from bayes_missing.assumptions.mechanisms.selection import Selection
from bayes_missing.assumptions.mechanisms.shift import Shift
from bayes_missing.assumptions.priors.lkj import Prior
from bayes_missing.assumptions.priors.marginal_lkj import MarginalLKJ

__all__ = [
    "MAR",
    "Binary",
    "Censored",
    "Dropout",
    "MarginalLKJ",
    "Nominal",
    "Ordinal",
    "Prior",
    "Selection",
    "Shift",
    "Truncated",
]
