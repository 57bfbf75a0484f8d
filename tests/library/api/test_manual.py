"""The manual's links lead somewhere, and its reference is what the docstrings say."""

import re
from collections import Counter
from functools import cache
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from scripts import reference
from tests.support.manual import PAGES
from tests.support.processes import ROOT


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or [])
    return [link for each in inline if (link := each.attrs.get("href") or each.attrs.get("src"))]


def anchors(page):
    """Return the anchors that GitHub gives the headings. It numbers those that repeat."""
    found, seen = set(), Counter()
    for token, following in zip(tokens(page), tokens(page)[1:], strict=False):
        if token.type == "heading_open":
            words = "".join(child.content for child in following.children)
            anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return found


def leads_nowhere(link, page):
    url = urlsplit(link)
    if url.scheme:
        return False
    target = page.parent / url.path if url.path else page
    return not target.exists() or bool(url.fragment and url.fragment not in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if leads_nowhere(link, page)] == []


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run python scripts/reference.py"
