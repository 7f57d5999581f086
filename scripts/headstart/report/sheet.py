"""A table before it is given a format."""

from typing import NamedTuple

import pandas as pd

ABSENT = "–"
AVERAGE = "Average"


class Bold(str):
    """A cell to set in bold."""


class Underlined(str):
    """A cell to underline."""


class Sheet(NamedTuple):
    grid: list[list[str]]  # the header and the rows
    subject: str  # what it shows, which a study may word for itself
    numbers: pd.DataFrame
    notes: tuple[str, ...] = ()  # on its marks, and on what else a reader must know
    answer: tuple[str, ...] = ()  # what it shows, in a few sentences

    @property
    def caption(self) -> str:
        return " ".join([self.subject, *self.notes])


def signed(value: float, decimals: int = 2) -> str:
    return ABSENT if pd.isna(value) else f"{value:+.{decimals}f}".replace("-", "−")


def interval(low: float, high: float, decimals: int = 2) -> str:
    return ABSENT if pd.isna(low) else f"{signed(low, decimals)} to {signed(high, decimals)}"


def cells_of(grid: list[list[str]]) -> list[list[dict[str, object]]]:
    """As the report's page takes them."""
    tags: dict[type, str] = {Bold: "strong", Underlined: "u"}
    return [[{"text": cell, "tag": tags.get(type(cell))} for cell in row] for row in grid]
