"""The figures that only the report has: the verdicts at a glance, and the learning curves."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from headstart.analysis import summaries
from headstart.analysis.verdicts import BETTER, SAME, WORSE
from headstart.report.layout import LONE_WIDTH, legend_below, panels
from headstart.report.style import log_y, look
from headstart.study.experiment import PICKED

COLOURS = {BETTER: "#0a6b3d", WORSE: "#b3261e", SAME: "#01599e"}
MOST_PANELS = 12


def intervals(rows: pd.DataFrame) -> Figure:
    """One question's differences from its baseline."""
    figure = Figure((0.8 * LONE_WIDTH, 0.7 + 0.22 * len(rows)), layout="constrained")
    axes = figure.add_subplot()
    axes.axvline(0, color="0.5", linewidth=0.8, linestyle=":")
    for place, row in enumerate(rows.to_dict("records")):
        colour = COLOURS.get(row["verdict"], "0.35")
        axes.plot([row["low"], row["high"]], [place] * 2, color=colour, linewidth=1.2)
        axes.plot(row["difference"], place, "o" if row["verdict"] in COLOURS else "s", color=colour)
    axes.set_yticks(range(len(rows)), rows["compared"])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"Points more than {rows['against'].iloc[0]}")
    return figure


def learning_curves(fits: pd.DataFrame, methods: list[str]) -> Figure | None:
    """For each experiment, each method's median over all of its fits."""
    fits = summaries.at_chosen_alpha(fits)
    fits = fits[(fits["method"] != PICKED) & (fits["losses"].map(len) > 0)]
    kinds = {"losses": "Training loss", "accuracies": "Accuracy (%)"}
    shown = {
        f"{name}: {kind}": (of_experiment, kind)
        for name, of_experiment in fits.groupby("experiment", sort=False)
        for kind in kinds
        if of_experiment[kind].map(len).min()
    }
    if not shown:
        return None
    figure, axes_of = panels(list(shown)[:MOST_PANELS], None, height=2.2)
    for name, axes in axes_of.items():
        of_experiment, kind = shown[name]
        for method, rows in of_experiment.groupby("method", sort=False):
            curve = pd.DataFrame(rows[kind].tolist()).replace(np.inf, np.nan).median()
            every = max(1, len(curve) // 6)
            axes.plot(
                curve.index + 1, curve, markersize=3, markevery=every, **look(str(method), methods)
            )
        axes.set(xlabel="Epoch", ylabel=kinds[kind])
        axes.locator_params(axis="x", integer=True)
        if kind == "losses":
            log_y(axes)
    legend_below(figure, columns=5)
    return figure
