"""The quantities that a user asks about, one to a file. Importing this registers them all."""

from bayes_missing.targets.alpha import Alpha
from bayes_missing.targets.coef import Coef
from bayes_missing.targets.corr import Corr
from bayes_missing.targets.effect import Effect
from bayes_missing.targets.icc import ICC
from bayes_missing.targets.indirect import Indirect
from bayes_missing.targets.mean import Mean
from bayes_missing.targets.param import Param
from bayes_missing.targets.sd import SD

__all__ = ["ICC", "SD", "Alpha", "Coef", "Corr", "Effect", "Indirect", "Mean", "Param"]
