"""A kernel is compiled as a part of its caller, and what a model does without is left out."""

import json
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.runtime import compiling
from bayes_missing.runtime.jit import inlined, kernel
from testing.montecarlo import MCSES

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=[compiling.LINKED_VERSIONS, ()], ids=["linked", "stock"])
def kernels(request, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "LINKED_VERSIONS", request.param)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @kernel
    def ramp(size):
        if size < 0:
            raise ValueError("negative size")
        values = np.empty(size)
        for i in range(size):
            values[i] = i
        return values

    @kernel
    def last_of_two_ramps(size):
        return ramp(3)[-1] + ramp(size)[-1]

    return ramp, last_of_two_ramps


def test_a_callee_gets_machine_code_only_once_python_calls_it(kernels):
    ramp, caller = kernels
    assert caller(5) == 6
    assert not ramp.compiled.entry.signatures
    assert ramp(2).tolist() == [0, 1]


def test_an_error_in_a_callee_reaches_python(kernels):
    _, caller = kernels
    with pytest.raises(ValueError, match="negative size"):
        caller(-1)


def test_an_inlined_kernel_may_not_return_a_view(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @inlined
    def halves(values):
        return values[:2], values[2:]

    @kernel
    def first_of_the_rest(values):
        return halves(values)[1][0]

    with pytest.raises(TypeError, match="`halves` returns an array"):
        first_of_the_rest(np.ones(4))


OWNERSHIP = """
from typing import NamedTuple

import numpy as np
from numba.core.runtime import rtsys

from bayes_missing.runtime.jit import kernel

class Pair(NamedTuple):
    rows: np.ndarray
    order: np.ndarray

@kernel
def chosen(pair, spare, way):
    view, copy = pair.rows[1, 1:], pair.rows[0][pair.order]
    if way == 0:
        return view
    if way == 1:
        return copy
    for _ in range(way - 2):
        spare = spare + 1
    return spare

@kernel
def outliving_its_source(way):
    kept = chosen(Pair(np.arange(6.0).reshape(2, 3), np.array([2, 0])), np.zeros(2), way)
    for _ in range(20):  # these would take the place of anything that was freed too soon
        np.full(6, -1.0), np.full(2, -1.0)
    return kept

found = [outliving_its_source(way).tolist() for way in range(5)]
assert found == [[4, 5], [2, 0], [0, 0], [1, 1], [2, 2]], found
counts = rtsys.get_allocation_stats()
assert counts.mi_alloc == counts.mi_free > 0, counts
"""

EVERY_SAMPLER = """
import gc, warnings
from numba.core.runtime import rtsys
import bayes_missing as bm
from testing import combinations

warnings.simplefilter("ignore")
for feature in ("Ordinal", "Selection", "multilevel", "outcome", "model"):
    bm.fit(combinations.table(), **combinations.arguments(feature), seed=1)
    gc.collect()
    counts = rtsys.get_allocation_stats()
    assert counts.mi_alloc == counts.mi_free > 0, (feature, counts)
"""


def run_counting_allocations(script, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_NRT_STATS", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)


@pytest.mark.slow
def test_what_a_kernel_returns_outlives_its_arguments_and_is_then_freed(tmp_path, monkeypatch):
    run_counting_allocations(OWNERSHIP, tmp_path, monkeypatch)


@pytest.mark.slow
def test_the_samplers_free_all_that_they_allocate(tmp_path, monkeypatch):
    run_counting_allocations(EVERY_SAMPLER, tmp_path, monkeypatch)


PLAIN_FIT = """
import bayes_missing as bm
from bayes_missing.runtime import linking

compile_part = linking.Dispatcher._compile_part

def recorded(self, args):
    print(self.py_func.__module__, self.py_func.__name__)
    return compile_part(self, args)

linking.Dispatcher._compile_part = recorded
bm.fit(bm.example("aptitude"), seed=1)
"""


@pytest.mark.slow
def test_a_first_plain_fit_compiles_only_what_it_runs_and_that_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("NUMBA_CACHE_LOCATOR_CLASSES", raising=False)
    run = subprocess.run([sys.executable, "-c", PLAIN_FIT], capture_output=True, check=True)
    parts = run.stdout.decode().splitlines()
    assert "bayes_missing.likelihood.completion complete" in parts
    assert len(set(parts)) == len(parts)
    unused = ("ghk", "thresholds", "unseen_pairs", "update_selection", "update_covariance")
    assert not [part for part in parts if any(name in part for name in unused)]


def test_the_pinned_numba_is_one_that_linking_is_tested_on():
    assert numba.__version__.startswith(compiling.LINKED_VERSIONS)


STOCK_FITS = """
import json, sys
import bayes_missing as bm
from bayes_missing.runtime import compiling

compiling.LINKED_VERSIONS = ()
air = bm.example("airquality")
row = bm.fit(air, seed=1).estimate(bm.Mean("Ozone"))
print(json.dumps([bm.fiml(air).loglik, row["median"], row["sd"]]))
assert "bayes_missing.runtime.linking" not in sys.modules
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_missing.AssumptionWarning")
def test_stock_numba_gives_the_same_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    run = subprocess.run([sys.executable, "-c", STOCK_FITS], capture_output=True, check=True)
    loglik, median, sd = json.loads(run.stdout)
    air = bm.example("airquality")
    fit = bm.fit(air, seed=1)
    assert loglik == pytest.approx(bm.fiml(air).loglik, rel=1e-9)
    # Rounding may part the chains. A median's error is 1.25 times a mean's, and there are two.
    error = 1.25 * sd * np.sqrt(2 / fit.diagnostics.ess_bulk)
    assert abs(fit.estimate(bm.Mean("Ozone"))["median"] - median) < MCSES * error
