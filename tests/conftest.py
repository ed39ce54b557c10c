"""Settings shared by every test."""

from hypothesis import settings

# The same examples on every run, so a failure can be repeated. No deadline: a first call compiles.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, max_examples=50, print_blob=True
)
settings.load_profile("repeatable")
