"""Bayesian modelling of missing data.

The public names are listed in ``__init__.pyi`` and load on first use, so that importing the
package costs almost nothing.
"""

import lazy_loader

from bayes_missing.runtime.home import provide_compile_folder

__version__ = "0.3.0"

provide_compile_folder()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
