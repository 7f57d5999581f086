"""A table before it is given a format."""

from typing import NamedTuple

import pandas as pd

ABSENT = "–"


class Bold(str):
    """A cell to set in bold."""


class Sheet(NamedTuple):
    grid: list[list[str]]  # the header and the rows
    caption: str
    numbers: pd.DataFrame


def signed(value: float) -> str:
    return ABSENT if pd.isna(value) else f"{value:+.2f}".replace("-", "−")


def interval(low: float, high: float) -> str:
    return ABSENT if pd.isna(low) else f"{signed(low)} to {signed(high)}"


def cells_of(grid: list[list[str]]) -> list[list[dict[str, object]]]:
    """As the report's page takes them."""
    return [[{"text": cell, "bold": isinstance(cell, Bold)} for cell in row] for row in grid]
