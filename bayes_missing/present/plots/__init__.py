"""The figures. Each function returns a matplotlib Figure that pyplot does not hold."""

from bayes_missing.present.plots.canvas import save_figure
from bayes_missing.present.plots.fits import plot_fits
from bayes_missing.present.plots.kinds import plot_fit
from bayes_missing.present.plots.patterns import plot_patterns
from bayes_missing.present.plots.sensitivity import plot_sensitivity

__all__ = ["plot_fit", "plot_fits", "plot_patterns", "plot_sensitivity", "save_figure"]
