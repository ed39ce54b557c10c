"""When a kernel is compiled. A full, damaged or stale cache costs time, and nothing else."""

import errno
import importlib
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from bayes_missing.runtime import compiling, jit
from bayes_missing.runtime.jit import kernel


@pytest.fixture(params=[compiling.LINKED_VERSIONS, ()], ids=["linked", "stock"])
def fresh(request, tmp_path, monkeypatch):
    """Makes the same kernel anew, as another process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "LINKED_VERSIONS", request.param)

    def make():
        def double(x):
            return 2 * x

        return kernel(double)

    return make


def cut_short(content):
    return content[:100]


def zeroed_in_the_middle(content):
    start = len(content) // 4
    return content[:start] + bytes(start) + content[2 * start :]


@pytest.mark.parametrize("damage", [cut_short, zeroed_in_the_middle])
@pytest.mark.parametrize("suffix", ["nbc", "nbi", "sha256"])
def test_a_damaged_cache_is_rebuilt(fresh, tmp_path, suffix, damage):
    fresh()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes())[:-1])
    rebuilt, again = fresh(), fresh()
    assert rebuilt(2) == 4
    assert not rebuilt.compiled.entry.stats.cache_hits
    assert again(3) == 6
    assert again.compiled.entry.stats.cache_hits


def test_code_for_a_second_type_joins_the_first_on_disk(fresh):
    fresh()(1)
    fresh()(0.5)
    double = fresh()
    assert (double(2), double(0.25)) == (4, 0.5)
    assert not double.compiled.entry.stats.cache_misses


def test_a_full_disk_is_one_line(fresh, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    compiling._say_once.cache_clear()
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    double = fresh()
    assert (double(2), double(0.25)) == (4, 0.5)
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space left" in line
    assert "NUMBA_CACHE_DIR" in line


@pytest.mark.parametrize(
    ("imports", "factor"),
    [
        ("from scaling.constants import FACTOR", "FACTOR"),
        ("from scaling.constants import FACTORS", "FACTORS[0]"),
        ("from scaling import constants", "constants.FACTOR"),
    ],
)
def test_a_changed_constant_in_another_file_is_compiled_in(tmp_path, monkeypatch, imports, factor):
    package = tmp_path / "scaling"
    package.mkdir()
    (package / "kernels.py").write_text(
        f"from bayes_missing.runtime.jit import kernel\n{imports}\n"
        f"@kernel\ndef scaled(x):\n    return {factor} * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for value in (2, 3):
        (package / "constants.py").write_text(
            f"import numpy as np\nFACTOR = {value}\nFACTORS = np.array([FACTOR])\n"
        )
        monkeypatch.setattr(jit, "_digests", {})
        try:
            assert importlib.import_module("scaling.kernels").scaled(10) == 10 * value
        finally:
            for name in ("scaling", "scaling.kernels", "scaling.constants"):
                sys.modules.pop(name, None)


def test_an_upgrade_changes_every_digest(monkeypatch):
    def digest_in_version(version):
        monkeypatch.setattr("bayes_missing.__version__", version)
        spec = importlib.util.find_spec(jit.__name__)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.source_digest(cut_short)

    assert digest_in_version("1.0") == digest_in_version("1.0") != digest_in_version("1.1")
