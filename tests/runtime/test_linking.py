"""A kernel is compiled as a part of its caller, and what a model does without is left out."""

import subprocess
import sys

import numba
import numpy as np
import pytest

from bayes_missing.runtime.jit import kernel


@pytest.fixture
def kernels(tmp_path, monkeypatch):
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
    assert not ramp.compiled.signatures
    assert ramp(2).tolist() == [0, 1]


def test_an_error_in_a_callee_reaches_python(kernels):
    _, caller = kernels
    with pytest.raises(ValueError, match="negative size"):
        caller(-1)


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
