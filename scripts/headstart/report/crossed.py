"""Figures that cross the source's epoch with something else."""

import pandas as pd
import seaborn as sns

from headstart.analysis import summaries
from headstart.analysis.fits import read_fits
from headstart.analysis.tasks import in_words, task_names
from headstart.jobs.results import DrawFigure
from headstart.jobs.workspace import Workspace
from headstart.report.layout import Drawn, font_scale, legend_below, panels, wrap_labels
from headstart.report.style import COLOURS, MARKERS
from headstart.study.inputs import BEST

NORM = "The source's weight norm"


def _by_panel(job: DrawFigure, workspace: Workspace) -> pd.DataFrame:
    """The fits from checkpoints. A panel's `line`s are its methods and variants."""
    fits = summaries.at_chosen_alpha(read_fits(job.cells, workspace))
    fits = fits[fits["source_epoch"].notna()]
    lines = fits["method"].map(lambda method: in_words("method", method))
    if fits["variant"].nunique() > 1:
        lines = (lines + ", " + fits["variant"]).str.removesuffix(", ")
    names = task_names(fits, ["experiment", "target", "source", "spc"])
    return fits.assign(panel=names, line=lines)


def heat_map(job: DrawFigure, workspace: Workspace) -> Drawn:
    fits = _by_panel(job, workspace)
    height = 0.9 + 0.28 * fits["line"].nunique()
    columns = 2 if fits["checkpoint"].nunique() <= 4 else 1
    figure, axes_of = panels(list(fits["panel"].unique()), job.width or "page", columns, height)
    for name, axes in axes_of.items():
        shown = fits[fits["panel"] == name]
        grid = shown.pivot_table("accuracy", "line", "checkpoint", sort=False)
        grid = grid[sorted(grid.columns, key=lambda c: float("inf") if c == BEST else int(c))]
        size = min(7 * font_scale(), 16 * figure.get_figwidth() / len(grid.columns))
        cells = {"annot": True, "fmt": ".1f", "annot_kws": {"size": size}, "linewidths": 0.5}
        sns.heatmap(
            grid, cmap="viridis", cbar_kws={"label": summaries.measure(fits)}, ax=axes, **cells
        )
        axes.set(xlabel="Epochs of training on the source", ylabel="")
        axes.tick_params(axis="y", rotation=0)
    wrap_labels(figure)
    return Drawn(figure, summaries.ranges(fits, ["line", "checkpoint"], "accuracy"))


def weight_norm(job: DrawFigure, workspace: Workspace) -> Drawn:
    fits = _by_panel(job, workspace)
    fits = fits[fits["checkpoint"] != BEST]  # which is another epoch for each net
    figure, axes_of = panels(list(fits["panel"].unique()), job.width)
    numbers = [summaries.ranges(fits, ["line", "source_epoch"], "accuracy")]
    for name, axes in axes_of.items():
        shown = fits[fits["panel"] == name].astype({"source_epoch": int})
        for place, (label, line) in enumerate(shown.groupby("line", sort=False)):
            look = {"color": COLOURS[place % 7], "marker": MARKERS[place % len(MARKERS)]}
            spread = {"errorbar": ("pi", 100), "label": label, "ax": axes}
            sns.lineplot(line, x="source_epoch", y="accuracy", **look, **spread)
        nets = job.source_nets[shown["source"].iloc[0]]
        curves = pd.concat([pd.read_csv(workspace.folder(net) / "curve.csv") for net in nets])
        norms, right = curves.groupby("epoch")["weight_norm"].median(), axes.twinx()
        right.plot(norms.index, norms, "--", color="0.3", label=NORM)
        plotted = {"panel": name, "line": NORM, "source_epoch": norms.index, "median": norms}
        numbers.append(pd.DataFrame(plotted))
        right.set(ylabel="Weight norm", ylim=(0, None))
        right.spines["right"].set_visible(True)
        axes.set(
            xlabel="Epochs of training on the source",
            ylabel=summaries.measure(fits, "target accuracy"),
        )
    legend_below(figure, 2, heading="Means, with bands from the lowest fit to the highest")
    return Drawn(figure, pd.concat(numbers))
