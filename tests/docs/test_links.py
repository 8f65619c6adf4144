"""Every link, anchor and path of the tree that the manual names exists."""

import re

import pytest

from harness import ROOT

PAGES = pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]),
                                ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def paths(page):
    return re.findall(r"(?<![\w/.])(?:src|tests|scripts|examples|lib|docs)/[\w/.*-]*[\w*]", page.read_text())


def test_links_and_paths_are_recognised():
    readme = ROOT / "README.md"
    assert "docs/tour.md" in links(readme) and "scripts/demo" in paths(readme)
    assert leads_somewhere(readme, "#limits") and not leads_somewhere(readme, "#no-such-heading")


@PAGES
def test_links(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


@PAGES
def test_paths(page):
    assert [path for path in paths(page) if not any(ROOT.glob(path))] == []
