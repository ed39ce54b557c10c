import pytest

from bayes_missing.cli import main


@pytest.fixture
def run(capsys):
    """What a command prints, which must succeed."""

    def output(*words):
        status, printed = main(list(map(str, words))), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return output
