"""This is the part of a page that shows how a model did on some images."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from headstart.export.wording import requirements_in_words
from headstart.jobs.records import Mistake, Scores
from headstart.report.inline import embedded, picture
from headstart.report.layout import wrapped
from headstart.report.sheet import ABSENT, cells_of
from headstart.study.outputs import PAGE_WIDTH

MOST_PICTURES, MOST_NAMED, PICTURE_SIDE = 24, 40, 192
Shown = Callable[[int], tuple[str, np.ndarray]]  # a row's name and pixels


def small_picture(pixels: np.ndarray) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return picture(buffer.getvalue(), "jpeg")


def pictures(mistakes: list[Mistake], classes: list[str], shown: Shown) -> list[dict[str, str]]:
    return [
        {
            "source": small_picture(pixels),
            "file": name,
            "label": classes[mistake.label],
            "predicted": f"{classes[mistake.predicted]} ({mistake.confidence:.0%})",
        }
        for mistake in mistakes[:MOST_PICTURES]
        for name, pixels in [shown(mistake.row)]
    ]


def _confusion_figure(counts: np.ndarray, classes: list[str]) -> Figure:
    names = [wrapped(name, 2.5) for name in classes]
    longest = max(len(line) for name in names for line in name.split("\n"))
    side = min(PAGE_WIDTH, 1.8 + 0.22 * len(classes)) + longest / 16 * (len(names) <= MOST_NAMED)
    figure = Figure((side + 0.8, side), layout="constrained")
    axes, shares = figure.add_subplot(), 100 * counts / counts.sum(1, keepdims=True).clip(1)
    shades = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="nearest")
    figure.colorbar(shades, label="Share of the true class (%)", shrink=0.7)
    axes.set(xlabel="Predicted", ylabel="True class")
    if len(classes) <= MOST_NAMED:
        size = 8 if len(classes) <= 15 else 6
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
        axes.set_yticks(range(len(names)), names, fontsize=size)
        for row, column in zip(*np.nonzero(counts), strict=True):
            colour = "white" if shares[row, column] > 55 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size - 1)
    return figure


def _by_class(counts: np.ndarray, totals: np.ndarray, classes: list[str]) -> list[list[str]]:
    """The weakest classes first."""
    right, rows = counts.diagonal(), []
    for label in np.argsort(right / totals.clip(1) + (totals == 0), kind="stable"):
        wrong, predicted = (
            counts[label] * (np.arange(len(classes)) != label),
            counts[:, label].sum(),
        )
        rows.append(
            [
                classes[label],
                f"{totals[label]:,}",
                f"{100 * right[label] / totals[label]:.1f}" if totals[label] else ABSENT,
                f"{100 * right[label] / predicted:.1f}" if predicted else ABSENT,
                f"{classes[wrong.argmax()]} ({wrong.max()})" if wrong.any() else ABSENT,
            ]
        )
    return [
        ["Class", "Images", "Found (%)", "Right when predicted (%)", "Most often taken for"],
        *rows,
    ]


def two_class_curves(scores: Scores) -> Figure | None:
    """The class to find is the rarer one, or else the second."""
    from sklearn import metrics

    labels = np.array(scores.labels)
    if not scores.of_second_class or len(set(scores.labels)) < 2:
        return None
    sought = int(labels.mean() <= 0.5)
    given = labels == sought, np.array(scores.of_second_class) * (1 if sought else -1)
    figure = Figure((0.9 * PAGE_WIDTH, 3.2), layout="constrained")
    figure.suptitle(wrapped(f"Finding {scores.classes[sought]}", 5))
    left, right = figure.subplots(1, 2)
    alarms, found, _ = metrics.roc_curve(*given)
    left.plot(100 * alarms, 100 * found)
    left.plot([0, 100], [0, 100], ":", color="grey")
    left.set(xlabel="False alarms (% of the other class)", ylabel="Found (%)")
    left.set_title(f"ROC, with an area of {metrics.roc_auc_score(*given):.3f}")
    precision, recall, _ = metrics.precision_recall_curve(*given)
    right.step(100 * recall, 100 * precision, where="post")
    right.axhline(100 * given[0].mean(), linestyle=":", color="grey")
    right.set(xlabel="Found (%)", ylabel="Right when predicted (%)", ylim=left.get_ylim())
    right.set_title(f"Precision, on average {metrics.average_precision_score(*given):.3f}")
    return figure


def scores_section(scores: Scores, shown: Shown) -> dict[str, Any]:
    classes, labels, predicted = scores.classes, np.array(scores.labels), np.array(scores.predicted)
    counts = np.zeros((len(classes),) * 2, int)
    np.add.at(counts, (labels[predicted >= 0], predicted[predicted >= 0]), 1)
    totals = np.bincount(labels, minlength=len(classes))
    return {
        "calibration_error": f"{scores.calibration_error:.1f}",
        "requirements": [*requirements_in_words(scores)],
        "curves": embedded(two_class_curves(scores)),
        "confusion": embedded(_confusion_figure(counts, classes)),
        "by_class": cells_of(_by_class(counts, totals, classes)),
        "mistakes": pictures(scores.mistakes, classes, shown),
    }
