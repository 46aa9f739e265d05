"""A report made beside a capsule, in a real browser."""

from playwright.sync_api import expect

from tests.debug.running import debug
from tests.report.pages import fits_its_window, shown, text
from tests.support.programs import cltrace

COMMENT = f"// <img src=x onerror=alert(1)> {'wide ' * 60}"
KERNEL = "\n" * 20 + f"kernel void peek(global float *a) {{\n{COMMENT}\n\ta[0] = a[8];\n}}\n"


def test_it_shows_the_source_around_the_line_as_text_and_a_bundles_does_not(lab, report):
    debug(lab, KERNEL, "peek(queue, (1,), None, ones(8))")

    page = report(lab.folder)

    assert text(page, ".verdict .cause") == "Buffer overrun"
    assert text(page, ".source figcaption") == "Line 23 of the program, in peek, in work-item (0)"
    assert text(page, ".source [aria-current]").strip() == "a[0] = a[8];"
    assert shown(page, ".source ol").get_attribute("start") == "18"
    expect(shown(page, ".source ol")).to_contain_text("<img src=x onerror=alert(1)>")
    assert fits_its_window(page)
    cltrace("export", lab.folder, "--format", "bundle", "-o", lab.place / "ticket.zip")
    assert "a[8]" not in report(lab.place / "ticket.zip").content()
