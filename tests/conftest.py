import os
import shutil

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already run side by side


def pytest_itemcollected(item):
    """Keep every test that opens a browser out of `make test`."""
    if {"playwright", "either"} & set(item.fixturenames):
        item.add_marker(pytest.mark.book)


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def chromium(playwright):
    path = installed("chromium", "chromium-browser", "google-chrome")
    with playwright.chromium.launch(executable_path=path) as launched:
        yield launched


@pytest.fixture(scope="module")
def firefox(playwright):
    if not (path := installed("firefox-esr", "firefox")):
        pytest.skip("Firefox is not installed")
    with playwright.firefox.launch(channel="moz-firefox", executable_path=path) as launched:
        yield launched


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def either(request):
    """Each browser in turn."""
    return request.getfixturevalue(request.param)
