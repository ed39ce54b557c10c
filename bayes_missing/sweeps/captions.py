"""The words that differ between kinds of sweep, wherever one is printed or drawn."""

from typing import NamedTuple


class Captions(NamedTuple):
    origin: str = "MAR"  # the assumption with every swept value at 0
    start: str = "MAR"  # a name for that point, after "nearest" or "between"
    prediction: str = "the MAR prediction"  # what a delta is measured from
    centre: str = "posterior median"
    companion: str = "FIML"  # the estimate that stands beside the posterior
    variance: str = ""  # which one the intervals use, where there is a choice
