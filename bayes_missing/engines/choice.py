"""Which engine fits a model."""

from bayes_missing.engines.collapsed import Collapsed
from bayes_missing.engines.engine import Engine
from bayes_missing.model.spec import Spec


def engine_for(spec: Spec) -> Engine:
    """Choose the fastest that can. The others load only when they are needed."""
    if spec.factored_part:
        from bayes_missing.engines.gibbs import Chained

        return Chained()
    if spec.multilevel is not None:
        from bayes_missing.engines.two_level import TwoLevel

        return TwoLevel()
    return Collapsed()
