"""The machine's own Chromium, driven by Playwright."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe

from precedent.service.auth import tokens

WIDE, NARROW = {"width": 1300, "height": 800}, {"width": 360, "height": 740}
_SERIOUS = """async () => {
  const rules = axe._audit.rules.filter((x) => x.enabled !== false && !["minor", "moderate"].includes(x.impact));
  const runOnly = rules.filter((x) => !/experimental|deprecated/.test(x.tags)).map((x) => x.id);
  const { violations } = await axe.run({ runOnly, resultTypes: ["violations"] });
  return violations.filter((x) => ["serious", "critical"].includes(x.impact));
}"""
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


@contextmanager
def signed_in(office, caller):
    """A page, and the server's address."""
    with office.listening() as base, chromium() as browser:
        page = browser.new_page(viewport=WIDE)
        page.goto(f"{base}/sign-in?link={tokens.issue_link(office.stores, caller)}")
        page.wait_for_url(re.compile("worklist"))
        yield page, base
    office.wait()


def check(page):
    """Narrow and dark, then wide and light."""
    page.evaluate(Axe().axe_script)
    for size, scheme in ((NARROW, "dark"), (WIDE, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        findings = page.evaluate(_SERIOUS)
        serious = [(x["id"], x["nodes"][0]["html"]) for x in findings]
        assert not serious, (page.url, serious)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], page.url
