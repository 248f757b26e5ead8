"""Every relative link of the manual leads to a file, and to a heading in it."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from harness import ROOT
from markdown_it import MarkdownIt

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


@cache
def parsed(page):
    """The page's anchors, as GitHub and Forgejo make them, and the targets of its links and images."""
    tokens = MarkdownIt("commonmark").parse(page.read_text("utf-8"))
    anchors, targets, seen = {""}, [], Counter()
    for before, token in pairwise(tokens):
        inline = token.children or []
        targets += [each.attrs[key] for each in inline for key in ("href", "src") if key in each.attrs]
        if before.type == "heading_open":
            slug = re.sub(r"[^\w -]", "", "".join(each.content for each in inline).lower()).replace(" ", "-")
            anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return anchors, targets


def broken_links(page):
    for target in parsed(page)[1]:
        url = urlsplit(target)
        file = (page.parent / unquote(url.path)).resolve() if url.path else page
        if not url.scheme and not (file.exists() and (not url.fragment or unquote(url.fragment) in parsed(file)[0])):
            yield target


def test_every_link_and_anchor_resolves():
    assert [f"{page.relative_to(ROOT)}: {target}" for page in PAGES for target in broken_links(page)] == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# What `auto` picks\n[a](#what-auto-picks) [b](page.md#gone) ![c](gone.png) `[d](code)`")
    assert [*broken_links(page)] == ["page.md#gone", "gone.png"]
