"""What all figures share: print sizes, embedded fonts, and a look for each method."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from headstart.analysis.tasks import in_words
from headstart.study.declarations import declarations
from headstart.study.experiment import PICKED

FONT_SIZE = 8.0  # points
COLOURS = sns.color_palette("colorblind")
MARKERS = "osD^vP*X<>hp"
_FIRST = ("tred", "delta", "features", "bss", "tred-", "spar", "l2sp", "none", "at", "l2", PICKED)
_OF_BUILT_INS = [
    *(*COLOURS[:8], COLOURS[9], "0.15", "#555f00", "#332288", "#999933", "#882255", "#44aa99"),
    *("#663300", "#aaaaee", "#225555", "#cccc66", "#ffaa77"),
]
_OF_USERS = ["#e6002e", "#7a00e6", "#00b800", "#ff00c8", "#0000ff", "#00c8c8", "#800000"]


def use_print_style(font_size: float | None = None) -> None:
    sns.set_theme(context="paper", style="ticks", palette="colorblind")
    sized = ["font.size", "figure.titlesize", "legend.fontsize", "legend.title_fontsize"]
    sized += ["axes.titlesize", "axes.labelsize", "xtick.labelsize", "ytick.labelsize"]
    settings: dict[Any, Any] = {
        **dict.fromkeys(sized, font_size or FONT_SIZE),
        "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
        "savefig.dpi": 300,
        "text.parse_math": False,  # a $ in a class name stays a $
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
    mpl.rcParams.update(settings)


def title(method: str) -> str:
    return "SPAR (L2-SP, AT, DELTA)" if method == "spar" else in_words("method", method)


def look(method: str, methods: Sequence[str]) -> dict[str, Any]:
    """Alike in all figures of a study with these methods. Markers tell lines apart in greyscale."""
    built_in = [*dict.fromkeys([*_FIRST, *declarations()])]
    if method in built_in:
        colour = _OF_BUILT_INS[place := built_in.index(method)]
    else:
        place = [name for name in (*methods, method) if name not in built_in].index(method)
        colour, place = _OF_USERS[place % len(_OF_USERS)], -1 - place
    return {"color": colour, "marker": MARKERS[place % len(MARKERS)], "label": title(method)}


def log_y(axes: Axes) -> None:
    """With plain numbers, since the default labels are mathematics, which is turned off."""

    def minor(value: float, _: object) -> str:
        low, high = axes.get_ylim()
        return f"{value:g}" if high < 20 * low and f"{value:e}"[0] in "235" else ""

    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(FuncFormatter(minor))
