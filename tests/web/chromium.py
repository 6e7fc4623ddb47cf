"""The machine's own Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium(*options):
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs Chromium on PATH or in CHROMIUM, which tests/install_programs.sh installs, as `make test` does")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, *options])
