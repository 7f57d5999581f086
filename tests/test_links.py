"""The docs' links to files and headings of this project."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_in(page):
    """They are made as GitHub makes them, which numbers a repeated heading."""
    tokens, seen = tokens_of(page), Counter()
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            parts = [part for part in tokens[place + 1].children if part.type != "html_inline"]
            words = "".join(part.content for part in parts).lower()
            anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    for part in (part for token in tokens_of(page) for part in token.children or []):
        link = part.attrs.get("href") or part.attrs.get("src")
        if not link or (address := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        anchor = unquote(address.fragment) if target.suffix == ".md" else ""
        if not target.exists() or (anchor and anchor not in anchors_in(target)):
            yield link


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_every_relative_link_leads_somewhere(page):
    assert list(broken_links(page)) == []


def test_absent_files_and_headings_are_found(tmp_path):
    (tmp_path / "a.md").write_text("# The `run` step, again\n## Twice\n## Twice\n```\n# code\n```")
    (tmp_path / "b.md").write_text(
        "# Here\n[1](a.md#the-run-step-again) [2](a.md#twice-1) [3](#here) [4](https://a.example)\n"
        "`[5](quoted.md)` [6](a.md#code) [7](#gone) ![8](gone.png) [9][far]\n\n[far]: gone.md"
    )
    assert list(broken_links(tmp_path / "b.md")) == ["a.md#code", "#gone", "gone.png", "gone.md"]
