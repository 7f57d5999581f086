"""Panels, labels and legends that fit a figure's width at its font size."""

from collections.abc import Mapping
from math import ceil
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from headstart.report.lettering import before_lettering
from headstart.report.style import FONT_SIZE
from headstart.study.outputs import PAGE_WIDTH, inches

LONE_WIDTH = 0.72 * PAGE_WIDTH  # of a figure with one panel
PANEL_HEIGHT, NARROWEST_PANEL = 2.5, 2.2  # inches, at the usual font size
LETTER_WIDTH = 0.56 / 72  # inches for each point of the font's size


class Drawn(NamedTuple):
    figure: Figure
    numbers: pd.DataFrame  # what it plots


def font_scale() -> float:
    return mpl.rcParams["font.size"] / FONT_SIZE


def wrapped(text: str, room: float) -> str:
    """`room` is in inches."""
    letters = max(8, int(room / (LETTER_WIDTH * mpl.rcParams["font.size"])))
    return "\n".join(fill(line, letters, break_on_hyphens=False) for line in text.split("\n"))


def fitted(width: str | None, columns: int, narrowest: float) -> tuple[float, int]:
    """Returns a figure's width in inches, and how many of these columns it has room for."""
    size = inches(width) if width else PAGE_WIDTH if columns > 1 else LONE_WIDTH
    return size, max(1, min(columns, int(size / (narrowest * font_scale()))))


def panels(
    names: list[str], width: str | None, columns: int = 2, height: float = PANEL_HEIGHT
) -> tuple[Figure, dict[str, Axes]]:
    size, columns = fitted(width, min(columns, len(names)), NARROWEST_PANEL)
    rows = ceil(len(names) / columns)
    figure = Figure((size, height * font_scale() ** 0.5 * rows), layout="constrained")
    axes = {}
    for place, name in enumerate(names, 1):
        axes[name] = figure.add_subplot(rows, columns, place)
        axes[name].set_title(wrapped(name, size / columns - 0.6 * font_scale()))
    return figure, axes


def add_legend(
    figure: Figure | SubFigure, entries: Mapping[str, Artist], columns: int, **options: Any
) -> float:
    """Puts it below, in as many of these columns as fit, and returns its height in inches."""
    labels = [wrapped(label, figure.bbox.width / figure.dpi - 0.6) for label in entries]
    while True:
        legend = figure.legend(
            entries.values(), labels, loc="outside lower center", ncols=columns, **options
        )
        with before_lettering():
            extent = legend.get_window_extent()
        if columns == 1 or extent.width < figure.bbox.width:
            return extent.height / figure.dpi
        legend.remove()
        columns -= 1


def wrap_labels(figure: Figure) -> None:
    width, height = figure.get_size_inches()
    for axes in figure.axes:
        if place := axes.get_subplotspec():
            rows, columns, *_ = place.get_geometry()
            axes.set_xlabel(wrapped(axes.get_xlabel(), width / columns - 0.7 * font_scale()))
            axes.set_ylabel(wrapped(axes.get_ylabel(), height / rows - 0.5 * font_scale()))


def legend_below(figure: Figure, columns: int = 3, heading: str | None = None) -> None:
    """Finishes a figure of panels, which grows by the legend of all of them."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    wrap_labels(figure)
    heading = heading and wrapped(heading, figure.get_figwidth() - 0.2)
    figure.set_figheight(
        figure.get_figheight() + add_legend(figure, entries, columns, title=heading)
    )
