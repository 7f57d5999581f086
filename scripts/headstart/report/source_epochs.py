"""The figure of Gutstein et al.: transfer against the epoch at which the source was stopped."""

import pandas as pd
from matplotlib.axes import Axes

from headstart.analysis import summaries
from headstart.analysis.fits import read_fits
from headstart.jobs.results import DrawFigure
from headstart.jobs.workspace import Workspace
from headstart.report.layout import Drawn, legend_below, panels

GREEN = "#1b8a3a"
# The paper's colours, with markers for greyscale.
OTHER = ("Target at the end: median, min and max", "#7fb2d9", "o")
UNTRAINED = ("No transfer (epoch 0)", "#d62728", "s")
MOST_ACCURATE = ("Most accurate source net", "#e0b000", "D")
HINDSIGHT = ("Best other epoch, in hindsight", "#10207a", "^")
MARKED = {
    summaries.NO_TRANSFER: UNTRAINED,
    summaries.BEST_OTHER: HINDSIGHT,
    summaries.MOST_ACCURATE: MOST_ACCURATE,
}


def _bars(axes: Axes, points: pd.DataFrame, look: tuple[str, str, str]) -> None:
    label, colour, marker = look
    spread = [points["median"] - points["low"], points["high"] - points["median"]]
    style = {"fmt": marker, "color": colour, "markersize": 4, "capsize": 2, "linewidth": 1}
    axes.errorbar(points["epoch"], points["median"], spread, label=label, **style)  # type: ignore[arg-type]
    if look != OTHER:
        axes.axhline(points["median"].item(), color=colour, linewidth=0.8, zorder=1)


def _transfer(axes: Axes, fits: pd.DataFrame) -> list[pd.DataFrame]:
    points = summaries.checkpoint_scores(fits)
    plotted = [points.assign(line="target accuracy")]
    _bars(axes, points[points["stage"].isna()], OTHER)
    for stage, look in MARKED.items():
        if len(at_stage := points[points["stage"] == stage]):
            _bars(axes, at_stage, look)
    if fits["peak_test_accuracy"].notna().all():
        peaks = summaries.checkpoint_scores(fits, "peak_test_accuracy")
        plotted.append(peaks[["epoch", "median"]].assign(line="test peak"))
        label = "The paper's score: test peak"
        axes.plot(
            peaks["epoch"], peaks["median"], "x", color="0.25", markersize=4, zorder=4, label=label
        )
    axes.set(
        xlabel="Epochs of training on the source", ylabel=summaries.measure(fits, "target accuracy")
    )
    return plotted


def _source_accuracy(axes: Axes, curves: pd.DataFrame) -> pd.DataFrame:
    right, medians = axes.twinx(), curves.groupby("epoch")["accuracy"].median().rename("median")
    right.plot(medians, color=GREEN, linewidth=1, label="Source: median accuracy")
    right.set_ylabel("Source accuracy (%)", color=GREEN)
    right.tick_params(axis="y", colors=GREEN)
    right.spines["right"].set(visible=True, color=GREEN)
    axes.set_zorder(right.get_zorder() + 1)
    axes.patch.set_visible(False)
    return medians.reset_index().assign(line="source accuracy")


def source_epochs(job: DrawFigure, workspace: Workspace) -> Drawn:
    fits = summaries.with_source_epochs(read_fits(job.cells, workspace))
    figure, axes_of = panels(list(fits["task"].unique()), job.width)
    numbers = []
    for name, axes in axes_of.items():
        of_task = fits[fits["task"] == name]
        nets = job.source_nets[of_task["source"].iloc[0]]
        curves = [pd.read_csv(workspace.folder(net) / "curve.csv") for net in nets]
        lines = [*_transfer(axes, of_task), _source_accuracy(axes, pd.concat(curves))]
        numbers.append(pd.concat(lines).assign(panel=name))
        axes.locator_params(axis="x", integer=True)
    legend_below(figure, columns=2)
    names = ["panel", "line", "epoch", "median", "low", "high", "stage"]
    return Drawn(figure, pd.concat(numbers)[names])
