"""The longest waits, in units of the time that a new Python process takes to import pandas.

python benchmarks/waits.py [WAIT ...] [--seed N]
"""

import argparse
import json
import secrets
import sys
import tempfile
import time
import warnings
from functools import partial
from typing import NamedTuple

from first_uses import KINDS
from inputs import Tables
from measure import COMMAND, ROOT, heading, once, process, repeated, show

import bayes_missing as bm


class Wait(NamedTuple):
    seconds: float
    converged: bool
    note: str


def with_nothing_compiled(*command):
    with tempfile.TemporaryDirectory() as empty:
        # Without other locators, numba looks in that folder alone.
        cache = {"NUMBA_CACHE_DIR": empty, "NUMBA_CACHE_LOCATOR_CLASSES": ""}
        seconds, (_, printed) = once(lambda: process(*command, **cache))
    return seconds, printed


def first_fit(tables):
    seconds, printed = with_nothing_compiled(COMMAND, "fit", tables("small")[1])
    return Wait(seconds, "Converged" in printed, "")


def first_use(kind, _tables):
    command = sys.executable, ROOT / "benchmarks" / "first_uses.py", kind
    seconds, printed = with_nothing_compiled(*command)
    return Wait(seconds, printed.endswith("True\n"), "")


def fiml_command(tables):
    path = tables("small")[1]
    seconds = repeated(lambda: process(COMMAND, "fiml", path))[0]
    return Wait(seconds, True, "")  # the command fails unless it finds a maximum


def after_compiling(call):
    """The seconds of a second call, its result, and a note of its CPU time."""
    call()
    began = time.process_time()
    seconds, result = once(call)
    return seconds, result, f"{time.process_time() - began:.2g} s of CPU"


def fitted(name, kind, tables):
    df = tables(name, csv=False)[0]
    types = dict.fromkeys(df, kind) if kind else None
    seconds, fit, cpu = after_compiling(lambda: bm.fit(df, types=types, seed=tables.seed))
    report = fit.diagnostics
    note = f"{cpu}; {report.method}, thinned by {report.thin}; least ESS {report.ess:.0f}"
    return Wait(seconds, report.ok, note)


def selection_sweep(tables):
    df, mechanism = tables("mid")[0], bm.Selection("x1", predictors=["x0"])
    seconds, sweep, cpu = after_compiling(lambda: bm.sensitivity(df, mechanism, seed=tables.seed))
    least = sweep.table[["ess_bulk", "ess_tail"]].min(axis=None)
    return Wait(seconds, bool(sweep.table["ok"].all()), f"{cpu}; least ESS {least:.0f}")


_PRINT = """
import json, resource, sys, time, bayes_missing as bm
repr(bm.fit(bm.example("airquality")))
fit = bm.fit(sys.argv[1], seed=int(sys.argv[2]))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
began = time.perf_counter()
repr(fit)
seconds = time.perf_counter() - began
growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / peak
print(json.dumps([seconds, fit.diagnostics.ok, growth]))
"""


def wide_printout(tables):
    path = tables("two hundred columns")[1]
    peak, printed = process(sys.executable, "-c", _PRINT, path, tables.seed)
    seconds, converged, growth = json.loads(printed)
    return Wait(seconds, converged, f"{peak - peak / growth:,.0f} MB beyond the fit's peak")


WAITS = {
    "first": ("The first `bayes-missing fit` after an install", first_fit),
    "fiml": ("`bayes-missing fiml` on small, whole process", fiml_command),
    "cell": ("A 2 × 2 table with an empty cell", partial(fitted, "empty cell", bm.Binary())),
    "pair": ("A pair seen together once", partial(fitted, "one shared row", None)),
    "rare": ("240 rows of five binary columns, 5% ones", partial(fitted, "rare", bm.Binary())),
    "short": ("30 rows of 40 columns", partial(fitted, "short", None)),
    "bfi": ("The 25 items of bfi as ordinal", partial(fitted, "bfi", bm.Ordinal())),
    "sweep": ("A default selection sweep on mid", selection_sweep),
    "print": ("Printing a fit of 200 columns", wide_printout),
}
FIRST_USES = {
    f"first-{kind}": (f"`first_uses.py {kind}`", partial(first_use, kind)) for kind in KINDS
}


def waits(tables, names=tuple(WAITS)):
    unit = repeated(lambda: process(sys.executable, "-c", "import pandas"))[0]
    title = f"Waits, in imports of pandas ({unit:.2f} s)"
    heading(title, "Work", "Seconds", "Imports", "Converged", "Notes")
    for name in names:
        label, measured = (WAITS | FIRST_USES)[name]
        seconds, converged, note = measured(tables)
        show(label, seconds, seconds / unit, "yes" if converged else "NO", note)


def first_uses(tables):
    waits(tables, FIRST_USES)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", choices=WAITS | FIRST_USES, help="by default, all but the first uses"
    )
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(1000), help="by default, fresh"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"Seed {arguments.seed}.")
    with tempfile.TemporaryDirectory() as folder:
        waits(Tables(folder, arguments.seed), arguments.names or WAITS)


if __name__ == "__main__":
    main()
