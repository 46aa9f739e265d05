import pytest
from playwright.sync_api import sync_playwright

from tests.support import cases
from tests.support.programs import Lab, cltrace
from tests.support.tools import require_tool


@pytest.fixture(scope="module")
def browser():
    chromium = require_tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if that logs anything, opens a dialog or fetches anything."""
    trouble = []
    context = browser.new_context(viewport={"width": 1200, "height": 900})

    def note_request(request):
        if not request.is_navigation_request():
            trouble.append(request.url)

    def open_page(url):
        page = context.new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", note_request)
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.fixture
def report(visit, tmp_path):
    """Runs `cltrace report` and opens what it wrote."""

    def open_report(path, *options):
        target = tmp_path / "report.html"
        cltrace("report", path, "-o", target, *options)
        return visit(target.as_uri())

    return open_report


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    """The first founding case, for tests that only read it."""
    lab = Lab(tmp_path_factory.mktemp("faults"))
    cases.random_fault(lab)
    return lab
