"""TRED's Figures 2 and 6: how the methods compare as the images, or alpha, change."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from headstart.analysis import summaries
from headstart.analysis.fits import read_fits
from headstart.analysis.tasks import TASK, by_checkpoint, preferred_checkpoint, task_names
from headstart.jobs.results import DrawFigure
from headstart.jobs.workspace import Workspace
from headstart.report.layout import Drawn, legend_below, panels
from headstart.report.style import look, title
from headstart.study.experiment import PICKED

BARS = "Means, with bars from the lowest fit to the highest"


def _method_lines(job: DrawFigure, axes: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    """Means with bars from min to max, set a little apart so that all can be seen."""
    groups = rows.groupby("method", sort=False)
    for number, (method, of_method) in enumerate(groups):
        apart = of_method[x] + 0.025 * (number - (groups.ngroups - 1) / 2)
        bars = {"errorbar": ("pi", 100), "err_style": "bars", "err_kws": {"elinewidth": 0.6}}
        sns.lineplot(
            x=apart,
            y=of_method[y],
            markeredgewidth=0,
            ax=axes,
            **bars,
            **look(str(method), job.methods),
        )


def gains(job: DrawFigure, workspace: Workspace) -> Drawn:
    fits = summaries.at_preferred_checkpoint(read_fits(job.cells, workspace))
    rows, baseline = summaries.gains(fits)
    rows["panel"] = task_names(rows, [column for column in TASK if column != "spc"])
    figure, axes_of = panels(list(rows["panel"].unique()), job.width)
    for name, axes in axes_of.items():
        shown = rows[rows["panel"] == name]
        amounts = list(shown.groupby("spc")["n_train"].mean().sort_values().index)
        axes.axhline(0, color="0.5", linewidth=0.8, linestyle=":")
        _method_lines(
            job, axes, shown.assign(place=shown["spc"].map(amounts.index)), "place", "gain"
        )
        axes.set_xticks(range(len(amounts)), amounts)
        axes.set_xlabel("Training images per class")
        axes.set_ylabel(f"Gain over {title(baseline)} (points)")
    legend_below(figure, heading=BARS)
    return Drawn(figure, summaries.ranges(rows, ["method", "spc"], "gain"))


def alpha_sweep(job: DrawFigure, workspace: Workspace) -> Drawn:
    """The axis is relative, unlike the paper's: one method's alpha says nothing of another's."""
    fits = preferred_checkpoint(by_checkpoint(read_fits(job.cells, workspace)))
    fits = fits.assign(panel=task_names(fits))[fits["method"] != PICKED]
    figure, axes_of = panels(list(fits["panel"].unique()), job.width, columns=3)
    for name, axes in axes_of.items():
        shown = fits[fits["panel"] == name]
        swept = shown[shown["alpha"] > 0].assign(decade=lambda rows: np.log10(rows["alpha_scale"]))
        _method_lines(job, axes, swept, "decade", "accuracy")
        if len(plain := shown[shown["method"] == "none"]):
            axes.axhline(plain["accuracy"].mean(), color="0.4", linestyle=":", label=title("none"))
        diverged = swept[swept["status"] == "diverged"]
        if len(diverged):
            x, y = diverged["decade"], diverged["accuracy"]
            axes.scatter(x, y, marker="x", color="black", zorder=3, label="A fit that diverged")
        scales = sorted(swept["alpha_scale"].unique())
        axes.set_xticks(np.log10(scales), [f"×{scale:g}" for scale in scales])
        axes.set(
            xlabel="Alpha, relative to the method's chosen one", ylabel=summaries.measure(fits)
        )
    legend_below(figure, heading=BARS)
    plotted = fits[(fits["alpha"] > 0) | (fits["method"] == "none")]
    return Drawn(figure, summaries.ranges(plotted, ["method", "alpha_scale"], "accuracy"))
