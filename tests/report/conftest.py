import pytest
from playwright.sync_api import sync_playwright

from tests.support import cases
from tests.support.programs import Lab, cltrace
from tests.support.tools import require_tool

SCREENS = {
    "desk": {"viewport": {"width": 1200, "height": 900}},
    "laptop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture(scope="module")
def browser():
    chromium = require_tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if that logs anything, opens a dialog or fetches anything."""
    trouble = []
    contexts = {}

    def note_request(request):
        if not request.is_navigation_request():
            trouble.append(request.url)

    def open_page(url, status=200, screen="desk"):
        if screen not in contexts:
            contexts[screen] = browser.new_context(**SCREENS[screen])
        page, expected = contexts[screen].new_page(), f"responded with a status of {status}"
        page.on("console", lambda said: expected in said.text or trouble.append(said.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", note_request)
        assert page.goto(url).status == status
        return page

    yield open_page
    for context in contexts.values():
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


@pytest.fixture(scope="session")
def faults_url(faults):
    """The address of their report."""
    target = faults.place / "report.html"
    cltrace("report", faults.folder, "-o", target, "--kernel-log", faults.kernel_log)
    return target.as_uri()
