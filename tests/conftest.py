"""Settings shared by every test."""

import gc

from hypothesis import settings

# The same examples on every run, so a failure can be repeated. No deadline: a first call compiles.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, max_examples=50, print_blob=True
)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(items):
    """PyMC's slow tests go first: one worker runs them while the other compiles for both."""
    first = ["test_plain_models", "test_pymc_model", "test_notebooks"]
    items.sort(key=lambda item: [*first, item.path.stem].index(item.path.stem))


def pytest_collection_finish():
    """Searching the loaded libraries and numba's objects for cycles took a tenth of the time."""
    gc.freeze()
    gc.set_threshold(20_000)
