import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def open_page(browser):
    """Fails the test if a page throws, breaks its content policy, or asks another host for anything."""
    troubles = []
    with browser.new_context() as context:

        def open_tab(address, width=1280):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 900})
            page.on("pageerror", troubles.append)
            page.on(
                "console", lambda message: "Content Security" in message.text and troubles.append(message)
            )
            page.on(
                "request", lambda sent: sent.url.startswith((address, "blob:")) or troubles.append(sent.url)
            )
            page.goto(address)
            return page

        yield open_tab
    assert not troubles
