"""A headless Chromium for the tests that drive a page."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Left alone, Chromium calls its vendor for updates and sync.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def chromium():
    """Yield a Playwright browser: $CHROMIUM, one on PATH, or Playwright's own. Skip the test without any."""
    candidates = filter(None, (os.environ.get("CHROMIUM"), *NAMES))
    installed = next(filter(None, map(shutil.which, candidates)), None)
    with sync_playwright() as playwright:
        executable = installed or playwright.chromium.executable_path
        if not Path(executable).exists():
            pytest.skip("no Chromium: install one, set $CHROMIUM, or run `playwright install chromium`")
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE)
        try:
            yield browser
        finally:
            browser.close()
