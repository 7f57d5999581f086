"""TRED's Figures 3 to 5, of a disentangler's parts or of fine-tuned models, and its loss curves."""

from math import ceil
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from headstart.analysis.tasks import task_names
from headstart.jobs.results import DrawFigure
from headstart.jobs.workspace import Workspace
from headstart.report.layout import (
    Drawn,
    add_legend,
    fitted,
    font_scale,
    legend_below,
    panels,
    wrapped,
)
from headstart.report.style import COLOURS, MARKERS, log_y, look, title

MOST_CLASSES_IN_LEGEND = 20
LOSSES = {
    "distance": "exp(−MMD)",
    "reconstruction": "Reconstruction",
    "classification": "Cross-entropy",
}


class View(NamedTuple):
    """A view is what one network, or one part of its map, makes of the images."""

    name: str
    folder: Path
    part: str
    method: str = ""

    def read(self, name: str) -> np.ndarray:
        with h5py.File(self.folder / "representations.h5", "r", locking=False) as file:
            found = file[name][self.part] if name in ("pooled", "attention") else file[name]
            return found.asstr()[:] if name == "classes" else found[:]


def _views(job: DrawFigure, workspace: Workspace, *parts: str) -> dict[str, list[View]]:
    """Returns each task's: the source's, and then each fine-tuned model's, or else these parts."""
    cells, views = pd.DataFrame([dict(cell) for cell in job.cells]), dict[str, list[View]]()
    names = task_names(cells, ["experiment", "target", "source", "variant"])
    for name, cell in zip(names, job.cells, strict=True):
        folder = workspace.folder(cell.job)
        views.setdefault(name, [View("Source" if cell.method else "Original", folder, "original")])
        if cell.method:
            views[name].append(View(title(cell.method), folder, "fine-tuned", cell.method))
        else:
            views[name] += [View(part.capitalize(), folder, part) for part in parts]
    return views


def attention(job: DrawFigure, workspace: Workspace) -> Drawn:
    """Each map has its own colour scale, so each part is labelled with its share of the whole."""
    tasks, numbers = _views(job, workspace, "positive", "negative"), []
    across = 1 + max(map(len, tasks.values()))
    width, columns = fitted(job.width, min(2, len(tasks)), 0.7 * across)
    rows, side = ceil(len(tasks) / columns), width / columns / across
    figure = Figure((width, rows * (3 * side + 0.5 * font_scale())), layout="constrained")
    blocks = figure.subfigures(rows, columns, squeeze=False).flat
    for block, (name, views) in zip(blocks, tasks.items(), strict=False):
        pictures, maps = views[0].read("pictures"), [view.read("attention") for view in views]
        block.suptitle(wrapped(name, width / columns))
        grid = block.subplots(len(pictures), 1 + len(views), squeeze=False)
        for (row, column), axes in np.ndenumerate(grid):
            axes.imshow(pictures[row], extent=(0, 1, 1, 0))
            axes.set_axis_off()
            if not row:
                axes.set_title(wrapped(views[column - 1].name if column else "Input", side))
            if not column:
                continue
            view, heat = views[column - 1], maps[column - 1][row]
            overlay = {"cmap": "inferno", "alpha": 0.6, "interpolation": "bicubic"}
            axes.imshow(heat, extent=(0, 1, 1, 0), **overlay)
            numbers += [(name, view.name, row, *at, value) for at, value in np.ndenumerate(heat)]
            if column > 1 and not view.method:
                share = f"{heat.sum() / (maps[0][row].sum() or 1):.0%}"
                backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
                axes.text(0.04, 0.95, share, fontsize="small", bbox=backing)
    names = ["task", "shown", "picture", "row", "column", "attention"]
    return Drawn(figure, pd.DataFrame(numbers, columns=names))


def _t_sne(features: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE  # slow to import, and only this figure needs it

    if not (np.isfinite(features).all() and np.ptp(features, axis=0).any()):
        return np.zeros((len(features), 2))
    return TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=0).fit_transform(features)


def embedding(job: DrawFigure, workspace: Workspace) -> Drawn:
    tasks, numbers = _views(job, workspace, "positive"), []
    most = max(map(len, tasks.values()))
    width, columns = fitted(job.width, 2 if most == 4 else min(3, most), 1.5)
    rows, side = ceil(most / columns), width / columns
    height = len(tasks) * (rows * min(side, 2.6) + 0.2 * font_scale())
    figure = Figure((width, height), layout="constrained")
    blocks = figure.subfigures(len(tasks), squeeze=False).flat
    for block, (name, views) in zip(blocks, tasks.items(), strict=True):
        labels, classes = views[0].read("labels"), views[0].read("classes")
        colours = sns.color_palette("husl", len(classes)) if len(classes) > 10 else COLOURS
        block.suptitle(wrapped(name, width))
        for place, view in enumerate(views, 1):
            axes, (x, y) = block.add_subplot(rows, columns, place), _t_sne(view.read("pooled")).T
            marks = {
                text: axes.scatter(
                    x[labels == label],
                    y[labels == label],
                    s=min(9, 4 * side),
                    linewidth=0,
                    color=colours[label],
                    marker=MARKERS[label % len(MARKERS)],
                )
                for label, text in enumerate(classes)
            }
            axes.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
            axes.set_title(wrapped(view.name, side))
            plotted = {"task": name, "shown": view.name, "class": classes[labels], "x": x, "y": y}
            numbers.append(pd.DataFrame(plotted))
        if len(classes) <= MOST_CLASSES_IN_LEGEND:
            height += add_legend(block, marks, min(10, len(marks)), markerscale=1.5)
    figure.set_figheight(height)
    return Drawn(figure, pd.concat(numbers))


def spectrum(job: DrawFigure, workspace: Workspace) -> Drawn:
    tasks, numbers = _views(job, workspace, "positive"), []
    figure, axes_of = panels(list(tasks), job.width)
    for name, axes in axes_of.items():
        for view in tasks[name]:
            values = np.linalg.svdvals(np.nan_to_num(view.read("pooled")))
            ranks, line = np.arange(1, len(values) + 1), {"label": view.name, "color": COLOURS[1]}
            if view.method:
                line = look(view.method, job.methods) | {"markevery": 0.2, "markersize": 3}
            elif view.part == "original":
                line |= {"color": "0.3", "linestyle": "--"}
            axes.plot(ranks, values, **line)
            plotted = {"task": name, "shown": view.name, "rank": ranks, "singular_value": values}
            numbers.append(pd.DataFrame(plotted))
        axes.set(xlabel="Rank", ylabel="Singular value of the pooled features")
        log_y(axes)
    legend_below(figure)
    return Drawn(figure, pd.concat(numbers))


def losses(job: DrawFigure, workspace: Workspace) -> Drawn:
    tasks, numbers = _views(job, workspace), []
    figure, axes_of = panels(list(tasks), job.width)
    for name, axes in axes_of.items():
        curves = pd.read_csv(tasks[name][0].folder / "losses.csv")
        for (column, label), dashes in zip(LOSSES.items(), ("-", "--", ":"), strict=True):
            # Reconstruction starts at zero, which a logarithmic axis cannot show.
            shown = curves[curves[column] > 1e-8]
            axes.plot(shown["step"], shown[column], dashes, linewidth=1, label=label)
        axes.set(xlabel="Step", ylabel="Loss, before it is weighted")
        log_y(axes)
        numbers.append(curves.assign(task=name)[["task", *curves]])
    legend_below(figure)
    return Drawn(figure, pd.concat(numbers))
