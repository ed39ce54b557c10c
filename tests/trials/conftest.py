from functools import cache

import pytest

import bayes_missing as bm
from testing.trials import ANTIDEPRESSANT


@pytest.fixture
def long():
    return bm.example("antidepressant")


@pytest.fixture(scope="session")
def analysed():
    """The example under a strategy and a variance."""

    @cache
    def run(strategy="MAR", variance="anchored"):
        long = bm.example("antidepressant")
        return bm.trial(long, **ANTIDEPRESSANT, strategy=strategy, variance=variance, seed=1)

    return run
