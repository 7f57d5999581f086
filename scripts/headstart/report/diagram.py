"""TRED's Figure 1: its two steps, with the frozen and the trainable modules marked."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Patch

from headstart.jobs.results import DrawFigure
from headstart.jobs.workspace import Workspace
from headstart.report.layout import Drawn, add_legend, font_scale
from headstart.study.outputs import PAGE_WIDTH, inches

LOOKS: dict[str, dict[str, Any]] = {
    "Frozen": {"facecolor": "#cfe3f3", "edgecolor": "#0173b2", "linestyle": "--"},
    "Trainable": {"facecolor": "#fbe0b3", "edgecolor": "#b86e00", "linewidth": 1.4},
    "Data": {"facecolor": "white", "edgecolor": "0.4"},
    "Loss": {"facecolor": "0.9", "edgecolor": "none"},
}
HALF_WIDTH, HALF_HEIGHT = 0.39, 0.3

# Each box's column, row and look.
Boxes = dict[str, tuple[float, float, str]]
DISENTANGLING: Boxes = {
    "Target\nimages": (0, 1, "Data"),
    "Source\nmodel": (1, 1, "Frozen"),
    "Disentangler": (2, 1, "Trainable"),
    "Positive\npart": (3, 1.5, "Data"),
    "Negative\npart": (3, 0.5, "Data"),
    "Classifier": (4, 2, "Trainable"),
    "Cross-entropy\n(eq. 10)": (5, 2, "Loss"),
    "exp(−MMD)\n(eq. 8)": (5, 1.2, "Loss"),
    "Reconstruction\n(eq. 9)": (5, 0.4, "Loss"),
}
DISENTANGLING_ARROWS = [
    (0, 1),
    (1, 2),
    (2, 3),
    (2, 4),
    (3, 5),
    (5, 6),
    (3, 7),
    (4, 7),
    (3, 8),
    (4, 8),
]
FINETUNING: Boxes = {
    "Target\nimages": (0, 1, "Data"),
    "Source\nmodel": (1, 1.7, "Frozen"),
    "Disentangler": (2, 1.7, "Frozen"),
    "Positive\npart": (3, 1.7, "Data"),
    "Target\nmodel": (1, 0.5, "Trainable"),
    "Feature\nmap": (3, 0.5, "Data"),
    "Classifier": (4, 0.5, "Trainable"),
    "Cross-entropy": (5, 0.5, "Loss"),
    "α × distance\n(eq. 11)": (5, 1.7, "Loss"),
}
FINETUNING_ARROWS = [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (5, 6), (6, 7), (3, 8), (5, 8)]


def _draw_step(axes: Axes, heading: str, boxes: Boxes, arrows: list[tuple[int, int]]) -> None:
    scale = axes.figure.bbox.width / axes.figure.dpi / PAGE_WIDTH
    size = 7.5 * min(font_scale(), 1.05 * scale)  # or the words would leave their boxes
    for text, (x, y, look) in boxes.items():
        corner = (x - HALF_WIDTH, y - HALF_HEIGHT)
        shape = "round,pad=0,rounding_size=0.05"
        axes.add_patch(
            FancyBboxPatch(corner, 2 * HALF_WIDTH, 2 * HALF_HEIGHT, shape, **LOOKS[look])
        )
        axes.text(x, y, text, ha="center", va="center", fontsize=size)
    places = list(boxes.values())
    for start, end in arrows:
        (x0, y0, _), (x1, y1, _) = places[start], places[end]
        # Arrows that meet at one box stay a little apart.
        tail, tip = (
            (x0 + HALF_WIDTH, y0 + 0.15 * (y1 - y0)),
            (x1 - HALF_WIDTH, y1 + 0.15 * (y0 - y1)),
        )
        arrow = {"arrowstyle": "-|>", "color": "0.25", "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tip, tail, arrowprops=arrow, fontsize=size)
    axes.set(xlim=(-0.45, 5.45), ylim=(0, 2.4))
    axes.set_title(heading, loc="left", fontweight="bold", fontsize=min(8 * font_scale(), 2 * size))
    axes.set_axis_off()


def diagram(job: DrawFigure, workspace: Workspace) -> Drawn:
    width = inches(job.width or "page")
    figure = Figure((width, 0.45 * width + 0.65 * font_scale()), layout="constrained")
    steps = {
        "Step 1: disentangle the source's last map": (DISENTANGLING, DISENTANGLING_ARROWS),
        "Step 2: fine-tune towards the positive part": (FINETUNING, FINETUNING_ARROWS),
    }
    edges = []
    for axes, (heading, (boxes, arrows)) in zip(figure.subplots(2), steps.items(), strict=True):
        _draw_step(axes, heading, boxes, arrows)
        names = [text.replace("\n", " ") for text in boxes]
        edges += [(heading, names[start], names[end]) for start, end in arrows]
    add_legend(figure, {name: Patch(**look) for name, look in LOOKS.items()}, len(LOOKS))
    return Drawn(figure, pd.DataFrame(edges, columns=["step", "from", "to"]))
