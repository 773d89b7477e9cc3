"""The real dashboard, in the system's Chromium."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require
from tests.support.world import BOBSLED

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
LAPTOP = {"width": 1366, "height": 850}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program is not None, "Chromium", "sudo apt-get install chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def dashboard(env, log):
    """Yields the address that `bobsled ui` prints."""
    argv = [BOBSLED, "ui", "--no-browser", "--json"]
    with (
        log.open("w") as errors,
        subprocess.Popen(argv, env=env, cwd="/", stdout=subprocess.PIPE, stderr=errors) as server,
    ):
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


class Tab:
    """One page, with every request and error that it made."""

    def __init__(self, browser, url, **options):
        self.base = url.partition("/enter")[0]
        self.context = browser.new_context(viewport=LAPTOP, **options)
        self.page = self.context.new_page()
        self.requests, self.errors = [], []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.goto(url)
        self.sheet = self.page.locator(".surface").first
        expect(self.sheet.locator("h1")).to_be_visible()
        self.settles()

    def settles(self):
        """Wait for the answer to all that the page has sent. From its first answer on, it also gets every push."""
        expect(self.sheet).to_have_attribute("aria-busy", "false")

    def open(self, query):
        self.go(query)
        self.settles()

    def go(self, query):
        """To a view's address, as the back button would, without loading the page again."""
        self.page.evaluate(
            "q => { history.pushState(null, '', q); dispatchEvent(new Event('popstate')) }", f"/?{query}"
        )

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def button(self, name):
        return self.sheet.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.sheet.get_by_role("link", name=name).first

    def fill(self, title, verb=None, **fields):
        """Fill in the open dialog, and press `verb`."""
        dialog = self.page.get_by_role("dialog", name=title)
        for label, value in fields.items():
            dialog.get_by_label(label.replace("_", " ")).first.fill(value)
        if verb:
            dialog.get_by_role("button", name=verb, exact=True).click()
        return dialog

    def choose(self, label, option):
        """In the open dialog."""
        self.page.get_by_role("dialog").get_by_role("combobox", name=label).click()
        self.page.get_by_role("option", name=option).click()
        expect(self.page.get_by_role("listbox")).to_have_count(0)
