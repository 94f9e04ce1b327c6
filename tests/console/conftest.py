"""Headless Chromium on the real local stack, under a stage prefix."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from chalicelib import wiring
from chalicelib.handlers.local import running

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def address(dock):
    with running(wiring.Settings.from_environment(), schedules=False, stage="api") as served:
        yield served


@pytest.fixture
def page(browser, address):
    """A test fails if its page throws, opens an alert or breaks the content security policy."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


@pytest.fixture
def visit(page, address, dock):
    """Signs in by an admin's link, then opens a view."""

    def open_view(view):
        page.goto(f"{address}/#key={dock.key('--admin')}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.goto(f"{address}/#/{view}")

    return open_view
