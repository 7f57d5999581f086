"""This fills in a page's template. Whatever it is given stays text."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def _unbroken(cell: str) -> str:
    """A cell may wrap before its ±, but not after it or before a mark."""
    return re.sub("(?<=±) | (?=[↓≈•◦†])", "\N{NO-BREAK SPACE}", cell)


def rendered(template: str, **content: object) -> str:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters["unbroken"] = _unbroken
    return templates.get_template(f"{template}.html").render(content)
