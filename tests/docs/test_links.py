"""Every link in the manual, and every page that the code names, leads somewhere."""

import re

import pytest

from tests.docs.examples import CHECKOUT, PAGES

SOURCES = ("benchmarks", "cltrace", "dashboards", "deploy", "exporter", "scripts", "systemd")
TEXTS = (".c", ".conf", ".env", ".h", ".html", ".py", ".sh", ".yaml", ".yml")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    links = [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]

    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_pages_that_the_code_names_exist():
    named = {
        (link, str(file.relative_to(CHECKOUT)))
        for folder in SOURCES
        for file in (CHECKOUT / folder).rglob("*")
        if file.suffix in TEXTS
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text())
    }

    assert named
    assert [each for each in named if not leads_somewhere(each[0], CHECKOUT / "README.md")] == []
