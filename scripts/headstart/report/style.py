"""What all figures share: print sizes, embedded fonts, and a look for each method."""

from math import ceil
from textwrap import fill
from zlib import crc32

import matplotlib as mpl
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from headstart.analysis.tasks import in_words
from headstart.study.declarations import declarations

PAGE_WIDTH = 7.0  # inches, across two columns
PANEL_HEIGHT = 2.5
COLOURS = sns.color_palette("colorblind")
MARKERS = "osD^vP*X<>hp"
_FIXED_LOOKS = ("tred", "delta", "features", "bss", "tred-", "spar", "l2sp", "none", "at", "l2")


def use_print_style() -> None:
    sns.set_theme(context="paper", style="ticks", palette="colorblind", font_scale=0.9)
    mpl.rcParams.update(
        {
            "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
            "savefig.dpi": 300,
            "text.parse_math": False,  # a $ in a class name stays a $
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )


def title(method: str) -> str:
    return "SPAR (L2-SP, AT, DELTA)" if method == "spar" else in_words("method", method)


def look(method: str) -> dict[str, object]:
    """Alike in every figure. Markers keep the lines apart in greyscale."""
    known = list(dict.fromkeys([*_FIXED_LOOKS, *declarations()]))
    place = known.index(method) if method in known else len(known) + crc32(method.encode()) % 40
    colour = [*COLOURS[:8], COLOURS[9], "0.15"][place % 10]
    return {"color": colour, "marker": MARKERS[place % len(MARKERS)], "label": title(method)}


def panels(
    names: list[str], columns: int = 2, height: float = PANEL_HEIGHT, *, wide: bool = False
) -> tuple[Figure, dict[str, Axes]]:
    columns = min(columns, len(names))
    rows = ceil(len(names) / columns)
    width = PAGE_WIDTH if columns > 1 or wide else 0.72 * PAGE_WIDTH
    figure = Figure((width, height * rows + 0.5), layout="constrained")
    axes = {}
    for place, name in enumerate(names, 1):
        axes[name] = figure.add_subplot(rows, columns, place)
        axes[name].set_title(fill(name, 90 // max(columns, 2)))
    return figure, axes


def legend_below(figure: Figure, columns: int = 3, heading: str | None = None) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        if legend := axes.get_legend():
            legend.remove()
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, title=heading
    )


def log_y(axes: Axes) -> None:
    """With plain numbers, since the default labels are mathematics, which is turned off."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
