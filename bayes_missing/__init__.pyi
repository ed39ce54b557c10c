from .analysis.amputation import Amputation as Amputation
from .analysis.amputation import ampute as ampute
from .analysis.pooling import pool as pool
from .analysis.simulation import simulate as simulate
from .assumptions import MAR as MAR
from .assumptions import Binary as Binary
from .assumptions import Censored as Censored
from .assumptions import Normal as Normal
from .assumptions import Ordinal as Ordinal
from .assumptions import Prior as Prior
from .assumptions import Selection as Selection
from .assumptions import Shift as Shift
from .assumptions import Truncated as Truncated
from .data.examples import example as example
from .data.reading import read as read
from .errors import AssumptionWarning as AssumptionWarning
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import DataWarning as DataWarning
from .errors import IdentificationWarning as IdentificationWarning
from .ml.range_restriction import pearson_lawley as pearson_lawley
from .ml.range_restriction import thorndike as thorndike

__version__: str
