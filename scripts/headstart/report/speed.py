"""The report's figure and table of accuracy against the time to label one image."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from headstart.jobs.records import Outcome, Tried
from headstart.report.inline import embedded
from headstart.report.sheet import ABSENT, cells_of
from headstart.study.outputs import PAGE_WIDTH


def _figure(outcome: Outcome, held_out: list[Tried]) -> Figure:
    """Numbers stand for the table's rows, since the names are long."""
    figure = Figure((0.72 * PAGE_WIDTH, 2.8), layout="constrained")
    axes = figure.add_subplot()
    tested = [(each.milliseconds, each.accuracy.value) for each in outcome.tested]
    spans = [(e.value - e.low, e.high - e.value) for e in (t.accuracy for t in outcome.tested)]
    times, scores = zip(*tested, strict=True)
    axes.errorbar(times, scores, [*zip(*spans, strict=True)], fmt="o", label="Test images")
    others = [(each.milliseconds or 0, each.accuracy or 0) for each in held_out]
    if others:
        axes.plot(*zip(*others, strict=True), "s", fillstyle="none", label="Held-out images")
    for number, point in enumerate([*tested, *others], 1):
        axes.annotate(str(number), point, (5, 3), textcoords="offset points")
    axes.set(xscale="log", xlabel="Time for one image (ms)", ylabel="Accuracy (%)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.1)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def speed_section(outcome: Outcome) -> dict[str, Any] | None:
    if not outcome.tested:
        return None
    held_out = [each for each in outcome.tried if each.milliseconds and each.accuracy is not None]
    rows = [
        [
            t.what,
            f"{t.accuracy.value:.1f}",
            f"{len(outcome.labels):,} test",
            f"{t.milliseconds:.0f}",
            f"{t.parameters / 1e6:.1f}",
        ]
        for t in outcome.tested
    ]
    rows += [
        [t.what, f"{t.accuracy:.1f}", f"{t.images:,} held-out", f"{t.milliseconds:.0f}", ABSENT]
        for t in held_out
    ]
    heading = ["Model", "Accuracy (%)", "Images", "Time (ms)", "Parameters (millions)"]
    numbered = [[f"{number}. {what}", *rest] for number, (what, *rest) in enumerate(rows, 1)]
    return {"figure": embedded(_figure(outcome, held_out)), "rows": cells_of([heading, *numbered])}
