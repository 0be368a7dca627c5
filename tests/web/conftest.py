"""Chromium, and one run of `firstview demo` that all the browser tests share."""

import pytest
from playwright.sync_api import expect, sync_playwright
from running_demo import running_demo
from support import program

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def demo(servers, tmp_path_factory):
    variables = {"FIRSTVIEW_KAFKA": servers.kafka, "FIRSTVIEW_REDIS": servers.redis}
    with running_demo(tmp_path_factory.mktemp("demo"), variables) as demo:
        yield demo


# Playwright keeps an event loop running, so it must stop before another module's async tests.
@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def context(browser):
    """A visitor's browser. An uncaught error in any of its pages fails the test."""
    errors = []
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
    assert not errors


@pytest.fixture
def page(context):
    return context.new_page()
