"""Mark single cases of a parametrized test."""

import pytest


def mark_long(*values):
    """Return a case that only `make test-long` runs."""
    return pytest.param(*values, marks=pytest.mark.long)


# For a test with many cases that uses the fixture `either`. Firefox takes twice as long.
long_in_firefox = pytest.mark.parametrize(
    "either", ["chromium", mark_long("firefox")], indirect=True
)
