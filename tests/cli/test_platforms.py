"""The command behaves on Windows, and in a container with no home, as it does on Linux."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_missing as bm
from bayes_missing import cli
from bayes_missing.cli import delivery


def test_two_pipes_with_inode_0_are_not_one_screen(monkeypatch, capfd, tmp_path):
    table = bm.example("airquality").assign(school=lambda df: df.index % 9)  # it gets a warning
    table.to_csv(path := tmp_path / "table.csv", index=False)
    monkeypatch.setattr(
        os, "fstat", lambda fd, real=os.fstat: os.stat_result((0, 0, 0, *real(fd)[3:]))
    )
    assert cli.main(["fiml", str(path)]) == 0
    assert "Warnings" in capfd.readouterr().out


def test_a_star_is_not_expanded_to_file_names(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("x,y\n1,2\n*,3\n4,5\n")
    Path("b.csv").touch()
    build_app = cli.build_app

    def as_on_windows(arguments):
        def run(given, **options):
            assert given is not None, "Typer expands the arguments that it finds itself"
            return build_app(arguments)(given, **options)

        return run

    monkeypatch.setattr(cli, "build_app", as_on_windows)
    monkeypatch.setattr(cli, "_collect_less", lambda: None)
    monkeypatch.setattr(sys, "argv", ["bayes-missing", "patterns", "a.csv", "--na", "*"])
    assert cli.main() == 0
    assert "33.3%" in capsys.readouterr().out


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL, errno.ENOSPC])
def test_a_closed_pipe_is_no_error_but_a_full_disk_is(monkeypatch, tmp_path, code):
    class Failing(io.FileIO):
        def writelines(self, _):
            raise OSError(code, os.strerror(code))

    with Failing(tmp_path / "out", "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        if code == errno.ENOSPC:
            with pytest.raises(bm.DataError, match="No space"):
                delivery.write(["text"])
        else:
            delivery.write(["text"])
            assert os.path.samestat(os.fstat(pipe.fileno()), os.stat(os.devnull))


@pytest.mark.slow
def test_pymc_loads_where_the_home_folder_cannot_be_written(tmp_path):
    (home := tmp_path / "a file, in which even root can make no folder").touch()
    unset = ("PYTENSOR", "XDG_", "MPL")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    program = "import bayes_missing as bm; print(bm.build_model(bm.example('aptitude')).free_RVs)"
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
