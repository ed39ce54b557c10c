"""When a kernel is compiled. A full or damaged cache costs time, and nothing else."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from bayes_missing.runtime.jit import interpreted, kernel


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes the same kernel anew, as another process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def double(x):
            return 2 * x

        return kernel(double)

    return make


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_cache_is_rebuilt(fresh, tmp_path, suffix):
    fresh()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:100])
    assert fresh()(2) == 4
    again = fresh()
    assert again(3) == 6
    assert again.compiled.stats.cache_hits


def test_a_full_disk_is_one_line(fresh, tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    double = fresh()
    assert (double(2), double(0.25)) == (4, 0.5)
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space left" in line
    assert "NUMBA_CACHE_DIR" in line
    assert not list(tmp_path.rglob("*.nbi"))


def test_machine_code_takes_over_once_the_allowance_is_spent(fresh):
    double = fresh()
    with interpreted(2):
        assert [double(1), double(2)] == [2, 4]
        assert not double.compiled.signatures
        assert double(3) == 6
    assert double.compiled.signatures
